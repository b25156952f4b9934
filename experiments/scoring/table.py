"""Scores as text."""

import math
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from handaxe.experiments.scoring.storage import Scorecard

_MEANINGS = {
    "artifact": "Artifact: effective sensitivity ÷ the environment's; 1 is the blind barrier.",
    "foraging": "Foraging: 0 is the random policy's intake, and 1 the scripted one's.",
}


def number(value: float) -> str:
    return f"{value:.{3 if abs(value) < 2 else 2 if abs(value) < 100 else 0}f}"


def verdict(row: Any) -> str:
    """What the whole interval supports."""
    if row.task.startswith("artifact"):
        if row.low > 1:
            return f"{row.score:.3g}× the barrier ±{math.sqrt(row.high / row.low) - 1:.1%}"
        return "short of the barrier" if row.high < 1 else "at the barrier"
    if row.low <= 0 <= row.high:
        return "as random" if row.high < 1 else "unclear"
    if row.low <= 1 <= row.high:
        return "as scripted"
    return "below random" if row.high < 0 else "above scripted" if row.low > 1 else "above random"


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
            interval = f"{number(row.low)} to {number(row.high)}"
            table.add_row(task, number(row.score), interval, budget, verdict(row))
    return table
