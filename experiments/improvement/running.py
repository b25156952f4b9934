"""A run of `improve`, and its results."""

import json
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.artifact.chains import Chains
from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.world import new_streams
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import flag, whole
from handaxe.envs.core.progress import progress_bar
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.improvement.plan import COLUMNS, ImprovementPlan
from handaxe.experiments.improvement.state import Measured, recorded, restored, saved, upgraded

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from handaxe.experiments.analysis.predictions import GivenTheory

_PAUSE_SECONDS = 0.1  # kernels return about this often, so that Ctrl-C is heard


class Improvement:
    """A run of `improve`, finished or not. Its results do not depend on where it was paused."""

    def __init__(self, plan: ImprovementPlan, seed: Seed = None) -> None:
        self._plan, self._timetable = plan, plan.timetable
        self._seed = seed_sequence(seed)
        self._landscape = Landscape(plan.config, plan.compiled)
        points, individuals = self._starting_points(), plan.learner.individuals
        shifting = individuals > 1 and plan.config.optimum_drift > 0
        self._chains = Chains(
            streams=new_streams(self._seed, plan.chains),
            positions=np.repeat(points[:, None], individuals, axis=1),
            payoffs=np.repeat(self._landscape.payoffs(points)[:, None], individuals, axis=1),
            shifts=np.zeros((plan.chains, points.shape[1] * shifting)),
            trials=np.zeros(plan.chains, dtype=np.int64),
            adoptions=np.zeros(plan.chains, dtype=np.int64),
            distance_records=np.zeros((plan.chains, plan.records)),
            payoff_records=np.zeros((plan.chains, plan.records)),
            late_sums=np.zeros((plan.chains, 2)),
            late_counts=np.zeros(plan.chains, dtype=np.int64),
        )
        self._measured = Measured(plan)
        self._run_to(0)

    def __repr__(self) -> str:
        plan = self._plan
        done = "" if self.finished else f"{self.done:,} of "
        return (
            f"<Improvement: {plan.name}, {plan.chains:,} chains of {done}{plan.trials:,} trials, "
            f"mean distance {self.distances[:, 0].mean():.3g} at first and "
            f"{self.individual_distances.mean():.3g} now>"
        )

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        # Arrays may have come in read-only buffers.
        self._chains = Chains._make(map(np.copy, self._chains))
        self._measured.records = self._measured.records.copy()

    @property
    def plan(self) -> ImprovementPlan:
        return self._plan

    @property
    def seed(self) -> np.random.SeedSequence:
        """Passing this back repeats the run."""
        return self._seed

    @property
    def done(self) -> int:
        """How many trials every chain has made."""
        return int(self._chains.trials.min())

    @property
    def finished(self) -> bool:
        counted = self._timetable.first_late + self._chains.late_counts * self._timetable.late_every
        return bool(min(self.done + 1, counted.min(), self._measured.due) > self._plan.trials)

    @property
    def trials(self) -> NDArray[np.int64]:
        """[record] The trial of each record so far: 0, `record_every`, ..., and the last."""
        trials = np.arange(self._records, dtype=np.int64) * self._plan.record_every
        return np.minimum(trials, self._plan.trials)

    @property
    def distances(self) -> Floats:
        """[chain, record] The distance from the optimum; in a Moran population, its mean."""
        return self._chains.distance_records[:, : self._records]

    @property
    def payoffs(self) -> Floats:
        """[chain, record] The payoff; in a Moran population, its mean."""
        return self._chains.payoff_records[:, : self._records]

    @property
    def acceptance(self) -> Floats:
        """[chain] The share of trials so far that ended in an adoption."""
        return np.asarray(self._chains.adoptions / np.maximum(self._chains.trials, 1))

    @property
    def individual_distances(self) -> Floats:
        """[chain, individual] Everyone's distance now."""
        return np.asarray(np.linalg.norm(self._offsets(), axis=2))

    @property
    def positions(self) -> Floats:
        """[chain, individual, trait] Everyone's artifact now, as an offset from the optimum."""
        if self._plan.radial:
            raise ValueError("this run simulated distances alone; radial=False keeps positions")
        return self._offsets().copy()

    @property
    def history(self) -> "pd.DataFrame":
        """A row for each chain and record: chain, trial, distance, payoff, and any measures."""
        import pandas as pd

        trials, plan = self.trials, self._plan
        columns = [np.repeat(np.arange(plan.chains), trials.size), np.tile(trials, plan.chains)]
        values = (self.distances, self.payoffs, *self._measured.records[: trials.size].T)
        named = zip((*COLUMNS, *plan.measures.names), [*columns, *values], strict=True)
        return pd.DataFrame({name: column.flatten() for name, column in named}, copy=False)

    @property
    def late(self) -> "pd.DataFrame":
        """A row for each chain, with its means over the last fifth, whatever `record_every` is.

        They are NaN if that fifth began before a state was taken from a run of another length.
        """
        import pandas as pd

        if not self.finished:
            raise ValueError(f"late means need a finished run, and this is at trial {self.done:,}")
        chains, names = self._chains, [*COLUMNS[2:], *self._plan.measures.names]
        means = np.hstack([chains.late_sums / chains.late_counts[:, None], self._measured.late])
        return pd.DataFrame(means, columns=names).rename_axis(COLUMNS[0])

    def plot(self, ax: "Axes | None" = None, *, theory: "GivenTheory" = None) -> "Axes":
        """Draw the mean distance with its 95% interval. `theory` is as for a run of `evolve`."""
        from handaxe.experiments.improvement.figure import draw

        return draw(self._plan, self.trials, self.distances, ax, theory)

    def advance(self, trials: int, progress: bool = True) -> None:
        """Make this many more trials in every chain, or as many as the plan has left."""
        reached, stride = self.done, 1
        stop = min(reached + whole("trials", trials), self._plan.trials)
        with progress_bar("trials", stop - reached, flag("progress", progress)) as bar:
            while True:
                goal, began = min(reached + stride, stop, self._measured.due), time.perf_counter()
                self._run_to(goal)
                if goal == stop:
                    return
                if goal == reached + stride and time.perf_counter() - began < _PAUSE_SECONDS / 2:
                    stride *= 4
                bar(goal - reached)
                reached = goal

    def get_state(self) -> Arrays:
        """Copies of all the arrays that, with the plan, fix the past and future of the run."""
        words = [np.asarray(self._seed.entropy).tolist(), *map(int, self._seed.spawn_key)]
        state = saved(self._chains, self._timetable, self._landscape) | self._measured.get_state()
        return state | {"seed": np.array(json.dumps(words))}

    def set_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Continue from what `get_state` returned, for this plan or one with fewer trials.

        A state that is refused changes nothing.
        """
        state = upgraded(state, self.get_state(), self._timetable)
        chains = restored(state, self._chains, self._timetable, self._landscape)
        measured = Measured(self._plan)
        measured.restore(state, int(chains.trials.min()))
        self._chains, self._measured, self._seed = chains, measured, _saved_seed(state)

    @property
    def _records(self) -> int:
        return int(recorded(self._timetable, min(self.done, self._measured.due - 1)))

    def _run_to(self, stop: int) -> None:
        plan = self._plan
        plan.learner.run(self._landscape, self._chains, self._timetable._replace(stop=stop))
        if stop == self._measured.due:
            offsets = self._offsets()
            individuals = {"distance": self.individual_distances}
            individuals["payoff"] = self._landscape.payoffs(offsets)
            self._measured.take(individuals | ({} if plan.radial else {"position": offsets}))

    def _offsets(self) -> Floats:
        positions, shifts = self._chains.positions, self._chains.shifts
        return positions + shifts[:, None] if shifts.size else positions

    def _starting_points(self) -> Floats:
        plan = self._plan
        if plan.radial:
            return np.broadcast_to(plan.start_distances[:, None], (plan.chains, 1)).copy()
        shape = (plan.chains, plan.config.dimensions)
        if not isinstance(plan.start, float):
            return np.broadcast_to(plan.start, shape).copy()
        points = np.random.default_rng(self._seed).standard_normal(shape)
        points *= plan.start / np.linalg.norm(points, axis=1, keepdims=True)
        return points


def _saved_seed(state: Mapping[str, NDArray[Any]]) -> np.random.SeedSequence:
    try:
        entropy, *spawn_key = json.loads(np.asarray(state["seed"]).item())
        return np.random.SeedSequence(entropy, spawn_key=spawn_key)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError("the saved seed is missing or damaged") from error


def improve(
    process: str | Callable[..., Any],
    *,
    trials: int,
    seed: Seed = None,
    progress: bool = True,
    **settings: Any,
) -> Improvement:
    """Simulate independent chains of "trial_and_error", "fictitious" or "social" learning.

    Args:
        process: The learner, named as its function in `handaxe.theory`. It may also be your own
            function `(position, rng, ...)` that returns a trial, or that function's "module:name".
        trials: How many each chain makes, whether they are accepted or not.
        seed: None takes a fresh one, which the result keeps as `seed`.
        progress: Whether a long run shows how far it is, in a terminal or a notebook.
        **settings: The other arguments of `ImprovementPlan`, which describes them: `chains`,
            `record_every`, `start`, `radial`, `measures`, `compiled`, the fields of
            `ArtifactConfig`, and the settings of the process.
    """
    plan = ImprovementPlan(process, trials=trials, **settings)
    run = Improvement(plan, seed)
    run.advance(plan.trials, progress)
    return run
