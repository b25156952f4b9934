"""Scores as text."""

import math
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from handaxe.experiments.scoring.storage import Scorecard

_NEAR = 0.15  # an interval that holds a mark but reaches further from it than this shows nothing
_MEANINGS = {
    "artifact": "Artifact: 1 is the exact barrier for blind learners.",
    "foraging": "Foraging: 0 is a random policy, and 1 the best script.",
}


def number(value: float) -> str:
    return f"{value:z.{3 if abs(value) < 2 else 2 if abs(value) < 100 else 0}f}"


def interval(row: Any) -> str:
    return f"{number(row.low)} to {number(row.high)}"


def verdict(row: Any) -> str:
    """What the whole interval supports."""
    artifact = row.task.startswith("artifact")
    marks = {1: "at the barrier"} if artifact else {0: "as random", 1: "as scripted"}
    for mark, name in marks.items():
        if row.low <= mark <= row.high:
            return name if max(mark - row.low, row.high - mark) <= _NEAR else "unclear"
    if not artifact:
        return (
            "below random" if row.high < 0 else "above scripted" if row.low > 1 else "above random"
        )
    if row.high < 1:
        return "short of the barrier"
    return f"{row.score:.3g}× the barrier ±{math.sqrt(row.high / row.low) - 1:.1%}"


def as_table(card: Scorecard) -> Table:
    worlds = {task["world"] for task in card.settings["tasks"].values()}
    notes = [meaning for world, meaning in _MEANINGS.items() if world in worlds]
    if privilege := card.settings["privilege"]:
        notes.append(f"Privileged: this agent {privilege}.")
    table = Table(
        Column("task", no_wrap=True),
        *(Column(name, justify="right", no_wrap=True) for name in ("score", "95% interval")),
        Column("budget", no_wrap=True),
        Column("", overflow="fold"),
        title=Text(f"{card.agent}, seed {card.settings['seed']}"),
        caption=Text("\n".join([*notes, "Budget: episodes × steps."])),
        title_justify="left",
        caption_justify="left",
        box=None,
        pad_edge=False,
    )
    rows: Any = card.scores.itertuples()
    for row in rows:
        task, budget = f"{row.task} v{row.version}", f"{row.episodes:,}×{row.steps:,}"
        if row.error:
            table.add_row(task, "", "", budget, "failed")
        else:
            table.add_row(task, number(row.score), interval(row), budget, verdict(row))
    return table
