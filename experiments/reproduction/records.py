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


@dataclass(frozen=True, kw_only=True)
class Description:
    name: str
    title: str
    paper: str = ""  # none for a question of our own, whose claims are all ours
    classic: bool = False  # the paper is not one of the two on which the worlds are built
    method: str

    @property
    def group(self) -> str:
        return "classics" if self.classic else "papers" if self.paper else "extensions"

    @property
    def heading(self) -> str:
        return f"{self.paper or 'Extension'}: {self.title}"


@dataclass(frozen=True, kw_only=True)
class ReproductionRecord(Description):
    size: str
    seed: int
    studies: dict[str, int]  # the subfolders, and how many runs each is to hold
    provenance: dict[str, Any]  # created, python, platform and packages
    notes: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)  # of figure-1.png and so on
    claims: list[Claim] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return bool(self.claims)


def figure_path(folder: Path, index: int, kind: str = "png") -> Path:
    return folder / f"figure-{index + 1}.{kind}"


def write_record(folder: Path, record: ReproductionRecord) -> None:
    FORMAT.write(folder / RECORD, asdict(record))


def read_record(folder: Path) -> ReproductionRecord:
    stored = FORMAT.read(folder / RECORD)
    stored["claims"] = [
        Claim(**claim | {"cases": [Case(*case) for case in claim["cases"]]})
        for claim in stored["claims"]
    ]
    return ReproductionRecord(
        **{name: stored[name] for name in ReproductionRecord.__dataclass_fields__}
    )


def recorded_folders(folder: Path) -> list[Path]:
    """The folder itself if it holds one reproduction, or else those of its subfolders that do."""
    if (folder / RECORD).exists():
        return [folder]
    return sorted(path.parent for path in folder.glob(f"*/{RECORD}"))
