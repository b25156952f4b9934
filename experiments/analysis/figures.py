"""Save a figure, whole or not at all, with the numbers that it shows."""

import io
import os
import re
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import write_atomically
from handaxe.experiments.analysis.numbers import numbers_in

__all__ = ["save_figure"]

# Without dates, so that the same figure gives the same file.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)
# Journals refuse Type 3 fonts, which are matplotlib's default.
_FOR_PRINT: Any = {"pdf.fonttype": 42, "svg.hashsalt": "handaxe"}
_FORMULA = re.compile(r"(?![+-][\d.]+([eE][+-]?\d+)?\Z)\s*[=+@-]")  # but not a signed number


def save_figure(
    figure: Figure,
    path: str | os.PathLike[str],
    numbers: pd.DataFrame | None = None,
    *,
    overwrite: bool = True,
) -> Path:
    """Write a figure as PNG, SVG or PDF, by its suffix, and its numbers as CSV beside it.

    The numbers of `veering.svg` go to `veering.svg.csv`. By default they are read off the figure.
    Returns the figure's path.
    """
    target = figure_target(path, overwrite=overwrite)
    picture = encoded(figure, target.suffix[1:].lower())
    table = numbers_in(figure) if numbers is None else numbers
    text = _spreadsheet_safe(table).to_csv(index=False, lineterminator="\n", float_format="%.12g")
    write_atomically(numbers_path(target), text.encode(errors="backslashreplace"))
    write_atomically(target, picture)
    return target


def _spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.rename(columns=as_text)
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(place, table.iloc[:, place].map(as_text).to_numpy())
    return safe


def figure_target(path: str | os.PathLike[str], *, overwrite: bool = True) -> Path:
    """Where `save_figure` would write. Call it before the work, to refuse a bad name early."""
    target = user_path(path)
    if target.suffix[1:].lower() not in FORMATS:
        raise ValueError(f"a figure's name must end in .png, .svg or .pdf, got {str(path)!r}")
    for file in (target, numbers_path(target)):
        check_writable(file, overwrite=overwrite)
    return target


def check_writable(file: Path, *, overwrite: bool) -> None:
    if file.is_dir():
        raise IsADirectoryError(f"{file} is a folder; name a file")
    if file.exists() and not overwrite:
        raise FileExistsError(
            f"{file} exists already: choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)"
        )
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(f"cannot write {file}: {folder} is no folder that can be written in")


def numbers_path(figure: Path) -> Path:
    # The suffix stays, so that results.svg never replaces someone's results.csv.
    return figure.with_name(f"{figure.name}.csv")


def encoded(figure: Figure, kind: str) -> bytes:
    """The content of a file in one of `FORMATS`."""
    content = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context(_FOR_PRINT):
        # The font lacks some scripts. The tables give every label in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        dots = 130 if kind == "png" else 300  # in a drawing, only heat maps are made of dots
        figure.savefig(content, format=kind, dpi=dots, metadata=_METADATA[kind])
    return content.getvalue()


def as_png(figure: Figure) -> bytes:
    return encoded(figure, "png")
