"""Who descends from whom, through the parents who bore them, and only as far as the living care.

The tree is cut down with plain arrays as a run goes, so that it is part of a checkpoint like any
other state. tskit is needed only to hand it over.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import kernel

if TYPE_CHECKING:
    import tskit

Rows = NDArray[np.float64]  # [individual, column], with a `died_at` of NaN for the living

IDS_PER_ISLAND = 2**40  # an id divided by this is the island of birth
_BATCH = 200_000  # deaths that may wait


class Genealogy:
    """Rows like obituaries, with one more column for the nearest `ancestor` that has a row.

    An island also keeps everyone who came or left, since others may hold their descendants.
    """

    def __init__(self, columns: Sequence[str], next_id: int) -> None:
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
        rows = np.concatenate([self.rows, *self._fruitful(wanted, next_id)])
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

    def _fruitful(self, wanted: Rows, next_id: int) -> Iterator[Rows]:
        """The new rows, but for most of those that lead to nobody wanted.

        Those born since the last call have consecutive ids, so this needs no sorting.
        """
        count = next_id - self._next_id

        def places(ids: Rows) -> NDArray[np.int64]:
            found = ids.astype(np.int64) - self._next_id
            return np.where(found.view(np.uint64) < count, found, -1)

        above, lines = np.full(count + 1, -1), np.zeros(count + 1, np.int64)
        own = [places(rows[:, self._id]) for rows, _ in self._new]
        for place, (rows, _) in zip(own, self._new, strict=True):
            above[place] = places(rows[:, self._parent])
        _trace(above, places(wanted), lines)
        lines[-1] = 1  # stands for everyone else
        for place, (rows, arriving) in zip(own, self._new, strict=True):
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


def tree_sequence(genealogy: pd.DataFrame, steps: int, islands: int = 1) -> "tskit.TreeSequence":
    """One tree, whose samples are those alive after `steps` steps."""
    tskit = needed_tskit()
    ids, alive = genealogy["id"].to_numpy(), genealogy["died_at"].isna().to_numpy()
    traits = genealogy.drop(columns="ancestor").fillna({"died_at": -1}).astype({"died_at": "int64"})
    traits["born_at"] = np.where(alive, steps, traits["died_at"] + 1) - traits["age"]
    formats = {name: "q" if traits[name].dtype.kind == "i" else "d" for name in traits}
    properties = {
        name: {"type": "integer" if form == "q" else "number", "binaryFormat": form, "index": place}
        for place, (name, form) in enumerate(formats.items())
    }
    schema = tskit.MetadataSchema({"codec": "struct", "type": "object", "properties": properties})
    packed = traits.to_records(index=False, column_dtypes={k: f"<{v}" for k, v in formats.items()})
    metadata = {
        "metadata": np.frombuffer(packed.tobytes(), np.int8),
        "metadata_offset": np.arange(ids.size + 1, dtype=np.uint64) * np.uint64(packed.itemsize),
    }

    tables = tskit.TableCollection(sequence_length=1)
    tables.time_units = "steps"
    tables.populations.metadata_schema = tskit.MetadataSchema.permissive_json()
    for island in range(islands):
        tables.populations.add_row({"name": f"island_{island}"})
    tables.individuals.set_columns(flags=np.zeros(ids.size, np.uint32), **metadata)
    tables.nodes.set_columns(
        flags=alive * np.uint32(tskit.NODE_IS_SAMPLE),
        time=steps - traits["born_at"].to_numpy(float),
        population=(ids // IDS_PER_ISLAND % islands).astype(np.int32),
        individual=np.arange(ids.size, dtype=np.int32),
        **metadata,
    )
    tables.nodes.metadata_schema = tables.individuals.metadata_schema = schema
    children = np.flatnonzero(genealogy["ancestor"] >= 0)
    tables.edges.set_columns(
        left=np.zeros(children.size),
        right=np.ones(children.size),
        parent=np.searchsorted(ids, genealogy["ancestor"].iloc[children]).astype(np.int32),
        child=children.astype(np.int32),
    )
    tables.sort()
    return tables.tree_sequence()


def to_bytes(trees: "tskit.TreeSequence") -> bytes:
    """The content of a .trees file."""
    with tempfile.TemporaryDirectory() as folder:  # tskit needs a real file
        trees.dump(path := Path(folder, "run.trees"))
        return path.read_bytes()


def from_bytes(content: bytes) -> "tskit.TreeSequence":
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run.trees")).write_bytes(content)
        return needed_tskit().load(path)


def needed_tskit() -> ModuleType:
    try:
        import tskit
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "genealogy needs tskit: pip install 'handaxe[genealogy]'", name="tskit"
        ) from None
    return tskit  # type: ignore[no-any-return]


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
