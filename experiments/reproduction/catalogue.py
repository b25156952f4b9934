"""Every reproduction, by name."""

from collections.abc import Iterable

from handaxe.envs.core.checks import choice
from handaxe.experiments.reproduction.classics import CLASSICS
from handaxe.experiments.reproduction.extensions import EXTENSIONS
from handaxe.experiments.reproduction.papers import PAPERS
from handaxe.experiments.reproduction.plan import Reproduction
from handaxe.experiments.reproduction.records import ReproductionRecord

REPRODUCTIONS = {entry.name: entry for entry in (*PAPERS, *CLASSICS, *EXTENSIONS)}
GROUPS = {
    "papers": "Both papers' figures and claims",
    "classics": "Four founding models of learning and evolution",
    "extensions": "Questions that the papers do not ask",
    "all": "All three groups",
}


def named(names: str | Iterable[str]) -> list[Reproduction]:
    """The reproductions of these names and groups, each once, in the catalogue's order."""
    given = [names] if isinstance(names, str) else list(names)
    asked = {choice("name", name, [*GROUPS, *REPRODUCTIONS]) for name in given or [""]}
    return [entry for entry in REPRODUCTIONS.values() if asked & {entry.name, entry.group, "all"}]


def in_order(records: Iterable[ReproductionRecord]) -> list[ReproductionRecord]:
    """The papers first, and then in the catalogue's order, with unknown names last."""
    places = {name: place for place, name in enumerate(REPRODUCTIONS)}

    def place(record: ReproductionRecord) -> tuple[bool, int]:
        return not record.paper, places.get(record.name, len(places))

    return sorted(records, key=place)
