"""The report of a study, finished or not."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from handaxe.envs.core.checks import choice
from handaxe.envs.core.progress import notice
from handaxe.experiments.analysis.intervals import margin_text
from handaxe.experiments.analysis.predictions import GivenTheory, Overlay
from handaxe.experiments.kinds import Kind
from handaxe.experiments.reporting.page import Page, Section, Table, settings_table
from handaxe.experiments.reporting.study_figures import pictures, ranked
from handaxe.experiments.storage.keys import flatten
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.layouts import shown
from handaxe.experiments.studies.manifest import Manifest
from handaxe.experiments.studies.summaries import (
    ConditionSummary,
    Summary,
    add_predictions,
    summarise,
)

_MOST_LISTED = 10  # failures, or damaged files
_MOST_UNFOLDED = 30  # rows


def study_page(folder: Path, theory: GivenTheory, measures: Sequence[str]) -> Page:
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

    sections = [_results(manifest, summary, theory, measures)] if finished else []
    if failures:
        listings = [
            (f"Run {path.stem}", path.read_text("utf-8", "replace"))
            for path in failures[:_MOST_LISTED]
        ]
        text = f"{len(listings)} of the {len(failures):,} tracebacks in the folder “failures”."
        sections.append(Section(title="Failed runs", text=[text], listings=listings))
    provenance = settings_table("Versions and machine", provenance_of(manifest), folded=True)
    sections += [
        Section(title="Settings", tables=settings_tables(manifest)),
        Section(title="Provenance", tables=[provenance]),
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


def settings_tables(manifest: Manifest, prefix: str = "") -> list[Table]:
    """The settings that the conditions share, and those in which they differ."""
    everyone = [condition["settings"] for condition in manifest["conditions"]]
    varied = _varied(manifest)
    shared = {key: manifest[key] for key in ("experiment", "seed", "replicates", "keep")}
    shared |= {key: value for key, value in everyone[0].items() if key not in varied}
    tables = [settings_table(f"{prefix}Settings of every run", shared, folded=True)]
    if varied:
        rows = [
            [number, *(shown(settings[key]) if key in settings else "–" for key in varied)]
            for number, settings in enumerate(everyone, 1)
        ]
        title = f"{prefix}Settings of each condition"
        tables.insert(0, Table(title, ["condition", *varied], rows, folded=True))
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


def _results(
    manifest: Manifest, summary: Summary, theory: GivenTheory, measures: Sequence[str]
) -> Section:
    conditions, overlay = summary.conditions, Overlay(theory, summary.kind.predict)
    chosen = [choice("measure", name, summary.columns) for name in measures]
    notes, warnings = [], []
    if not add_predictions(summary, overlay, list(summary.columns)):
        notes.append("The theory would take a while, so it is left out. --theory draws it.")
        notice(notes[0])
    where = "Some conditions have" if any(each.prediction for each in conditions) else "There is"
    if overlay.asked or type(summary.kind).predict is not Kind.predict:
        # After a colon come the details of one condition.
        reasons = list(dict.fromkeys(why.partition(": ")[0] for why in overlay.reasons))
        notes += [f"{where} no theory to draw: {why}." for why in reasons[:_MOST_LISTED]]
    if extinct := sum(condition.extinct for condition in conditions):
        warnings.append(
            f"Runs that died out: {extinct:,}. From then on such a run counts as a population of "
            "0, and is left out of all other means. One that lived into the last fifth counts "
            "there in full, with its mean until it died."
        )
    if any(condition.withheld for condition in conditions):
        warnings.append(
            "Some conditions have no late means. Their runs stored only records, which are too "
            "few, or too much in step with the seasons, to give a mean over time."
        )
    return Section(
        title="Results",
        warnings=warnings,
        pictures=list(pictures(summary, chosen, maps=not overlay.asked)),
        notes=notes,
        tables=[_late_means(summary, manifest["replicates"])],
    )


def _late_means(summary: Summary, replicates: int) -> Table:
    conditions = summary.conditions
    table: dict[str, Sequence[object]] = {"condition": range(1, len(conditions) + 1)}
    keys = [(key.title, [key.labels[at] for at in key.levels]) for key in summary.design.keys]
    table["runs"] = [f"{each.finished:,}/{replicates:,}" for each in conditions]
    if any(each.extinct for each in conditions):
        table["died out"] = [f"{each.extinct:,}" for each in conditions]
    number, *columns = table.items()
    for name in ranked(summary):
        columns.append((name, [_cell(each, name) for each in conditions]))
        if not all(math.isnan(each.predicted(name)) for each in conditions):
            columns.append((f"{name} in theory", [_predicted(each, name) for each in conditions]))
    header, cells = zip(number, *keys, *columns, strict=True)
    title = f"Means over {summary.kind.window}"
    if any(band.samples > 1 for each in conditions for band in each.late.values()):
        title += ", ± half of their 95% t intervals"
    return Table(title, header, list(zip(*cells, strict=True)), len(conditions) > _MOST_UNFOLDED)


def _predicted(condition: ConditionSummary, column: str) -> str:
    if not condition.prediction or math.isnan(value := condition.predicted(column)):
        return "–"
    return f"{value:.4g}" + " (outside its range)" * (not condition.prediction.reliable)


def _cell(condition: ConditionSummary, column: str) -> str:
    if not (band := condition.late_of(column)).samples:
        return "–"
    few = f" ({band.samples:,}\u00a0of\u00a0{condition.finished:,}\u00a0runs)"
    return margin_text(band.mean, band.margin) + few * bool(band.samples < condition.finished)
