"""The kind of `extensions.invasion`. Stored studies name it, and their seeds hash that name."""

import numpy as np
import pandas as pd

from handaxe.envs import ForagingConfig
from handaxe.envs.core.settings import settings
from handaxe.experiments.evolution import Evolution
from handaxe.experiments.kinds import Job, Kind, Simulation, Tables
from handaxe.experiments.reproduction.plan import GROUPS

RARE = 0.05  # the share of each population that is swapped


@settings
class _Settings:
    season_length: int = 50
    random: bool = False
    apart: int = 2000  # steps before the two populations meet
    steps: int = 3000


class _Meeting(Simulation):
    """Learners and non-learners evolve in worlds of their own, and then swap a few individuals."""

    def __init__(self, job: Job) -> None:
        self._apart = job.settings["apart"]
        parts = {"seasons": {"random": True}} if job.settings["random"] else {}
        config = ForagingConfig(season_length=job.settings["season_length"], parts=parts)
        *seeds, last = np.random.SeedSequence(job.seed).spawn(3)
        self._rng, self._done = np.random.default_rng(last), 0
        self._runs = {
            resident: Evolution(
                config,
                "mixture",
                seed=seeds[number],
                learner_settings={"shares": {name: float(name == resident) for name in GROUPS}},
                first_id=number * 2**40,
            )
            for number, resident in enumerate(GROUPS)
        }

    @property
    def done(self) -> int:
        return self._done

    def advance(self, steps: int) -> None:
        end = self._done + steps
        if self._done < self._apart <= end:
            self._advance_to(self._apart)
            self._swap()
        self._advance_to(end)

    def tables(self) -> Tables:
        runs = [run.result() for run in self._runs.values()]
        ends = [run.extinct_at for run in runs if run.extinct_at is not None]
        # In each world, the share of those who came from the other.
        shares = {
            invader: run.history.set_index("step")[f"share_{invader}"]
            for invader, run in zip(reversed(GROUPS), runs, strict=True)
        }
        history = pd.DataFrame(shares).loc[self._apart :].reset_index()
        return Tables({"extinct_at": min(ends, default=None)}, {"history": history})

    def _advance_to(self, step: int) -> None:
        for run in self._runs.values():
            run.advance(step - self._done)
        self._done = step

    def _swap(self) -> None:
        runs = list(self._runs.values())
        living = [np.flatnonzero(run.world.alive) for run in runs]
        if not (count := round(RARE * min(map(len, living)))):
            return
        leavers = [self._rng.choice(slots, count, replace=False) for slots in living]
        leaving = list(zip(runs, leavers, strict=True))
        brains = [run.portable().get_brains(slots) for run, slots in leaving]
        bodies = [run.world.emigrate(slots) for run, slots in leaving]
        for run, body, brain in zip(reversed(runs), bodies, brains, strict=True):
            run.portable().set_brains(run.world.immigrate(body), brain)


class Meeting(Kind):
    settings = _Settings

    def start(self, job: Job, island: int) -> Simulation:
        return _Meeting(job)
