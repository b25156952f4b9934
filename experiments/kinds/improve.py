"""Studies of `improve`."""

import math
from dataclasses import asdict
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.agents.artifact import LEARNERS as PROCESSES
from handaxe.envs.artifact.config import ArtifactConfig
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, whole
from handaxe.experiments.improvement import Improvement, ImprovementPlan
from handaxe.experiments.improvement.plan import RUN_SETTINGS, WORLD_SETTINGS, process_defaults
from handaxe.experiments.kinds import Condition, Job, Kind, Simulation, Tables
from handaxe.experiments.storage.keys import Settings, defaults_of, flatten, plain, section

_PROCESS = {"process": "trial_and_error"}
_OF_COPYING = ("network", "models", "copy_error")


class Improve(Kind):
    length, unit, time, sample = "trials", "trials", "trial", "chain"
    labels = MappingProxyType({"distance": "distance to the optimum", "payoff": "payoff"})
    tables = ("history", "late")
    extras = ("individuals",)
    recording = ("record_every", "measures", "compiled")
    aliases = MappingProxyType({"learner": "process"})

    def keys(self) -> list[str]:
        of_run = [key + ".*" * (key == "measures") for key in RUN_SETTINGS]
        of_processes = [key for process in PROCESSES for key in process_defaults(process)]
        return [*of_run, *WORLD_SETTINGS, *of_processes]

    def further_keys(self, given: Settings) -> list[str]:
        return list(process_defaults((_PROCESS | given)["process"]))

    def condition(self, given: Settings, keep: list[str]) -> Condition:
        if "trials" not in given:
            raise ValueError(
                "trials is missing: an improve study must say how many each chain makes"
            )
        whole("trials", given["trials"], 1)
        plan = _plan(_PROCESS | given)
        settings = {name: getattr(plan, name) for name in RUN_SETTINGS if name != "measures"}
        settings["start"] = plain("start", plan.start)
        if not isinstance(plan.start, float) and len(plan.start) == 1:
            settings["start"] = settings["start"][0]
        settings |= asdict(plan.config) | plain("a setting", plan.learner_settings)
        settings |= flatten({"measures": plan.measures.given}) if plan.measures.names else {}
        defaults = defaults_of(ArtifactConfig) | process_defaults(plan.process) | {"compiled": True}
        defaults |= {"start": math.sqrt(plan.config.dimensions), "radial": not plan.needs_traits}
        rows = plan.chains * plan.records
        causes = {name: settings[name] for name in ("chains", "trials", "record_every")}
        columns = 4 + len(plan.measures.names)
        fits_in_memory(plan.size + 16 * columns * rows, **causes)  # the table, and its stored form

        alone = settings.get("innovation_rate") == 1 or settings.get("population") == 1
        idle = _OF_COPYING if alone and plan.process == "social" else ()
        return Condition(
            settings=settings,
            defaults=defaults,
            work=plan.trials * plan.chains,
            rows=rows,
            memory=plan.size,
            libraries=("networkx",) if settings.get("network") == "small_world" else (),
            unused={key: "nobody copies" for key in idle if settings[key] != defaults[key]},
        )

    def predict(self, settings: Settings, times: NDArray[Any]) -> pd.DataFrame | None:
        given = {key: item for key, item in settings.items() if not key.startswith("measures.")}
        if any(isinstance(item, str) and ":" in item for item in given.values()):
            return None  # a name in a stored file is never imported unasked
        return _plan(given).predicted_history(np.round(times))

    def prediction_seconds(self, settings: Settings) -> float:
        return 0.3

    def limits(self, column: str) -> tuple[float, float]:
        return 0 if column == "distance" else -math.inf, math.inf

    def start(self, job: Job, island: int) -> Simulation:
        return Improving(job)


def _plan(settings: Settings) -> ImprovementPlan:
    return ImprovementPlan(**section(settings))


class Improving(Simulation):
    def __init__(self, job: Job) -> None:
        self.job, self.run = job, Improvement(_plan(job.settings), job.seed)

    @property
    def done(self) -> int:
        return self.run.done

    def advance(self, steps: int) -> None:
        self.run.advance(steps, progress=False)

    def get_state(self) -> Arrays:
        return self.run.get_state()

    def set_state(self, arrays: Arrays) -> None:
        self.run.set_state(arrays)

    def tables(self) -> Tables:
        run = self.run
        frames = {"history": run.history, "late": run.late.reset_index()}
        if "individuals" in self.job.keep:
            distances = run.individual_distances
            chain, individual = np.indices(distances.shape).reshape(2, -1)
            columns = {"chain": chain, "individual": individual, "distance": distances.ravel()}
            if not run.plan.radial:
                traits = run.positions.reshape(distances.size, -1).T
                columns |= {f"trait_{number}": values for number, values in enumerate(traits)}
            frames["individuals"] = pd.DataFrame(columns)
        late = {f"late_{name}": float(mean) for name, mean in run.late.mean(skipna=False).items()}
        return Tables({"acceptance": float(run.acceptance.mean())} | late, frames)
