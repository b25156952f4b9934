"""The layout of a study folder, and checked reads from it."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import Content, DamagedFile, Format
from handaxe.experiments.studies.manifest import MANIFEST, Manifest, kind_of
from handaxe.experiments.studies.migrations import RUN_STEPS, SeparateFiles

RECEIPT, CHECKPOINT = Format("run", *RUN_STEPS), Format("checkpoint", *RUN_STEPS)
_MOST_HELD = 2**18  # bytes. A run's file is read at once up to this size, and else by tables.
_LEAST_COMPRESSED = 2**14  # bytes. A smaller table is quicker to write and read as it is.


class RunFile:
    """A finished run: one zip file, with its tables, its files, and a receipt that lists them."""

    def __init__(self, path: str) -> None:
        self.path = path
        with io.FileIO(path) as file:
            small = os.fstat(file.fileno()).st_size <= _MOST_HELD
            content = file.readall() if small else b""
        with self._noticing_damage():
            self._held = zipfile.ZipFile(io.BytesIO(content)) if small else None
        self.receipt = RECEIPT.unseal(self._member("run.json"), path)

    @staticmethod
    def packed(receipt: Content, files: Mapping[str, bytes], suffixes: Mapping[str, str]) -> bytes:
        members = {name: f"{name}.{suffixes.get(name, 'arrow')}" for name in files}
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("run.json", RECEIPT.seal(receipt | {"files": members}))
            for name, content in files.items():
                archive.writestr(members[name], content)
        return buffer.getvalue()

    def content(self, name: str) -> bytes:
        return self._member(self.receipt["files"][name])

    def table(self, name: str) -> pa.Table | None:
        if name not in self.receipt["files"]:
            return None
        return pa.ipc.open_file(self.content(name)).read_all()

    def _member(self, member: str) -> bytes:
        with self._noticing_damage():
            if self._held:
                return self._held.read(member)  # which checks its CRC
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(member)

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # zipfile answers damage with a dozen kinds of error
            raise DamagedFile(f"{self.path} is damaged: {error}") from error


def encoded_table(frame: pd.DataFrame | Mapping[str, Any]) -> bytes:
    """As an Arrow file. pandas' own route, which only its own dtypes need, is slow."""
    columns = {str(name): getattr(column, "values", column) for name, column in frame.items()}
    if all(type(column) is np.ndarray and column.dtype != object for column in columns.values()):
        table = pa.table(columns)
    else:
        table = pa.Table.from_pandas(pd.DataFrame(frame), preserve_index=False, nthreads=1)
    codec = "zstd" if table.get_total_buffer_size() >= _LEAST_COMPRESSED else None
    sink, options = (
        pa.BufferOutputStream(),
        pa.ipc.IpcWriteOptions(compression=codec, use_threads=False),
    )
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


class Finished(NamedTuple):
    condition: int  # its place in the manifest
    replicate: int
    receipt: Content  # what was noted when the run ended
    file: RunFile | SeparateFiles


class Folder:
    """A study as its manifest describes it. The folder may hold other runs, which are ignored."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest, self.kind = path, manifest, kind_of(manifest)
        self.runs: int = manifest["replicates"] * len(manifest["conditions"])

    @staticmethod
    def open(folder: str | PathLike[str]) -> "Folder":
        return Folder(user_path(folder), read_manifest(folder))

    def finished(
        self, damaged: Callable[[str], object] | None = None, only: str | None = None
    ) -> Iterator[Finished]:
        """All runs, or the one named. A damaged one raises, or is told to `damaged`."""
        present = {path.stem for path in self.path.glob("runs/*")}
        for place, condition in enumerate(self.manifest["conditions"]):
            for replicate, seed in enumerate(condition["seeds"]):
                name = f"{condition['id']}-{replicate}"
                if name not in present or only not in (None, name):
                    continue
                try:
                    file = self._run_file(name, seed, condition)
                except DamagedFile as error:
                    if not damaged:
                        raise
                    damaged(str(error))
                    continue
                if file:
                    yield Finished(place, replicate, file.receipt, file)

    def content(self, name: str, run: Finished) -> bytes:
        return run.file.content(name)

    def table(self, name: str, run: Finished) -> pa.Table | None:
        """None if the run has no such table."""
        if name == "islands" and name not in run.receipt["files"]:
            name = "history"  # a run without islands is its own island 0
        return run.file.table(name)

    def run_files(self, name: str, condition: Content) -> Iterator[RunFile | SeparateFiles]:
        """What is stored under a run's name, the newest format first."""
        with suppress(FileNotFoundError):
            yield RunFile(f"{self.path}/runs/{name}.zip")
        with suppress(FileNotFoundError):
            yield SeparateFiles(self.path, name, self.kind, condition)

    def _run_file(self, name: str, seed: int, condition: Content) -> RunFile | SeparateFiles | None:
        for file in self.run_files(name, condition):
            if (file.receipt["run"], file.receipt["seed"]) != (name, seed):
                raise DamagedFile(f"{file.path} belongs to another run")
            if file.receipt["length"] == condition["settings"][self.kind.length]:
                return file
        return None


def read_manifest(folder: str | PathLike[str]) -> Manifest:
    """A study's format version, environments, and every condition's full settings and seeds."""
    try:
        return MANIFEST.read(user_path(folder) / "manifest.json")
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(f"{folder} holds no study: it has no manifest.json") from None
    except DamagedFile as error:
        raise DamagedFile(f"{error}; running the study again writes it anew") from error
