"""Read a study folder, finished or not, also while it is being written."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from handaxe.envs.core.checks import choice
from handaxe.envs.core.files import DamagedFile
from handaxe.experiments.storage.keys import describe, flatten
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.manifest import Manifest

if TYPE_CHECKING:
    import tskit

    from handaxe.experiments.forks import SavedWorld


class PartialStudyWarning(UserWarning):
    """Some of a study's runs are not in the table."""


def load(folder: str | PathLike[str], table: str = "history") -> pd.DataFrame:
    """One table of all finished runs: the swept values, `replicate`, and the table's own columns.

    `table` is "history", "summary", or another that the experiment gives or the study keeps.
    A partial study gives a `PartialStudyWarning`. The result's `attrs` hold `partial`, and the
    numbers of `runs` planned and `finished`.
    """
    stored = Folder.open(folder)
    manifest, kind = stored.manifest, stored.kind
    names = [name for name in (*kind.tables, *kind.extras) if name not in kind.suffixes]
    table = _kept(stored, choice("table", table, ["summary", *names]))
    places: list[tuple[int, int]] = []
    parts: list[Any] = []
    damaged: list[str] = []
    finished = given = 0
    for run in stored.finished(damaged.append):
        receipt = run.receipt
        summary = {"run": receipt["run"], "seed": receipt["seed"], **receipt["summary"]}
        try:
            part = summary if table == "summary" else stored.table(table, run)
        except DamagedFile as error:
            damaged.append(str(error))
            continue
        finished += 1
        given += table == "summary" or table in receipt["files"]
        if part is not None:
            parts.append(part)
            places.append((run.condition, run.replicate))
    if finished and not given:
        raise ValueError(f"this study has no {table}")

    if table == "summary":
        body, lengths = pd.DataFrame(parts), [1] * len(parts)
        if "extinct_at" in body:
            body["extinct_at"] = body["extinct_at"].astype("Int64")
    else:
        body, lengths = _joined(parts), [len(part) for part in parts]
    rows = np.repeat(np.array(places, np.int64).reshape(-1, 2), lengths, axis=0)
    labels = swept_values(manifest).take(rows[:, 0]).reset_index(drop=True)
    body = body.rename(columns={name: f"run_{name}" for name in (*labels, "replicate")})
    frame = pd.concat([labels.assign(replicate=rows[:, 1]), body], axis=1)

    frame.attrs = {"partial": finished < stored.runs, "runs": stored.runs, "finished": finished}
    warn_if_partial(stored, finished, damaged, stacklevel=3)
    return frame


def warn_if_partial(stored: Folder, finished: int, damaged: list[str], stacklevel: int) -> None:
    if length := stored.manifest["next_length"]:
        message = (
            f"{stored.path} is being redone with {stored.kind.length} = {length:,}; until each of "
            "its runs has been replaced, its tables are those from before"
        )
        warnings.warn(message, PartialStudyWarning, stacklevel=stacklevel)
    if finished < (runs := stored.runs):
        failed = len(list(stored.path.glob("failures/*.txt")))
        causes = [f"{failed:,} failed (see {stored.path / 'failures'})"] * bool(failed) + damaged
        message = (
            f"{stored.path} is a partial study: {finished:,} of {runs:,} runs are in this table"
        )
        warnings.warn("; ".join([message, *causes]), PartialStudyWarning, stacklevel=stacklevel)


def load_file(folder: str | PathLike[str], name: str, run: str) -> bytes:
    """A file that the study keeps under `name`, of a run that is named as in the summary."""
    stored = Folder.open(folder)
    name = _kept(stored, choice("name", name, stored.kind.suffixes))
    for found in stored.finished(only=run):
        if name not in found.receipt["files"]:
            raise ValueError(f"run {run} did not keep {name}")
        return stored.content(name, found)
    raise ValueError(f"{folder} has no finished run {run!r}")


def load_world(folder: str | PathLike[str], run: str) -> "SavedWorld":
    """The final world of a run, named as in the summary, of a study that keeps "worlds"."""
    from handaxe.experiments.forks import SavedWorld

    return SavedWorld.from_bytes(load_file(folder, "worlds", run), f"the world of run {run}")


def load_tree_sequence(folder: str | PathLike[str], run: str) -> "tskit.TreeSequence":
    """The genealogy of a run, named as in the summary, of a study with `genealogy = true`."""
    from handaxe.experiments.evolution.trees import from_bytes

    return from_bytes(load_file(folder, "trees", run))


def swept_values(manifest: Manifest) -> pd.DataFrame:
    """A row for each condition, with values by which pandas can group."""
    conditions, columns = manifest["conditions"], {}
    for key in manifest["swept"]:
        values = [_label(each["varied"].get(key, each["settings"].get(key))) for each in conditions]
        column = pd.Series(values, dtype=None if None not in values else object)
        if None in values:  # which pandas would take for a missing value, and drop
            others = list(dict.fromkeys(value for value in values if value not in (None, "None")))
            numbers = all(isinstance(value, int | float) for value in others)
            order = pd.Index(
                ["None", *(sorted(others) if numbers else others)], tupleize_cols=False
            )
            column = column.fillna("None").astype(pd.CategoricalDtype(order, ordered=True))
        columns[key] = column
    return pd.DataFrame(columns, index=range(len(conditions)))


def _label(value: Any) -> Any:
    if isinstance(value, Mapping):
        return describe(flatten(value)).replace("={}", "") or None
    return tuple(map(_label, value)) if isinstance(value, list) else value


def _kept(stored: Folder, name: str) -> str:
    if name in stored.kind.extras and name not in stored.manifest["keep"]:
        raise ValueError(f"this study did not keep {name}; it needs keep = [{name!r}]")
    return name


def _joined(parts: list[Any]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    frame: pd.DataFrame = pa.concat_tables(parts, promote_options="permissive").to_pandas()
    if "island" in frame:
        frame["island"] = frame["island"].fillna(0).astype("int64")
    return frame
