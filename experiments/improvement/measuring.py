"""The values of a user's measures: at each record, and at fixed trials late in the run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.envs.core.arrays import Arrays, copy_into
from handaxe.experiments.improvement.plan import ImprovementPlan
from handaxe.experiments.improvement.saving import recorded

_LATE_SAMPLES = 32  # a measure is Python, and so too slow to call after every trial


class Measured:
    """Call `take` whenever all chains stand at the trial that is `due`."""

    def __init__(self, plan: ImprovementPlan) -> None:
        self._plan, self._timetable = plan, plan.timetable
        back = np.linspace(0, plan.trials - self._timetable.first_late, _LATE_SAMPLES)
        self._late_trials = sorted(set((plan.trials - back.astype(np.int64)).tolist()))
        shape = plan.chains, len(plan.measures.names)
        self.records = np.zeros((plan.records, *shape))  # [record, chain, measure]
        self.late_sums = np.zeros(shape)
        self.last = -1  # the last trial that was measured

    @property
    def due(self) -> int:
        """The next trial to measure. With nothing left to measure, it is past the end."""
        plan, after = self._plan, self.last + 1
        if not plan.measures.names or after > plan.trials:
            return plan.trials + 1
        record = -(-after // plan.record_every) * plan.record_every
        return min(record, next(trial for trial in self._late_trials if trial >= after))

    @property
    def late(self) -> Floats:
        """[chain, measure]"""
        return self.late_sums / len(self._late_trials)

    def take(self, individuals: Arrays) -> None:
        """Each array has the chains along its first axis."""
        plan, trial = self._plan, self.due
        chains = ({k: v[chain] for k, v in individuals.items()} for chain in range(plan.chains))
        values = np.array([plan.measures(chain) for chain in chains])
        if trial % plan.record_every == 0 or trial == plan.trials:
            self.records[-(-trial // plan.record_every)] = values
        sums = self.late_sums + values if trial in self._late_trials else self.late_sums
        self.late_sums, self.last = sums, trial

    def get_state(self) -> Arrays:
        if not self._plan.measures.names:
            return {}
        return {
            "measure_names": np.array(self._plan.measures.names),
            "measure_records": self.records[: recorded(self._timetable, self.last)].copy(),
            "measure_late_sums": self.late_sums.copy(),
            "measured": np.array(self.last),
        }

    def restore(self, state: Mapping[str, NDArray[Any]], done: int) -> None:
        """Fill a new instance from a state, in which all chains have made `done` trials."""
        names = self._plan.measures.names
        if (found := np.asarray(state.get("measure_names", ())).tolist()) != list(names):
            raise ValueError(
                f"the saved measure_names are {found}, but this plan has {list(names)}"
            )
        if not names:
            return
        last = np.array(0)
        copy_into({"measured": last}, {k: np.asarray(state[k]) for k in state if k == "measured"})
        self.last = int(last)
        if not (-1 <= self.last <= done and self.due >= done):
            raise ValueError(f"the saved measured is {last}, which does not fit {done} trials")
        before = self._timetable._replace(last=int(state.get("last", self._plan.trials)))
        targets = {
            "measure_records": self.records[: recorded(before, self.last)],
            "measure_late_sums": self.late_sums,
        }
        copy_into(targets, {name: np.asarray(state[name]) for name in targets if name in state})
        if before.last != self._plan.trials:  # the sums are over another window
            self.late_sums[:] = np.nan if self.last >= self._late_trials[0] else 0
