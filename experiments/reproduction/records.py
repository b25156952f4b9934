"""What a reproduction leaves in its folder: reproduction.json, and its figures."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from handaxe.envs.core.files import Content, Format
from handaxe.experiments.reproduction.claims import Case, Claim

RECORD = "reproduction.json"
LEFT_OUT = "Left out"  # begins a note that must be seen wherever the verdicts are


def _to_version_2(stored: Content) -> Content:
    """Version 2 added the source "misprint" and the verdict "not testable"."""
    return stored | {"paper": ""} if stored["paper"] == "New" else stored


FORMAT = Format("reproduction", _to_version_2, lambda stored: {"classic": False} | stored)


def group_of(paper: str, classic: bool) -> str:
    return "classics" if classic else "papers" if paper else "extensions"


@dataclass(frozen=True, kw_only=True)
class Record:
    name: str
    title: str
    paper: str  # none for an extension
    classic: bool = False
    method: str
    size: str
    seed: int
    studies: dict[str, int]  # the subfolders, and how many runs each is to hold
    notes: list[str]
    provenance: dict[str, Any]  # created, python, platform and packages
    captions: list[str] = field(default_factory=list)  # of figure-1.png and so on
    claims: list[Claim] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return bool(self.claims)

    @property
    def group(self) -> str:
        return group_of(self.paper, self.classic)

    @property
    def heading(self) -> str:
        return f"{self.paper or 'Extension'}: {self.title}"


def figure_path(folder: Path, index: int, kind: str = "png") -> Path:
    return folder / f"figure-{index + 1}.{kind}"


def write_record(folder: Path, record: Record) -> None:
    FORMAT.write(folder / RECORD, asdict(record))


def read_record(folder: Path) -> Record:
    stored = FORMAT.read(folder / RECORD)
    stored["claims"] = [
        Claim(**claim | {"cases": [Case(*case) for case in claim["cases"]]})
        for claim in stored["claims"]
    ]
    return Record(**{name: stored[name] for name in Record.__dataclass_fields__})


def recorded_folders(folder: Path) -> list[Path]:
    """The folder itself if it holds one reproduction, or else those of its subfolders that do."""
    if (folder / RECORD).exists():
        return [folder]
    return sorted(path.parent for path in folder.glob(f"*/{RECORD}"))
