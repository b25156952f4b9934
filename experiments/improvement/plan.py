"""The settings of `improve`, checked."""

import inspect
import math
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from handaxe.agents.artifact import LEARNERS, Social
from handaxe.agents.artifact.chains import ArtifactProcess, Timetable
from handaxe.agents.artifact.user_process import UserProcess, defaults_of
from handaxe.envs.artifact.config import (
    MAX_LENGTH,
    ArtifactConfig,
    Floats,
    coordinates,
    user_function,
)
from handaxe.envs.core.checks import choice, fits_in_memory, flag, known_keywords, real, whole
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.measures import GivenMeasures, Measures

if TYPE_CHECKING:
    import pandas as pd

    from handaxe.theory import Forecast, Process

MAX_TRIALS = 10**15
COLUMNS = ("chain", "trial", "distance", "payoff")  # of the history, before any measures
WORLD_SETTINGS = tuple(field.name for field in fields(ArtifactConfig))


def process_defaults(process: str | Callable[..., Any]) -> dict[str, Any]:
    """The settings that a process takes, built in or not, each with its default."""
    if (function := user_function("process", process)) is None:
        learner = LEARNERS[choice("process", process, LEARNERS)]
        return {field.name: field.default for field in fields(learner)}
    defaults = defaults_of(function)
    for name in defaults.keys() & {*WORLD_SETTINGS, *RUN_SETTINGS, "seed", "progress"}:
        raise ValueError(f"the setting {name!r} of your process needs a name that improve lacks")
    return defaults


