"""A report as plain data, and its HTML. All text is escaped here, by the template."""

import base64
import importlib.resources
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from handaxe.experiments.analysis.figures import as_png
from handaxe.experiments.reproduction.claims import SOURCES, VERDICTS, Claim
from handaxe.experiments.studies.layouts import shown

REPORT = "report.html"
# By this a page is known to be ours, and safe to replace.
SIGNATURE = '<meta name="generator" content="handaxe">'


class Picture(NamedTuple):
    png: bytes
    caption: str
    figure: Figure | None = None  # if it can be drawn again in another format
    name: str = ""  # of that file

    @classmethod
    def of(cls, figure: Figure, name: str, caption: str) -> "Picture":
        return cls(as_png(figure), caption, figure, name)

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    folded: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    anchor: str = ""
    text: Sequence[str] = ()
    warnings: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    claims: Sequence[Claim] = ()
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    listings: Sequence[tuple[str, str]] = ()  # folded blocks of preformatted text, with titles


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    text: Sequence[str]
    warnings: Sequence[str] = ()
    sections: Sequence[Section]


def render(page: Page) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = importlib.resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(source).render(page=page, sources=SOURCES, verdicts=VERDICTS)


def settings_table(title: str, settings: Mapping[str, Any], folded: bool = False) -> Table:
    rows = [(key, shown(value)) for key, value in settings.items()]
    return Table(title, ("name", "value"), rows, folded)
