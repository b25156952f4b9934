"""What a run keeps of its censuses: some as rows, the latest, and the totals of all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import COUNTS, Censuses, counts_of
from handaxe.experiments.evolution.averages import Totals
from handaxe.experiments.evolution.spec import RunSpec
from handaxe.experiments.measures import Measures

STEP, POPULATION, SEASON = map(COUNTS.index, ("step", "population", "season"))
_WAITING = 2048  # censuses that may wait to be sorted
_MEASURED_STEPS = 500  # the density of the sample of steps over which a measure is averaged
_POOLED_STEPS = 20_000  # and of an island's sample, which is thinner past 100 islands
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fall in step with no period


def in_sample(steps: Any, density: float) -> Any:
    """All of the first `density` steps, and then a share that falls as density / step."""
    return steps * _GOLDEN % 1 * steps < density


def measures_for(spec: RunSpec, means: Sequence[str]) -> Measures:
    """`means` are the columns that the world's censuses give."""
    return Measures(spec.measures, taken=(*counts_of(spec.world), *means, "steps", "island"))


class Records:
    """The world writes a census of every step into `room`, so an interruption loses none.

    An island also keeps a sample of its censuses. All islands sample the same steps, which gives
    means over time of what only the whole population has, such as its `split`.
    """

    def __init__(self, world: ForagingWorld, spec: RunSpec) -> None:
        self.record_every, self.average_measures = spec.record_every, spec.average_measures
        self.measures = measures_for(spec, world.means)
        self.columns = (*world.means, *self.measures.names)  # those of the rows' `means`
        self.sampled = ("step", "population", "season", *world.means)  # the columns of `sample`
        self._sample = [np.zeros((0, len(self.sampled)))]
        islands = spec.islands.count
        self._density = _POOLED_STEPS * min(1, 100 / islands) if islands > 1 else 0
        self._fixed_edge = 0
        self.histograms = world.histograms
        self._blank = world.blank_censuses(0)
        self._waiting = self._new_room()
        self._measured: dict[int, list[float]] = {}  # by step, for those that wait
        # The step, traits, states and brains of a census that may prove the last.
        self._living: tuple[int, Arrays, Arrays, Arrays] | None = None
        self.last = self._blank._replace(means=np.zeros((0, len(self.columns))))
        self._rows = [self.last]
        self.totals = Totals.starting(0, len(self.averaged), self._blank.histogram.shape[1])

    @property
    def averaged(self) -> tuple[str, ...]:
        return ("population", "season", *self.columns)

    @property
    def measured(self) -> tuple[str, ...]:
        """The columns that come from measures, given up or not."""
        return self.columns[self._blank.means.shape[1] :]

    @property
    def row_bytes(self) -> int:
        return sum(part.shape[1] * part.itemsize for part in self.last)

    def room(self, steps: int) -> Censuses:
        """Blank rows for the next `steps` steps, or for fewer."""
        if (start := self._filled()) == _WAITING:
            self._sort()
            start = 0
        return Censuses._make(part[start : start + steps] for part in self._waiting)

    def unmeasured(self, time: int, steps: int) -> int:
        """How many of the next `steps` steps come before one that is to be measured."""
        steps = min(steps, -time % self.record_every, _WAITING)
        coming = range(steps if self.average_measures else 0)
        return next((ahead for ahead in coming if self._averages_measures(time + ahead)), steps)

    def measure(
        self, step: int, living: Arrays, states: Arrays, brains: Callable[[], Arrays]
    ) -> None:
        """Take the measures of a step that is due, and of any other once it proves the last."""
        if self.unmeasured(step, 1):
            self._living = step, living, states, brains()
        else:
            self._measured[step] = self.measures(living, states, brains)

    def rows(self) -> Censuses:
        """Those of every `record_every` steps. This also brings `last` and `totals` up to date."""
        self._sort()
        step, living, states, brains = self._living or (-1, {}, {}, {})
        self._living = None
        if step in self.last.counts[:, STEP]:
            means = self.last.means.copy()
            means[0, self._measure_places()] = self.measures(living, states, lambda: brains)
            self.last = self.last._replace(means=means)
        # Later steps never write to these, so the caller may keep them.
        self._rows = [joined(self._rows)]
        return self._rows[0]

    def sample(self) -> NDArray[np.float64]:
        """As [census, `sampled`]."""
        self._sort()
        return np.concatenate(self._sample)

    def end_block_at(self, step: int) -> None:
        """Keep the averages of the steps before this one apart from those of the rest."""
        self._sort()
        self._fixed_edge = step

    def restore(
        self,
        columns: Sequence[str],
        rows: Censuses,
        last: Censuses,
        totals: Totals,
        sample: NDArray[np.float64],
    ) -> None:
        """Take over another run's records. A column that only one of the two has is kept."""
        of_world = self.columns[: self._blank.means.shape[1]]
        self.columns = tuple(dict.fromkeys([*of_world, *columns, *self.measures.names]))
        self._sample = [sample]
        places = np.array([self.columns.index(name) for name in columns])

        def widened(array: NDArray[Any], fill: float, ahead: int = 0) -> NDArray[Any]:
            wide = np.full((len(array), ahead + len(self.columns)), fill, array.dtype)
            wide[:, [*range(ahead), *(places + ahead)]] = array
            return wide

        self._rows = [rows._replace(means=widened(rows.means, np.nan))]
        self.last = last._replace(means=widened(last.means, np.nan))
        sums, counts = (widened(total, 0, ahead=2) for total in (totals.sums, totals.counts))
        self.totals = totals._replace(sums=sums, counts=counts)
        self._waiting, self._measured, self._living = self._new_room(), {}, None

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)
        self._waiting = Censuses._make(map(np.array, self._waiting))  # it may have come read-only

    def _new_room(self) -> Censuses:
        room = Censuses._make(np.zeros((_WAITING, a.shape[1]), a.dtype) for a in self._blank)
        room.counts[:, STEP] = -1
        return room

    def _filled(self) -> int:
        steps = self._waiting.counts[:, STEP]  # which is -1 in a blank row
        return int(steps.argmin()) if steps[-1] < 0 else _WAITING

    def _averages_measures(self, steps: Any) -> Any:
        return self.average_measures & in_sample(steps, _MEASURED_STEPS)

    def _measure_places(self) -> list[int]:
        return [self.columns.index(name) for name in self.measures.names]

    def _sort(self) -> None:
        if not (filled := self._filled()):
            return
        counts, counted, histogram = Censuses._make(part[:filled] for part in self._waiting)
        steps, places = counts[:, STEP], self._measure_places()
        means = np.full((filled, len(self.columns)), np.nan)
        means[:, : counted.shape[1]] = counted
        for step, measured in self._measured.items():
            means[np.searchsorted(steps, step), places] = measured
        values = np.column_stack([counts[:, POPULATION], counts[:, SEASON], means])
        if places:  # which steps are rows must make no difference to a mean
            values[~self._averages_measures(steps), 2 + counted.shape[1] :] = np.nan
        due, last = (
            Censuses(counts[chosen], means[chosen], histogram[chosen])
            for chosen in (np.flatnonzero(steps % self.record_every == 0), [-1])
        )
        totals = self.totals.extended(steps.copy(), values, histogram, self._fixed_edge)
        room = self._new_room()
        self.totals, self.last, self._waiting, self._measured = totals, last, room, {}
        if len(due.counts):
            self._rows.append(due)
        if self._density:
            sampled = np.column_stack([steps, values[:, : 2 + counted.shape[1]]])
            self._sample.append(sampled[in_sample(steps, self._density)])


def joined(pieces: Sequence[Censuses]) -> Censuses:
    return Censuses._make(map(np.concatenate, zip(*pieces, strict=True)))
