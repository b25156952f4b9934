"""Studies of earlier format versions. They are brought up to date as they are read, in memory."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from handaxe.envs.core.files import Content, DamagedFile, Format, sha256, write_atomically
from handaxe.envs.core.progress import notice
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.kinds import Kind, find_kind


def _manifest_from_1(manifest: Content) -> Content:
    kind = find_kind(manifest["experiment"])
    for condition in manifest["conditions"]:
        settings = condition["settings"]
        condition["varied"] = {key: settings[key] for key in manifest["swept"] if key in settings}
        condition |= {"asked": {}, "first_length": settings[kind.length]}
    return manifest | {"kind": kind.declaration()}


def _manifest_from_2(manifest: Content) -> Content:
    """A study that grew longer kept the names and seeds of its first length."""
    for condition in manifest["conditions"]:
        condition["seed_length"] = condition["first_length"]
    return manifest | {"first_replicates": manifest["replicates"], "next_length": None}


def _run_from_1(header: Content) -> Content:
    """A run had its manifest's length. A checkpoint with none fits no run, and is not used."""
    return header | {"length": None}


def _run_from_2(header: Content) -> Content:
    """Its digests of loaded code were made in another way, as if by another version."""
    software = header.get("software", {})
    return header | {"software": software | {"handaxe": f"{software.get('handaxe')}, older format"}}


MANIFEST_STEPS = (_manifest_from_1, _manifest_from_2)
RUN_STEPS = (_run_from_1, _run_from_2)  # of receipts and of checkpoints' headers


class SeparateFiles:
    """A run of version 1 or 2, read like a `RunFile`. It has a file for each table."""

    def __init__(self, folder: Path, name: str, kind: Kind, condition: dict[str, Any]) -> None:
        self._folder, self._name, self._kind = folder, name, kind
        self._settings = condition.get("settings", {})
        self.path = f"{folder}/runs/{name}.json"
        self.receipt = Format("run", *RUN_STEPS).read(self.path)
        self.receipt["length"] = self.receipt["length"] or condition.get("seed_length")

    def content(self, name: str) -> bytes:
        path = self._folder / name / f"{self._name}.{self._kind.suffixes.get(name, 'parquet')}"
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            raise DamagedFile(f"{path} is missing") from None
        if sha256(content) != self.receipt["files"][name]:
            raise DamagedFile(f"{path} is damaged: its checksum does not match")
        return content

    def table(self, name: str) -> pa.Table | None:
        if self.receipt["version"] == 1 and name == "late_aptitudes":
            return self._late_aptitudes()
        if name not in self.receipt["files"]:
            return None
        table = pq.ParquetFile(pa.BufferReader(self.content(name))).read(use_threads=False)
        summary = self.receipt["summary"]
        if self.receipt["version"] > 1 or summary.get("extinct_at") is None:
            return table
        # Version 1 stored no rows after a run had died out, and no run had one for its last step.
        frame = self._kind.completed(name, table.to_pandas(), self._settings, summary)
        if name in ("history", "islands", "aptitude_histogram"):
            frame = frame[frame["step"] % self._settings["record_every"] == 0]
        return pa.Table.from_pandas(frame, preserve_index=False)

    def _late_aptitudes(self) -> pa.Table | None:
        """From the last fifth of the records, since version 1 kept no means over every step."""
        if (histogram := self.table("aptitude_histogram")) is None:
            return None
        records = histogram.to_pandas().pivot(index="step", columns="aptitude", values="agents")
        agents = records.iloc[late_start(len(records)) :].mean()
        shares = agents / agents.sum()
        return pa.table({"aptitude": agents.index, "agents": agents, "share": shares})


def set_aside_version_1(folder: Path, kind: Kind) -> None:
    """Its runs were recorded under other rules, so none can be added to them.

    The manifest stays until a new one replaces it, so after a kill this is done again.
    """
    aside = folder / "version-1"
    notice(f"{folder} is of format version 1, so it is redone whole. What it held is in {aside}")
    aside.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        write_atomically(aside / "manifest.json", (folder / "manifest.json").read_bytes())
    for name in (*kind.tables, *kind.extras, "runs", "checkpoints", "failures"):
        with suppress(FileNotFoundError):
            (folder / name).rename(aside / name)
