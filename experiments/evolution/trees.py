"""A genealogy as a tskit tree sequence, and as the content of a .trees file."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.experiments.evolution.genealogy import IDS_PER_ISLAND
from handaxe.experiments.storage.provenance import environment, packages

if TYPE_CHECKING:
    import tskit

# The nodes that other programs add, as msprime's recapitation does, have no metadata.
_OPTIONAL = {"type": ["object", "null"]}
# The defaults are for the individuals that other programs add.
_FIELDS = {"q": {"type": "integer", "default": -1}, "d": {"type": "number", "default": -1.0}}


def tree_sequence(
    genealogy: pd.DataFrame,
    living: pd.DataFrame,
    steps: int,
    made_from: Mapping[str, Any],
    islands: int = 1,
) -> "tskit.TreeSequence":
    """One tree, whose samples are the `living` after `steps` steps.

    `made_from` is plain data that says how to repeat the run, for the provenance table.
    """
    tskit = needed_tskit()
    ids, alive = pd.Index(genealogy["id"]), genealogy["died_at"].isna().to_numpy()
    traits = genealogy.drop(columns="ancestor").fillna({"died_at": -1}).astype({"died_at": "int64"})
    born_at = np.where(alive, steps, traits["died_at"] + 1) - traits["age"].to_numpy()
    if "born_at" not in traits:  # a part's trait of that name comes first
        traits["born_at"] = born_at
    schema, metadata = _metadata(traits)

    tables = tskit.TableCollection(sequence_length=1)
    tables.time_units = "steps"
    tables.populations.metadata_schema = tskit.MetadataSchema.permissive_json()
    for island in range(islands):
        tables.populations.add_row({"name": f"island_{island}", "description": ""})
    places = living.set_index("id")[["row", "column"]].reindex(ids)
    parents = [ids.get_indexer(genealogy[name]) for name in ("parent", "mate") if name in genealogy]
    tables.individuals.set_columns(
        flags=np.zeros(ids.size, np.uint32),
        **_ragged("location", places.to_numpy(float)),
        **_ragged("parents", np.column_stack(parents).astype(np.int32)),
        **metadata,
    )
    tables.nodes.set_columns(
        flags=alive * np.uint32(tskit.NODE_IS_SAMPLE),
        time=(steps - born_at).astype(float),
        population=(ids.to_numpy() // IDS_PER_ISLAND % islands).astype(np.int32),
        individual=np.arange(ids.size, dtype=np.int32),
        **metadata,
    )
    tables.individuals.metadata_schema = tskit.MetadataSchema(schema)
    tables.nodes.metadata_schema = tskit.MetadataSchema(schema | _OPTIONAL)
    children = np.flatnonzero(genealogy["ancestor"] >= 0)
    tables.edges.set_columns(
        left=np.zeros(children.size),
        right=np.ones(children.size),
        parent=ids.get_indexer(genealogy["ancestor"].iloc[children]).astype(np.int32),
        child=children.astype(np.int32),
    )
    provenance = {
        "schema_version": "1.0.0",
        "software": {"name": "handaxe", "version": packages()["handaxe"]},
        "parameters": {"command": "evolve", "steps": steps, **made_from},
        "environment": environment(),
    }
    tables.provenances.add_row(json.dumps(provenance))
    tables.sort()
    return tables.tree_sequence()


def to_bytes(trees: "tskit.TreeSequence") -> bytes:
    with tempfile.TemporaryDirectory() as folder:  # tskit needs a real file
        trees.dump(path := Path(folder, "run.trees"))
        return path.read_bytes()


def from_bytes(content: bytes) -> "tskit.TreeSequence":
    tskit = needed_tskit()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run.trees")).write_bytes(content)
        tables = tskit.TableCollection.load(path)
    # In files of format version 2, the schema requires metadata of every node.
    schema = tables.nodes.metadata_schema.asdict()
    tables.nodes.metadata_schema = tskit.MetadataSchema(schema | _OPTIONAL)
    return tables.tree_sequence()


def needed_tskit() -> ModuleType:
    try:
        import tskit
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "genealogy needs tskit: pip install 'handaxe[genealogy]'", name="tskit"
        ) from None
    return tskit  # type: ignore[no-any-return]


def _metadata(traits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """A schema for tskit's binary codec, and the columns that hold each row in it."""
    formats = {name: "q" if traits[name].dtype.kind == "i" else "d" for name in traits}
    properties = {
        name: _FIELDS[form] | {"binaryFormat": form, "index": place}
        for place, (name, form) in enumerate(formats.items())
    }
    packed = traits.to_records(index=False, column_dtypes={k: f"<{v}" for k, v in formats.items()})
    rows = np.frombuffer(packed.tobytes(), np.int8).reshape(len(packed), packed.itemsize)
    return {"codec": "struct", "type": "object", "properties": properties}, _ragged(
        "metadata", rows
    )


def _ragged(name: str, rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Rows of one length, as the two arrays in which tskit holds a column of any lengths."""
    offsets = np.arange(len(rows) + 1, dtype=np.uint64) * np.uint64(rows.shape[1])
    return {name: rows.ravel(), f"{name}_offset": offsets}
