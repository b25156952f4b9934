"""The report of a scorecard."""

from pathlib import Path
from typing import Any

from handaxe.experiments.reporting.page import Page, Picture, Section, Table, settings_table
from handaxe.experiments.scoring.figure import draw_scores
from handaxe.experiments.scoring.scorecard import read_scorecard
from handaxe.experiments.scoring.wording import SCALES, interval, number, verdict
from handaxe.experiments.storage.keys import flatten

_COLUMNS = ("task", "version", "score", "95% interval", "verdict", "ceiling", "episodes", "steps")


def scorecard_page(folder: Path) -> Page:
    card = read_scorecard(folder)
    rows = list(card.scores.itertuples())
    warnings = [f"A task has no score: {error}" for error in card.errors]
    if card.scores["privileged"].any():
        warnings.append(
            "This agent is privileged: it knew more than the tasks show, or was trained beforehand."
        )
    caption = "Scores, with 95% intervals from independent episodes."
    scores = Section(
        title="Scores",
        pictures=[Picture.of(draw_scores(card.scores), "scores", caption)] if rows else [],
        tables=[Table("", _COLUMNS, [_row(row) for row in rows])],
        listings=[
            (f"Traceback of {failure['task']}", failure["traceback"])
            for failure in card.failures
            if failure["traceback"]
        ],
    )
    settings = {key: value for key, value in card.settings.items() if key != "tasks"}
    tables = [settings_table("", flatten(settings))]
    tables += [
        settings_table(f"The task {name}", flatten(task), folded=True)
        for name, task in card.settings["tasks"].items()
    ]
    return Page(
        title=f"Scorecard of {card.agent}",
        text=[
            " ".join(SCALES[scale].meaning for scale in card.scores["scale"].unique()),
            "A score holds for its budget of steps, and no agent can expect more than the ceiling.",
        ],
        warnings=warnings,
        sections=[
            scores,
            Section(title="Settings", tables=tables),
            Section(title="Provenance", tables=[settings_table("", flatten(card.provenance))]),
        ],
    )


def _row(row: Any) -> list[str]:
    measured = ["–", "–", "failed"]
    if not row.error:
        measured = [number(row.score), interval(row), verdict(row)]
    ceiling = number(row.ceiling)
    return [row.task, row.version, *measured, ceiling, f"{row.episodes:,}", f"{row.steps:,}"]
