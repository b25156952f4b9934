"""The size of a study, before any of it is run."""

from pathlib import Path

from rich.filesize import decimal

from handaxe.envs.foraging.census import BYTES_PER_CENSUS
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.manifest import check_extends, manifest_for
from handaxe.experiments.studies.spec import Study, describe

_LISTED = 20  # conditions


def preview(study: Study, out: Path | None = None) -> str:
    """It writes nothing, but refuses a study that `out` would refuse."""
    conditions = list(study.conditions.values())
    evolving = study.experiment == "evolve"
    unit = "agent-steps at most" if evolving else "trials"
    lines = [
        f"{study.runs:,} runs of {study.experiment}: "
        f"{len(conditions):,} conditions x {study.replicates:,} replicates"
    ]
    for condition in conditions[:_LISTED]:
        swept = {key: condition.settings[key] for key in study.swept if key in condition.settings}
        label = describe(swept) or "each run"
        lines.append(f"  {label}: {condition.actions:,} {unit}, {condition.rows:,} rows")
    if len(conditions) > _LISTED:
        lines.append(f"  and {len(conditions) - _LISTED:,} more")
    actions = study.replicates * sum(condition.actions for condition in conditions)
    rows = study.replicates * sum(condition.rows for condition in conditions)
    size = decimal(rows * (BYTES_PER_CENSUS if evolving else 32))
    lines.append(f"In all: {actions:,} {unit}, {rows:,} rows of history, {size} uncompressed")
    if out is not None and (folder := Folder(out)).manifest_path.exists():
        check_extends(folder.manifest(), manifest_for(study), out)
        lines.append(f"{out} holds {len(list(out.glob('runs/*.json'))):,} of these runs")
    return "\n".join(lines)
