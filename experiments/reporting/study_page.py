"""The report of a study, finished or not."""

import math
from pathlib import Path
from typing import Any

from handaxe.experiments.analysis.intervals import margin_text
from handaxe.experiments.analysis.predictions import GivenTheory, Overlay
from handaxe.experiments.reporting.page import Page, Section, Table, settings_table
from handaxe.experiments.reporting.study_figures import pictures
from handaxe.experiments.storage.keys import flatten
from handaxe.experiments.studies.drawing import MOST_LINES
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.manifest import Manifest
from handaxe.experiments.studies.summaries import (
    ConditionSummary,
    Prediction,
    Summary,
    add_predictions,
    shown,
    summarise,
)

_MOST_LISTED = 10  # failures, or damaged files
_PATIENCE_FOR_MANY = 3  # seconds; with very many conditions, predictions can hardly be seen


def study_page(folder: Path, theory: GivenTheory = None) -> Page:
    stored = Folder.open(folder)
    manifest, summary = stored.manifest, summarise(stored)
    conditions, damaged = summary.conditions, summary.damaged
    runs = manifest["replicates"] * len(conditions)
    finished = sum(condition.finished for condition in conditions)
    failures = sorted(folder.glob("failures/*.txt"))
    warnings = []
    if finished < runs:
        warnings.append(
            f"This study is partial: {finished:,} of {runs:,} runs are in this report"
            + f", and {len(failures):,} failed" * bool(failures)
            + ". Running the study again does the rest."
        )
    warnings += damaged[:_MOST_LISTED]

    sections = [_results(manifest, summary, theory)] if finished else []
    if failures:
        listings = [
            (f"Run {path.stem}", path.read_text("utf-8", "replace"))
            for path in failures[:_MOST_LISTED]
        ]
        text = f"{len(listings)} of the {len(failures):,} tracebacks in the folder “failures”."
        sections.append(Section(title="Failed runs", text=[text], listings=listings))
    sections += [
        Section(title="Settings", tables=settings_tables(manifest)),
        Section(title="Provenance", tables=[settings_table("", provenance_of(manifest))]),
    ]
    return Page(
        title=f"Study {folder.resolve().name}",
        text=[
            f"The experiment is “{manifest['experiment']}”. Conditions: {len(conditions):,}. "
            f"Replicates of each: {manifest['replicates']:,}."
        ],
        warnings=warnings,
        sections=sections,
    )


def settings_tables(manifest: Manifest, prefix: str = "", folded: bool = False) -> list[Table]:
    """The settings that the conditions share, and those in which they differ."""
    everyone = [condition["settings"] for condition in manifest["conditions"]]
    varied = _varied(manifest)
    shared = {key: manifest[key] for key in ("experiment", "seed", "replicates", "keep")}
    shared |= {key: value for key, value in everyone[0].items() if key not in varied}
    tables = [settings_table(f"{prefix}Settings of every run", shared, folded)]
    if varied:
        rows = [
            [number, *(shown(settings[key]) if key in settings else "–" for key in varied)]
            for number, settings in enumerate(everyone, 1)
        ]
        title = f"{prefix}Settings of each condition"
        tables.insert(0, Table(title, ["condition", *varied], rows, folded))
    return tables


def provenance_of(manifest: Manifest) -> dict[str, Any]:
    """A study that was resumed elsewhere has several environments."""
    found = {"created": manifest["created"]}
    for number, environment in enumerate(manifest["environments"]):
        prefix = f"later environment {number}: " if number else ""
        found |= {prefix + key: value for key, value in flatten(environment).items()}
    return found


def _varied(manifest: Manifest) -> list[str]:
    first, *others = (condition["settings"] for condition in manifest["conditions"])
    keys = dict.fromkeys(key for settings in (first, *others) for key in settings)
    return [key for key in keys if any(other.get(key) != first.get(key) for other in others)]


def _results(manifest: Manifest, summary: Summary, theory: GivenTheory) -> Section:
    conditions, sample = summary.conditions, summary.kind.sample or "run"
    text = [f"Intervals are 95% t intervals over independent {sample}s, so they need two or more."]
    if any(condition.extinct for condition in conditions):
        text.append(
            "A run that died out counts from then on as a population of 0. It has no traits, so "
            "their means are over the runs that still lived, and say so in the table."
        )
    text += _add_theory(summary, theory)
    warnings = []
    if any(condition.withheld for condition in conditions):
        warnings.append(
            "Some conditions have no late means. Their runs stored only records, which are too "
            "few, or too much in step with the seasons, to give a mean over time."
        )
    return Section(
        title="Results",
        text=text,
        warnings=warnings,
        pictures=list(pictures(summary)),
        tables=[_late_means(summary, manifest["replicates"])],
    )


def _add_theory(summary: Summary, theory: GivenTheory) -> list[str]:
    """Returns sentences on the conditions that are left without a prediction."""
    kind, overlay = summary.kind, Overlay(theory, summary.kind.predict)
    finished = [condition for condition in summary.conditions if condition.finished]
    seconds = sum(kind.prediction_seconds(condition.settings) for condition in finished)
    if theory is None and len(finished) > 2 * MOST_LINES and seconds > _PATIENCE_FOR_MANY:
        left_out = len(finished)
    else:
        left_out = add_predictions(summary, overlay, list(summary.columns))
    sentences = [f"Where no theory is drawn, {why}." for why in overlay.reasons[:_MOST_LISTED]]
    if left_out:
        sentences.append(
            f"Theory was not asked about {left_out:,} of the conditions, as that could take long. "
            "The option --theory asks about all."
        )
    return sentences


def _late_means(summary: Summary, replicates: int) -> Table:
    conditions = summary.conditions
    dying = any(condition.extinct for condition in conditions)
    covered = {name for c in conditions if c.prediction for name in c.prediction.late}
    # Only the first such column, which is the one that the experiment is about.
    predicted = [name for name in summary.columns if name in covered][:1]
    rows = []
    for number, condition in enumerate(conditions, 1):
        row = [f"{number}: {condition.label}", f"{condition.finished:,}/{replicates:,}"]
        if dying:
            row.append(f"{condition.extinct:,}")
        row += [_cell(condition, name) for name in summary.columns]
        row += [_predicted_cell(condition.prediction, name) for name in predicted]
        rows.append(row)
    columns = ["condition", "runs", *["died out"] * dying, *summary.columns]
    columns += [f"{name} in theory" for name in predicted]
    return Table("Means over the last fifth", columns, rows)


def _predicted_cell(prediction: Prediction | None, column: str) -> str:
    if prediction is None or math.isnan(value := prediction.late.get(column, math.nan)):
        return "–"
    return f"{value:.4g}" if prediction.reliable else f"{value:.4g} (outside its range)"


def _cell(condition: ConditionSummary, column: str) -> str:
    if column not in condition.late or not (band := condition.late[column]).samples:
        return "–"
    few = f" ({band.samples:,}\u00a0of\u00a0{condition.finished:,}\u00a0runs)"
    return margin_text(band.mean, band.margin) + few * bool(band.samples < condition.finished)
