"""The figures of a study's report."""

from collections.abc import Callable, Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reporting.page import Picture
from handaxe.experiments.studies import drawing
from handaxe.experiments.studies.summaries import Summary

_MOST_PANELS = 24  # the table has every column
_ROWS = " Each row is a condition, numbered as in the table."


def pictures(summary: Summary) -> Iterator[Picture]:
    conditions = summary.conditions
    many = len(conditions) > drawing.MOST_LINES
    names = [f"{number}: {condition.label}" for number, condition in enumerate(conditions, 1)]
    if columns := _columns(summary, "curves"):
        figure = _grid(summary, columns, drawing.draw_curves, 2.6 if len(columns) > 2 else 3.6)
        _key(figure, [] if many else names, summary)
        cycles = " Short cycles, such as seasons, are averaged out."
        caption = f"Means over time{'.' + _ROWS if many else ', with 95% bands.'}"
        yield Picture.of(figure, "curves", caption + cycles * any(c.blurred for c in conditions))
    if any(condition.distribution for condition in conditions):
        figure, (panel,) = panels(1, height=min(3.2 + 0.12 * len(conditions) * many, 6))
        drawing.draw_distributions(panel, summary)
        _key(figure, [] if many else names, None)
        caption = f"Shares in the last fifth{'.' if many else ', with 95% bands.'}"
        yield Picture.of(figure, "distribution", caption)
    if len(conditions) > 1 and (columns := _columns(summary, "late")):
        yield Picture.of(_late_means(summary, columns), "late-means", _late_caption(summary))


def _late_means(summary: Summary, columns: list[str]) -> Figure:
    if (key := drawing.swept_axis(summary)) is None:
        height = min(0.9 + 0.32 * len(summary.conditions), 7)
        figure = _grid(summary, columns, drawing.draw_late_means, height, sharey=True)
        if any(condition.prediction for condition in summary.conditions):
            # A theory need not predict every column.
            fullest = max(figure.axes, key=lambda panel: len(panel.get_legend_handles_labels()[1]))
            figure.legend(*fullest.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return figure
    series = list(drawing.series_along(summary, key))
    lines = len(series) <= len(COLOURS)
    figure = _grid(summary, columns, drawing.draw_late_means, 2.8, sharey=not lines)
    _key(figure, series if lines else [], summary)
    return figure


def _late_caption(summary: Summary) -> str:
    key = drawing.swept_axis(summary)
    coloured = key is not None and len(drawing.series_along(summary, key)) > len(COLOURS)
    return (
        f"Means over the last fifth, {'in every condition' if coloured else 'with 95% intervals'}."
    )


def _columns(summary: Summary, part: str) -> list[str]:
    found = {name for condition in summary.conditions for name in getattr(condition, part)}
    return [name for name in summary.columns if name in found][:_MOST_PANELS]


def _grid(
    summary: Summary,
    columns: Sequence[str],
    draw: Callable[[Axes, Summary, str], None],
    height: float,
    sharey: bool = False,
) -> Figure:
    across = min(len(columns), 2 if len(columns) <= 8 else 3)
    figure, grid = panels(len(columns), across, 9.5 + 1.5 * (across > 2), height, sharey=sharey)
    for panel, column in zip(grid, columns, strict=False):
        draw(panel, summary, column)
    for panel in grid[len(columns) :]:
        panel.remove()
    return figure


def _key(figure: Figure, names: Sequence[str], summary: Summary | None) -> None:
    """With `summary`, the key explains its predictions too."""
    if lines := drawing.key_of(names, summary.conditions if summary and names else []):
        figure.legend(handles=lines, loc="outside lower center", ncols=2, fontsize=9)
        rows = -(-len(lines) // 2) * max(str(line.get_label()).count("\n") + 1 for line in lines)
        figure.set_figheight(figure.get_figheight() + 0.2 * rows)
