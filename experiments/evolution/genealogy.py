"""The ancestry of the living, through the parents who bore them.

The tree is simplified with plain arrays as a run goes, so that it is part of a checkpoint like any
other state. `trees` hands it to tskit.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import kernel

Rows = NDArray[np.float64]  # [individual, column], with a `died_at` of NaN for the living

IDS_PER_ISLAND = 2**40  # an id divided by this is the island of birth
_BATCH = 200_000  # deaths between two simplifications, at least


class Genealogy:
    """Rows like obituaries, with one more column for the nearest `ancestor` that has a row.

    An island also keeps everyone who came or left, since others may hold their descendants.
    """

    def __init__(self, columns: Sequence[str], next_id: int) -> None:
        if "ancestor" in columns:
            raise ValueError("genealogy has a column ancestor, so that trait needs another name")
        self.columns = (*columns, "ancestor")
        self.rows: Rows = np.zeros((0, len(self.columns)))
        self.migrants = np.zeros(0)  # their ids
        self._new: list[tuple[Rows, bool]] = []  # each with whether they have just arrived
        self._waiting, self._next_id = 0, next_id
        self._id, self._parent = columns.index("id"), columns.index("parent")

    @property
    def due(self) -> bool:
        """Whether `simplify` is worth its cost by now."""
        return self._waiting >= max(_BATCH, len(self.rows))

    def add(self, rows: Rows, arriving: bool = False) -> None:
        self._new.append((rows, arriving))
        self._waiting += len(rows)

    def add_migrants(self, rows: Rows, arriving: bool) -> None:
        self.add(rows, arriving)
        self.migrants = np.concatenate([self.migrants, rows[:, self._id]])

    def simplify(self, living: Rows, next_id: int) -> None:
        """Keep the living, their founders, and the ancestors in whom their lines meet."""
        self.add(living)
        migrants = np.unique(self.migrants)
        wanted = np.concatenate([living[:, self._id], migrants])
        rows = np.concatenate([self.rows, *self._with_descendants(wanted, next_id)])
        ids = rows[:, self._id]
        order = np.argsort(ids, kind="stable")
        starts = np.flatnonzero(np.diff(ids[order], prepend=-1))
        # Of one individual's rows, the first knows its ancestor and the last its state.
        first, last = order[starts], order[np.append(starts[1:], ids.size)[: starts.size] - 1]
        kept, ancestors = _simplified(ids[first], rows[first, -1], wanted)
        rows = rows[last[kept]]
        rows[:, -1] = ancestors
        self.rows, self.migrants, self._new, self._waiting = rows, migrants, [], 0
        self._next_id = next_id

    def _with_descendants(self, wanted: Rows, next_id: int) -> Iterator[Rows]:
        """The new rows, less most of those that have no descendant among the `wanted`.

        Those born since the last call have consecutive ids, so this needs no sorting.
        """
        count = next_id - self._next_id

        def places(ids: Rows) -> NDArray[np.int64]:
            found = ids.astype(np.int64) - self._next_id
            return np.where(found.view(np.uint64) < count, found, -1)

        above, lines = np.full(count + 1, -1), np.zeros(count + 1, np.int64)
        row_places = [places(rows[:, self._id]) for rows, _ in self._new]
        for place, (rows, _) in zip(row_places, self._new, strict=True):
            above[place] = places(rows[:, self._parent])
        _trace(above, places(wanted), lines)
        lines[-1] = 1  # the place -1 stands for all who were born earlier, and they are kept
        for place, (rows, arriving) in zip(row_places, self._new, strict=True):
            kept = rows[lines[place] > 0]
            # The ancestors of an arrival are known on the island of its birth.
            yield np.column_stack([kept, np.where(arriving, -1, kept[:, self._parent])])


def joined(islands: pd.DataFrame) -> pd.DataFrame:
    """The genealogy of a whole population, from the rows of all its islands."""
    rows = islands.sort_values(["id", "age", "died_at"], na_position="first")
    rows["ancestor"] = rows.groupby("id")["ancestor"].transform("max")
    rows = rows.drop_duplicates("id", keep="last")
    ids = rows["id"].to_numpy()
    kept, ancestors = _simplified(ids, rows["ancestor"].to_numpy(), ids[rows["died_at"].isna()])
    return rows.iloc[kept].assign(ancestor=ancestors).reset_index(drop=True)


def _simplified(ids: Rows, ancestors: Rows, wanted: Rows) -> tuple[NDArray[np.int64], Rows]:
    """Which of the sorted `ids` to keep for the sake of those `wanted`, and their new ancestors."""
    places = np.searchsorted(ids, ancestors).clip(max=ids.size - 1)
    above = np.where(ids[places] == ancestors, places, -1)
    lines = np.zeros(ids.size, np.int64)
    _trace(above, np.searchsorted(ids, wanted), lines)
    kept = np.flatnonzero(lines >= 2)
    return kept, np.where(above[kept] < 0, -1, ids[above[kept]])


@kernel
def _trace(above: NDArray[np.int64], wanted: NDArray[np.int64], lines: NDArray[np.int64]) -> None:
    """Count the lines that reach each row from below, and point `above` past those with one."""
    for start in wanted:
        row, weight = start, 2  # as much as a meeting of two lines, so that it is kept
        while row >= 0:
            traced = lines[row] > 0
            lines[row] += 2 if above[row] < 0 else weight
            row, weight = -1 if traced else above[row], 1
    for row in range(lines.size):
        while lines[row] >= 2 and above[row] >= 0 and lines[above[row]] < 2:
            above[row] = above[above[row]]
