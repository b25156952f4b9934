"""The figures of a study's report: the answer first, and then how it came about."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.analysis.intervals import t_quantile
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.reporting.page import Picture
from handaxe.experiments.studies import drawing
from handaxe.experiments.studies.layouts import Layout
from handaxe.experiments.studies.summaries import MOST_CYCLES, ConditionSummary, Summary

_MOST_MEASURES, _MOST_PANELS = 6, 9  # in one figure, unless the measures were named
_MOST_CURVES = 200  # conditions; more would be a tangle
_CLEAR = 2  # standard errors by which conditions must spread, to count as differing


def ranked(summary: Summary) -> list[str]:
    """The user's and the parts' columns first, and within each group those that differ most.

    The experiment is about its first column, so that heads its group if it differs at all.
    """
    usual = list(summary.kind.labels)

    def rank(column: str) -> tuple[bool, bool, float]:
        contrast = _contrast(summary.conditions, column)
        added = column not in usual and not column.startswith("sd_")
        return not added, not (column in usual[:1] and contrast > _CLEAR), -contrast

    return sorted(summary.columns, key=rank)


def pictures(summary: Summary, measures: Sequence[str], maps: bool) -> Iterator[Picture]:
    conditions, columns = summary.conditions, measures or _telling(summary)
    spread = _spread_in_words(summary)
    late = [name for name in columns if any(name in each.late for each in conditions)]
    curves = [name for name in columns if any(name in each.curves for each in conditions)]

    def leading(names: list[str], layout: Layout) -> list[str]:
        room = min(max(_MOST_PANELS // len(layout.panels), 1), _MOST_MEASURES)
        return names if measures else names[:room]

    with progress_bar("Drawing figures", 3) as advance:
        if late and len(conditions) > 1:
            layout = summary.design.against_keys(maps=maps)
            figure = _figure(drawing.draw_late, layout, summary, leading(late, layout))
            means = f"Means over {summary.kind.window}"
            caption = {
                "lines": f"{means}.{spread}",
                "scatter": f"{means}, of all conditions in each panel.{spread}",
                "map": f"{means}. The table has their intervals.",
            }
            yield Picture.of(figure, "late-means", caption[layout.style])
        advance(1)
        if (summary.design.sampled or len(conditions) > _MOST_CURVES) and not measures:
            return
        layout = summary.design.over_time()
        if curves and any(condition.times.size > 1 for condition in conditions):
            figure = _figure(drawing.draw_curves, layout, summary, leading(curves, layout))
            cycles = (
                f" Seasons or other cycles that come over {MOST_CYCLES} times are averaged out."
            )
            caption_over_time = "Means over time." + cycles * any(c.blurred for c in conditions)
            yield Picture.of(figure, "curves", caption_over_time + spread)
        advance(1)
        if traits := list(dict.fromkeys(name for c in conditions for name in c.distributions)):
            figure = _figure(drawing.draw_shares, layout, summary, leading(traits, layout))
            yield Picture.of(figure, "distribution", "Shares in the last fifth." + spread)


def _telling(summary: Summary) -> list[str]:
    """The ranked columns, less the usual ones that do not differ, and any that repeat another."""
    conditions, usual, columns = summary.conditions, summary.kind.labels, ranked(summary)
    means = {name: np.array([each.late_of(name).mean for each in conditions]) for name in columns}
    shares = [name for name in summary.columns if name.startswith("share_")]
    # Of two alleles, the second says it all.
    mirrored = {one for one, other in pairwise(shares) if np.allclose(means[one] + means[other], 1)}
    # A population that stays at its cap only repeats that setting.
    shown = [np.array([each.settings.get("world.max_population", np.nan) for each in conditions])]
    # Without food, the usual columns only drift.
    if all(each.settings.get("world.food_sources") == 0 for each in conditions):
        columns = [name for name in columns if name not in usual] or columns
    telling = []
    for name in columns:
        if name in usual or name.startswith("sd_"):
            repeats = any(np.allclose(means[name], other, rtol=1e-3, atol=0) for other in shown)
            if len(conditions) > 1 and (repeats or _contrast(conditions, name) <= _CLEAR):
                continue
        if name not in mirrored:
            telling.append(name)
            shown.append(means[name])
    return telling or list(summary.columns)[:1]


def _spread_in_words(summary: Summary) -> str:
    sample = summary.kind.sample or "run"
    bands = [band for each in summary.conditions for band in each.late.values()]
    words = f" Faint marks are single {sample}s." * any(len(band.few) for band in bands)
    if any(band.samples > 1 and not len(band.few) for band in bands):
        words += f" Bars and bands are 95% t intervals over independent {sample}s."
    return words


def _figure(
    draw: Callable[[Sequence[Axes], Layout, Summary, str], None],
    layout: Layout,
    summary: Summary,
    columns: Sequence[str],
) -> Figure:
    figure = Figure(layout="constrained")
    rows = drawing.grid(figure, len(columns), len(layout.panels))
    figure.set_figwidth(max(figure.get_figwidth(), 9.5))  # so that text has one size on the page
    for axes, column in zip(rows, columns, strict=True):
        draw(axes, layout, summary, column)
    if handles := drawing.key_of(layout, summary, columns, late=draw is drawing.draw_late):
        letters = 8 + max(len(str(handle.get_label())) for handle in handles)
        lines = math.ceil(len(handles) / max(13 * figure.get_figwidth() // letters, 1))
        across = math.ceil(len(handles) / lines)
        figure.legend(handles=handles, loc="outside upper center", ncols=across)
    return figure


def _contrast(conditions: Sequence[ConditionSummary], column: str) -> float:
    """The spread of the conditions' late means, in standard errors of one."""
    measured = [each for each in conditions if each.late_of(column).samples]
    means = [each.late[column].mean for each in measured]
    if len(means) < 2 or np.allclose(means, means[0], atol=0):
        return 0.0
    noise = np.sqrt(np.mean([_error(each, column) ** 2 for each in measured]))
    return float(np.std(means, ddof=1) / noise) if noise else np.inf


def _error(condition: ConditionSummary, column: str) -> float:
    """A lone run has only its own late swings to go by."""
    if (late := condition.late[column]).samples > 1:
        return float(late.margin / t_quantile(late.samples - 1))
    curve = condition.curves[column].mean if column in condition.curves else np.zeros(0)
    ending = curve[late_start(curve.size) :]
    return float(np.nanstd(ending)) if np.isfinite(ending).any() else 0.0
