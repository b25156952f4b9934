"""Both experiments behind one interface: advance in slices of time, then give tables."""

import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from handaxe.agents.protocol import Portable
from handaxe.envs.foraging import ForagingConfig
from handaxe.experiments.evolution import Evolution
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.improvement import Improvement, ImprovementPlan
from handaxe.experiments.studies.islands import Island
from handaxe.experiments.studies.keys import Settings, section

_STRIDE_SECONDS = 0.02  # the clock is read about this often


class Job(NamedTuple):
    """All that a host needs to know of a run."""

    name: str
    experiment: str
    settings: Settings
    seed: int
    steps: int  # or trials
    islands: int
    keep: list[str]
    software: dict[str, str]


class Tables(NamedTuple):
    summary: dict[str, Any]
    frames: dict[str, pd.DataFrame]
    world: bytes | None = None


class Simulation(ABC):
    run: Evolution | Improvement
    portable = True

    def __init__(self, job: Job) -> None:
        self.job, self.seconds, self._stride = job, 0.0, 8

    @property
    @abstractmethod
    def done(self) -> int: ...

    @property
    def population(self) -> int:
        return 1

    @abstractmethod
    def tables(self) -> Tables: ...

    def advance(self, until: int, deadline: float) -> None:
        """Take at least one stride towards step `until`, and more until the deadline."""
        while (before := self.done) < until:
            began = time.perf_counter()
            self.run.advance(min(self._stride, until - before))
            now = time.perf_counter()
            self.seconds += now - began
            if self.done == before or now >= deadline:
                return
            fitting = (self.done - before) * _STRIDE_SECONDS / max(now - began, 1e-6)
            self._stride = max(min(int(fitting), 4 * self._stride), 1)


class Evolving(Simulation):
    run: Evolution

    def __init__(self, job: Job, island: int) -> None:
        super().__init__(job)
        config = ForagingConfig(**section(job.settings, "world"))
        keywords = {name: job.settings[name] for name in ("learner", "record_every")}
        keywords["learner_settings"] = section(job.settings, "learner_settings")
        keywords["diets"] = "diets" in job.keep
        if job.islands > 1:
            self.run = Island(island, job.seed, config, **keywords)
        else:
            self.run = Evolution(config, seed=job.seed, **keywords)
        self.portable = isinstance(self.run.learner, Portable)

    @property
    def done(self) -> int:
        return self.run.world.time

    @property
    def population(self) -> int:
        return self.run.world.population

    def tables(self) -> Tables:
        run, job = self.run.result(), self.job
        counts = run.aptitude_histogram
        histogram = {
            "step": np.repeat(counts.index.to_numpy(), counts.shape[1]),
            "aptitude": np.tile(counts.columns.to_numpy(), counts.shape[0]),
            "agents": counts.to_numpy().ravel(),
        }
        frames = {"history": run.history, "aptitude_histogram": pd.DataFrame(histogram)}
        frames |= {name: getattr(run, name) for name in job.keep if name != "worlds"}
        summary = {"steps": run.steps, "extinct_at": run.extinct_at, "population": self.population}
        summary |= {"agent_steps": run.agent_steps, "migrants": 0}
        if isinstance(self.run, Island):
            summary |= {"steps": self.run.last_inhabited + 1, "migrants": self.run.immigrants}
        world = None
        if "worlds" in job.keep:
            settings = section(job.settings, "learner_settings")
            world = SavedWorld.of(self.run, job.settings["learner"], settings).to_bytes()
        return Tables(summary | {"seconds": self.seconds}, frames, world)


class Improving(Simulation):
    run: Improvement

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.run = Improvement(ImprovementPlan(**job.settings), job.seed)

    @property
    def done(self) -> int:
        return self.run.done

    def tables(self) -> Tables:
        run = self.run
        frames = {"history": run.history}
        if "individuals" in self.job.keep:
            distances = run.individual_distances
            chain, individual = np.indices(distances.shape).reshape(2, -1)
            columns = {"chain": chain, "individual": individual, "distance": distances.ravel()}
            if not run.plan.radial:
                traits = run.positions.reshape(distances.size, -1).T
                columns |= {f"trait_{number}": values for number, values in enumerate(traits)}
            frames["individuals"] = pd.DataFrame(columns)
        return Tables({"acceptance": float(run.acceptance.mean()), "seconds": self.seconds}, frames)


def simulation_for(job: Job, island: int) -> Simulation:
    return Evolving(job, island) if job.experiment == "evolve" else Improving(job)
