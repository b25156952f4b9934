"""The state of a run as plain arrays, with its measures, and the checks on one that comes back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.artifact.chains import DISTANCE, Chains, Timetable
from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.core.arrays import Arrays, copy_into
from handaxe.envs.core.checks import whole
from handaxe.experiments.improvement.plan import ImprovementPlan

VERSION = 2
_LATE_SAMPLES = 32  # a measure is Python, and so too slow to call after every trial
_RECORDS = ("distance_records", "payoff_records")
_SINCE_VERSION_2 = ("shifts", "last", "record_every", "dimensions", "seed")


def recorded(timetable: Timetable, done: Any) -> Any:
    """How many records there are after `done` trials."""
    extra = (done == timetable.last) & (done % timetable.record_every > 0)
    return 1 + done // timetable.record_every + extra


def saved(chains: Chains, timetable: Timetable, landscape: Landscape) -> Arrays:
    width = recorded(timetable, chains.trials.max())
    state = {
        name: (array[:, :width] if name in _RECORDS else array).copy()
        for name, array in chains._asdict().items()
    }
    facts = {"version": VERSION, "last": timetable.last, **_facts(timetable, landscape)}
    return state | {name: np.array(value) for name, value in facts.items()}


def upgraded(state: Mapping[str, NDArray[Any]], fresh: Arrays, timetable: Timetable) -> Arrays:
    """A stored state in today's format. `fresh` is the state of the run that will take it."""
    arrays = {name: np.asarray(state[name]) for name in state}
    if _number(arrays, "version", 1, VERSION) == 1:  # it had no drift, late means or seed
        arrays |= {name: fresh[name] for name in _SINCE_VERSION_2}
        arrays |= _unknown_late_means(timetable, arrays.get("trials", fresh["trials"]))
    return arrays


def restored(arrays: Arrays, like: Chains, timetable: Timetable, landscape: Landscape) -> Chains:
    """New chains from a state of this plan, or of one that differs in its number of trials."""
    for name, value in _facts(timetable, landscape).items():
        if (found := _number(arrays, name)) != value:
            raise ValueError(f"the saved {name} is {found}, but this plan's is {value}")
    if missing := [name for name in Chains._fields if name not in arrays]:
        raise ValueError(f"state lacks {', '.join(missing)}")
    chains = Chains._make(map(np.zeros_like, like))
    copy_into({"trials": chains.trials}, {"trials": arrays["trials"]})
    before = timetable._replace(last=_number(arrays, "last"))
    whole("the saved trials", chains.trials.min())
    done = whole("the saved trials", chains.trials.max(), 0, min(timetable.last, before.last))
    targets = chains._asdict()
    targets |= {name: targets[name][:, : recorded(before, done)] for name in _RECORDS}
    if recorded(timetable, done) > recorded(before, done):
        raise ValueError(f"the saved records lack trial {done}, at which this plan ends")
    copy_into(targets, {name: arrays[name] for name in targets})

    if before.last != timetable.last:  # the stored sums cover another window of trials
        chains = chains._replace(**_unknown_late_means(timetable, chains.trials))
    _check(chains, _late_samples(timetable, chains.trials), landscape)
    return chains


def _late_samples(timetable: Timetable, trials: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many samples of the late means each chain has passed."""
    return np.maximum(0, (trials - timetable.first_late) // timetable.late_every + 1)


def _unknown_late_means(timetable: Timetable, trials: NDArray[np.int64]) -> Arrays:
    """NaN for the chains that are past the start of the late window, as their samples are lost."""
    counts = _late_samples(timetable, trials)
    return {"late_counts": counts, "late_sums": np.outer(np.where(counts, np.nan, 0), np.ones(2))}


def _facts(timetable: Timetable, landscape: Landscape) -> dict[str, int]:
    """Settings that give the arrays their meaning, and that their shapes may not show."""
    return {"record_every": timetable.record_every, "dimensions": landscape.config.dimensions}


def _number(arrays: Arrays, name: str, low: int = 0, high: float = np.inf) -> int:
    if name not in arrays:
        raise ValueError(f"state lacks {name}")
    return whole(f"the saved {name}", arrays[name].tolist(), low, high)


def _check(chains: Chains, taken: NDArray[np.int64], landscape: Landscape) -> None:
    sums, counts = chains.late_sums, chains.late_counts
    # A user's function that failed may have left the sample of the present trial to be taken.
    behind = taken - counts
    sound = {
        "adoptions": (chains.adoptions >= 0) & (chains.adoptions <= chains.trials),
        "shifts": np.abs(chains.shifts) < 1e100,
        "payoffs": np.isfinite(chains.payoffs),
        "distance_records": np.isfinite(chains.distance_records) & (chains.distance_records >= 0),
        "payoff_records": np.isfinite(chains.payoff_records),
        "late_counts": (counts >= 0) & (behind >= 0) & (behind <= 1),
        "late_sums": ~np.isinf(sums).any(axis=1)
        & ~(sums[:, DISTANCE] < 0)
        & ((counts > 0) | (sums == 0).all(axis=1)),
    }
    for name, good in sound.items():
        if not good.all():
            raise ValueError(f"the saved {name} holds values that no run can have")
    drifting = landscape.config.optimum_drift > 0
    landscape.check_saved(chains.positions, None if drifting else chains.payoffs)


class Measured:
    """The values of a user's measures. Call `take` whenever all chains stand at the trial `due`."""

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
