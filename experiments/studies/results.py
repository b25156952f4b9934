"""A stored study, summarised or drawn in one call."""

import math
import warnings
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from handaxe.envs.core.checks import choice
from handaxe.envs.core.progress import notice
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.loading import load, swept_values, warn_if_partial
from handaxe.experiments.studies.summaries import Summary, add_predictions, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from handaxe.experiments.analysis.predictions import GivenTheory


class Results:
    """The study in a folder, finished or not. Each call reads the runs that are there by then."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Folder.open(folder).path

    def __repr__(self) -> str:
        stored = Folder.open(self.folder)
        manifest, finished = stored.manifest, sum(1 for _ in stored.finished(lambda fault: None))
        runs = f"{finished:,} of {stored.runs:,} runs"
        swept = f", over {', '.join(manifest['swept'])}" * bool(manifest["swept"])
        return f"<Results of {manifest['experiment']} in {self.folder}: {runs}{swept}>"

    def load(self, table: str = "history") -> pd.DataFrame:
        """One table of all finished runs, as `load` gives it."""
        return load(self.folder, table)

    def summarise(self, *measures: str) -> pd.DataFrame:
        """Means over the last fifth of each run, averaged over replicates, with 95% t intervals.

        There is a row for each condition and measure, by default every measure. Its columns are
        the swept keys, `measure`, `mean`, `low`, `high`, the number of `samples` behind them, and
        the numbers of `runs` that are finished and that `died_out`. A sample is a run, or a chain
        of `improve`. A run that has died out counts as a population of 0, and has no traits.
        """
        stored, summary = self._summary(curves=False)
        names = [choice("measure", name, summary.columns) for name in measures] or summary.columns
        rows, places = [], []
        for place, condition in enumerate(summary.conditions):
            for name in names:
                mean, margin, samples, _ = condition.late_of(name)
                interval = (mean, mean - margin, mean + margin)
                counts = (int(samples), condition.finished, condition.extinct)
                rows.append((name, *map(float, interval), *counts))
                places.append(place)
        columns = ["measure", "mean", "low", "high", "samples", "runs", "died_out"]
        labels = swept_values(stored.manifest).take(places).reset_index(drop=True)
        return pd.concat([labels, pd.DataFrame(rows, columns=columns)], axis=1)

    def plot(
        self,
        measure: str | None = None,
        *,
        late: bool = False,
        theory: "GivenTheory" = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a column of the history over time, for each condition, as a report does.

        Args:
            measure: By default the experiment's first, such as "specialization" or "distance".
            late: Draw its mean over the last fifth against the swept values instead.
            theory: As for a run. By default ours is drawn where it applies, if that is quick.
            ax: The axes to draw all conditions on. By default a new figure has as many panels
                as the swept keys need.

        Returns:
            The first axes.
        """
        from handaxe.experiments.analysis.plots import new_figure, plain_text
        from handaxe.experiments.analysis.predictions import Overlay
        from handaxe.experiments.studies import drawing
        from handaxe.theory import NotModelled

        _, summary = self._summary(curves=not late)
        if not summary.columns:
            raise ValueError(f"{self.folder} has no finished run with a measure to draw")
        column = choice("measure", measure or next(iter(summary.columns)), summary.columns)
        overlay, given = Overlay(theory, summary.kind.predict), ax is not None
        if late:
            layout = summary.design.against_keys(maps=not overlay.asked, one_panel=given)
        else:
            layout = summary.design.over_time(one_panel=given)
        if layout.style != "map" and not add_predictions(summary, overlay, [column]):
            notice("The theory would take a while, so it is left out. theory=True draws it.")
        overlay.refuse_if_empty()
        unknown = all(math.isnan(each.predicted(column)) for each in summary.conditions)
        if late and overlay.asked and unknown:
            raise NotModelled("there is no theory to draw: it ends before the runs' last fifth")

        with plain_text():
            axes = [ax] if ax else drawing.grid(new_figure(), 1, len(layout.panels))[0]
            (drawing.draw_late if late else drawing.draw_curves)(axes, layout, summary, column)
            if handles := drawing.key_of(layout, summary, [column], late):
                axes[0].legend(handles=handles, fontsize="small")
        return axes[0]

    def _summary(self, curves: bool) -> tuple[Folder, Summary]:
        summary = summarise(stored := Folder.open(self.folder), curves)
        finished = sum(condition.finished for condition in summary.conditions)
        warn_if_partial(stored, finished, summary.damaged, stacklevel=4)
        if not curves and any(condition.withheld for condition in summary.conditions):
            message = "some late means are left out, as their records fall in step with the seasons"
            warnings.warn(message, stacklevel=3)
        return stored, summary
