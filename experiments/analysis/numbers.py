"""Read the numbers off a figure, so that they cannot differ from what it shows."""

import re
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryLocator
from matplotlib.collections import FillBetweenPolyCollection, PathCollection, QuadMesh
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from matplotlib.ticker import FixedLocator

from handaxe.experiments.analysis.plots import Names

_COLUMNS = ["panel", "series", "mark", "x", "y", "low", "high", "value", "x_name", "y_name"]
Marks = Iterator[tuple[Any, str, dict[str, Any]]]  # what bears the label, its kind, its columns


def numbers_in(figure: Figure) -> pd.DataFrame:
    """A row for each point of each line, band, error bar, bar and heat map.

    `low` and `high` are the ends of an interval, and `value` is that of a heat map's cell.
    `x_name` and `y_name` are the labels of ticks, on an axis that has names in place of numbers.
    """
    tables = []
    drawn = [panel for panel in figure.axes if panel.get_label() != "<colorbar>"]
    for number, panel in enumerate(drawn, 1):
        axes = f"{panel.get_ylabel()} by {panel.get_xlabel()}".removesuffix(" by ")
        title = " ".join(f"{number}: {panel.get_title()} ({axes.removeprefix(' by ')})".split())
        for artist, mark, columns in (*_curves(panel), *_areas(panel)):
            table = pd.DataFrame(columns).assign(panel=title, series=_name(artist), mark=mark)
            for name, axis in (("x", panel.xaxis), ("y", panel.yaxis)):
                if name in table and (names := _tick_names(axis)):
                    table[f"{name}_name"] = table[name].round().map(names)
            tables.append(table)
    if not tables:
        return pd.DataFrame(columns=_COLUMNS[:5])
    joined = pd.concat(tables, ignore_index=True)
    return joined[[column for column in _COLUMNS if column in joined]]


def _curves(panel: Axes) -> Marks:
    done: set[Artist] = set()
    for group in panel.containers:
        if isinstance(group, ErrorbarContainer) and group.lines[0] is not None:
            line, _, bars = group.lines
            done.update(group.get_children())
            columns = _xy(line.get_xydata())
            if bars:
                along = int(group.has_yerr)
                ends: list[Any] = [
                    bar[:, along] if len(bar) == 2 else (np.nan, np.nan)
                    for bar in bars[-1].get_segments()
                ]
                columns["low"], columns["high"] = np.reshape(ends, (-1, 2)).T
            yield group, "point", columns
        elif isinstance(group, BarContainer):
            across, up = ("y", "x") if group.orientation == "horizontal" else ("x", "y")
            places = [np.ravel(bar.get_center())[int(across == "y")] for bar in group.patches]
            yield group, "bar", {across: places, up: group.datavalues}
    for line in panel.lines:
        if line not in done and line.get_transform() == panel.transData:  # not a guide
            yield line, "line", _xy(line.get_xydata())
    for patch in panel.patches:
        if isinstance(patch, StepPatch):
            heights, edges, _ = patch.get_data()
            yield patch, "bar", {"x": (edges[:-1] + edges[1:]) / 2, "y": heights}


def _areas(panel: Axes) -> Marks:
    for area in panel.collections:
        if isinstance(area, FillBetweenPolyCollection) and area.get_paths():
            corners = pd.DataFrame(
                _xy(np.concatenate([path.vertices for path in area.get_paths()]))
            )
            along, across = ("x", "y") if cast(Any, area).t_direction == "x" else ("y", "x")
            ends = corners.groupby(along)[across].agg(low="min", high="max").reset_index()
            yield area, "band", {str(name): column for name, column in ends.items()}
        elif isinstance(area, PathCollection):
            yield area, "point", _xy(area.get_offsets())
        elif isinstance(area, QuadMesh):
            edges = np.asarray(area.get_coordinates())
            middles = (edges[:-1, :-1] + edges[1:, 1:]) / 2
            yield area, "cell", _xy(middles) | {"value": _filled(area.get_array())}
    for image in panel.images:
        cells: Any = image.get_array()
        if cells.ndim == 2:
            left, right, first, last = image.get_extent()
            if image.origin == "upper":
                first, last = last, first
            xs = np.linspace(left, right, 2 * cells.shape[1] + 1)[1::2]
            ys = np.linspace(first, last, 2 * cells.shape[0] + 1)[1::2]
            yield image, "cell", _xy(np.dstack(np.meshgrid(xs, ys))) | {"value": _filled(cells)}


def _xy(points: Any) -> dict[str, Any]:
    x, y = _filled(points).reshape(-1, 2).T
    return {"x": x, "y": y}


def _filled(values: Any) -> np.ndarray:
    return np.asarray(np.ma.asarray(values, dtype=float).filled(np.nan)).ravel()


def _name(artist: Any) -> str:
    """Unlabelled artists have matplotlib's area names, such as _child3, which tell them apart."""
    return re.sub(r"^_+(child|container)(?=\d+$)", "series ", artist.get_label()).lstrip("_")


def _tick_names(axis: Any) -> dict[float, str]:
    """Empty unless the ticks are at 0, 1, 2... or 1, 2, 3... and were given names."""
    formatter = axis.get_major_formatter()
    if isinstance(formatter, Names):
        return {place: " ".join(name.split()) for place, name in formatter.names.items()}
    if not isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
        return {}
    places = axis.get_majorticklocs()
    if not len(places) or not np.array_equal(places, round(places[0]) + np.arange(len(places))):
        return {}
    names = (" ".join(name.split()) for name in formatter.format_ticks(places))
    return dict(zip(places, names, strict=True))