class ImprovementPlan:
    """The checked settings of `improve`. Making one compiles nothing and simulates nothing.

    Args:
        chains: A chain's path does not depend on how many others there are.
        record_every: Trials between records. The start and the last trial are always recorded.
        start: A distance (in a random direction), one artifact, or one artifact for each chain.
            The default is the distance √dimensions, at which each trait is about 1 off.
        radial: Simulate the distance alone, which has the same law and costs the same in any
            number of dimensions. By default this is done wherever it can be.
        measures: Further columns of the history, each a function or its "module:name". It is given
            one chain's "distance" and "payoff", and unless `radial` its "position", with a row for
            each individual, and returns one number.
        compiled: If false, your own process and payoff run as ordinary Python, for debugging.
        **keywords: The fields of `ArtifactConfig`, and the settings of the process.
    """

    def __init__(
        self,
        process: str | Callable[..., Any],
        *,
        trials: int,
        chains: int = 32,
        record_every: int = 1,
        start: ArrayLike | None = None,
        radial: bool | None = None,
        measures: GivenMeasures = None,
        compiled: bool = True,
        **keywords: Any,
    ) -> None:
        function = user_function("process", process)
        self.process = process if function else choice("process", process, LEARNERS)
        self.name = str(getattr(function, "__name__", self.process))
        self.trials = whole("trials", trials, 0, MAX_TRIALS)
        self.chains = whole("chains", chains, 1)
        self.record_every = whole("record_every", record_every, 1, MAX_TRIALS)
        self.records = 1 + -(-self.trials // self.record_every)
        self.measures = Measures(measures, COLUMNS)
        self.compiled = flag("compiled", compiled)

        names = list(process_defaults(process))
        known_keywords(self.name, keywords, [*names, *WORLD_SETTINGS, *RUN_SETTINGS[1:]])
        self.config = ArtifactConfig(**{k: v for k, v in keywords.items() if k in WORLD_SETTINGS})
        given = {name: keywords[name] for name in names if name in keywords}
        self.learner: ArtifactProcess
        if function:
            self.learner = UserProcess(function, given, self.compiled)
            self.learner_settings = self.learner.settings
        else:
            self.learner = LEARNERS[str(self.process)](**given)
            self.learner_settings = {name: getattr(self.learner, name) for name in names}

        self.radial = not self.needs_traits if radial is None else flag("radial", radial)
        if self.radial and self.needs_traits:
            raise ValueError(f"radial cannot be used here, since {self.needs_traits}")
        self.start = self._checked_start(start)

        individuals = self.learner.individuals
        width = 1 if self.radial else self.config.dimensions
        recorded = (2 + len(self.measures.names)) * (self.records + 1)
        self.size = 8 * self.chains * (recorded + (individuals + 1) * (width + 1) + 3)  # bytes
        causes = {"chains": self.chains, "trials": self.trials, "record_every": self.record_every}
        causes |= {"population": individuals} if individuals > 1 else {}
        causes |= {"dimensions": width} if width > 1 else {}
        fits_in_memory(self.size, **causes)
        self.learner.check(self.config, float(np.max(self.start_distances)))

    def __repr__(self) -> str:
        return f"<ImprovementPlan: {self.name}, {self.chains:,} chains of {self.trials:,} trials>"

    @property
    def needs_traits(self) -> str | None:
        """Why the distance alone cannot be simulated, or None if it can."""
        if not self.config.spherical:
            return f"the landscape {self.config.landscape!r} is not spherical"
        return self.learner.needs_traits(self.config)

    @property
    def start_distances(self) -> Floats:
        if isinstance(self.start, float):
            return np.array([self.start])
        return np.asarray(np.linalg.norm(self.start, axis=1))

    @property
    def timetable(self) -> Timetable:
        """Late means take every trial of the last fifth, or in a population every N-th."""
        every = self.learner.individuals
        samples = (self.trials - late_start(self.trials + 1)) // every
        first = self.trials - samples * every
        return Timetable(self.trials, self.record_every, self.trials, first, every)

    def prediction(self) -> "Process | None":
        """The theory of this run, or None for a process or payoff that theory does not cover."""
        from handaxe import theory

        config, learner = self.config, self.learner
        quadratic = config.spherical and config.landscape != "norm" and not config.exponentiated
        if isinstance(learner, UserProcess) or not quadratic:
            return None
        given = self.learner_settings.copy()
        if isinstance(learner, Social):
            given["network"] = learner.weights
        world = ("dimensions", "sensitivity", "optimum_drift")
        process: Process = getattr(theory, self.name)(
            **given, **{name: getattr(config, name) for name in world}
        )
        return process

    def forecast(self, trials: ArrayLike) -> "Forecast | None":
        """The mean distance that theory predicts at these trials, if it predicts any."""
        starts = self.start_distances
        try:
            process = self.prediction() if np.ptp(starts) <= 1e-9 * starts[0] else None
            return process.mean_distance(starts[0], trials) if process else None
        except ValueError:  # such as on a network that is not connected
            return None

    def predicted_history(self, trials: ArrayLike) -> "pd.DataFrame":
        """The forecast as a column of the history. Raises `NotModelled` if there is none."""
        import pandas as pd

        from handaxe.theory import NotModelled

        if (forecast := self.forecast(trials)) is None:
            raise NotModelled(
                "theory covers only the built-in processes on the quadratic payoff, from one "
                "starting distance, and on a connected network"
            )
        table = pd.DataFrame({"distance": forecast.distances})
        table.attrs["label"] = f"theory ({forecast.label})"
        if not forecast.in_range:
            table.attrs["caveat"] = "steps are too large, or innovations too frequent"
        return table

    def _checked_start(self, start: ArrayLike | None) -> float | Floats:
        dimensions = self.config.dimensions
        if start is None:
            return math.sqrt(dimensions)
        if np.isscalar(start):
            return real("start", start, 0, MAX_LENGTH)
        points = coordinates("start", start)
        if points.shape not in ((dimensions,), (self.chains, dimensions)):
            raise ValueError(
                f"start must be a distance, one artifact of shape ({dimensions},), or one for each "
                f"chain, of shape ({self.chains}, {dimensions}), got shape {points.shape}"
            )
        return points.reshape(-1, dimensions)


RUN_SETTINGS = tuple(inspect.signature(ImprovementPlan).parameters)[:-1]  # all but **keywords
