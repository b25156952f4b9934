"""Read a study one run at a time, so that its size does not matter."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from handaxe.experiments.studies import read_manifest
from handaxe.experiments.studies.files import DamagedFile
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.manifest import run_name


class StoredRun(NamedTuple):
    name: str
    condition: int  # its place in the manifest
    settings: dict[str, Any]
    summary: dict[str, Any]
    table: pd.DataFrame


def stored_runs(
    folder: Path, table: str = "history", damaged: Callable[[str], None] | None = None
) -> Iterator[StoredRun]:
    """The finished runs, condition by condition. A damaged one raises, or is told to `damaged`."""
    stored = Folder(folder)
    for number, condition in enumerate(read_manifest(folder)["conditions"]):
        for replicate, seed in enumerate(condition["seeds"]):
            name = run_name(condition["id"], replicate)
            try:
                if not (receipt := stored.receipt(name, seed)):
                    continue
                content = pa.BufferReader(stored.content(table, receipt))
            except DamagedFile as error:
                if not damaged:
                    raise
                damaged(str(error))
                continue
            frame = pq.ParquetFile(content).read(use_threads=False).to_pandas(use_threads=False)
            yield StoredRun(name, number, condition["settings"], receipt["summary"], frame)
