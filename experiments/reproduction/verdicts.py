"""The table of verdicts that `reproduce` returns, and its picture."""

import os
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from handaxe.envs.core.checks import user_path
from handaxe.experiments.analysis.plots import COLOURS, panel_or_new
from handaxe.experiments.reproduction.catalogue import in_order
from handaxe.experiments.reproduction.claims import SOURCES, tally
from handaxe.experiments.reproduction.records import (
    ReproductionRecord,
    read_record,
    recorded_folders,
)

_COLUMNS = (
    *("name", "group", "claim", "source", "verdict", "measure", "criterion"),
    *("case", "value", "low", "high"),
)
_HEADINGS = dict(zip(SOURCES, ("the papers'", "misprints", "ours"), strict=True))
_MARKS: dict[str, dict[str, Any]] = {
    "holds": {"marker": "o", "color": COLOURS[2]},
    "unclear": {"marker": "D", "color": COLOURS[4], "markersize": 5},
    "fails": {"marker": "X", "color": COLOURS[1], "markersize": 7},
    "not testable": {"marker": "o", "color": "0.5", "mfc": "none"},
}


class Verdicts(pd.DataFrame):
    """A DataFrame with a row for each claim, and the case that decides it.

    `source` is "paper", "misprint" or "ours", and `group` is "papers", "classics" or
    "extensions". A selection of its rows can be drawn and counted like the whole.
    """

    @classmethod
    def of(cls, records: Iterable[ReproductionRecord]) -> Self:
        rows = [
            (
                *(record.name, record.group, claim.statement, claim.source, claim.verdict),
                *(claim.measure, claim.criterion, *claim.cases[0][:4]),
            )
            for record in in_order(records)
            for claim in record.claims
        ]
        return cls(rows, columns=list(_COLUMNS))

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Self:
        """The stored verdicts of one reproduction, or of a folder of them. Nothing is run."""
        if not (folders := recorded_folders(user_path(folder))):
            raise FileNotFoundError(f"{folder} holds no reproduction")
        records = list(map(read_record, folders))
        if unfinished := [record.name for record in records if not record.finished]:
            raise ValueError(
                f"{folder} has no verdicts yet for {', '.join(unfinished)}; resume it, or read the "
                "subfolder of one that is finished"
            )
        return cls.of(records)

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        return _same_kind

    def tally(self) -> list[str]:
        """The counts of verdicts in sentences. Sources, and groups, are never added up."""
        return tally(zip(self["group"], self["source"], self["verdict"], strict=True))

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Draw a mark for each claim: a row for each reproduction, a block for each source."""
        panel = panel_or_new(ax)
        rows, names = pd.factorize(self["name"])
        places = self.groupby(["name", "source"]).cumcount().to_numpy(float, copy=True)
        start, middles = 0.0, {}
        for source, heading in _HEADINGS.items():
            if (chosen := self["source"].to_numpy() == source).any():
                width = max(places[chosen].max() + 1, 2)
                places[chosen] += start
                middles[heading] = start + (width - 1) / 2
                panel.axvspan(start - 0.6, start + width - 0.4, color="0.95", zorder=0)
                start += width + 1
        for verdict, style in _MARKS.items():
            if (chosen := self["verdict"].to_numpy() == verdict).any():
                panel.plot(places[chosen], rows[chosen], linestyle="", label=verdict, **style)
        panel.set_xticks(list(middles.values()), list(middles))
        panel.set_yticks(np.arange(len(names)), names)
        panel.set(xlabel="claims", ylim=(max(len(names), 1) - 0.4, -0.6))
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
        panel.grid(False)
        if len(self):
            panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
        return panel


def _same_kind(*arguments: Any, **keywords: Any) -> pd.DataFrame:
    table = pd.DataFrame(*arguments, **keywords)
    return Verdicts(table) if {"name", "group", "source", "verdict"} <= set(table) else table
