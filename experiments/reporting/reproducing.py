"""Run reproductions, and write their report."""

import os
from collections.abc import Iterable
from pathlib import Path

from handaxe.envs.core.checks import choice, flag, user_path, whole
from handaxe.experiments.analysis.figures import FORMATS
from handaxe.experiments.reporting.page import REPORT
from handaxe.experiments.reporting.writing import check_replaceable, report
from handaxe.experiments.reproduction.catalogue import named
from handaxe.experiments.reproduction.plan import FULL, QUICK
from handaxe.experiments.reproduction.records import LEFT_OUT
from handaxe.experiments.reproduction.running import run_reproductions
from handaxe.experiments.reproduction.verdicts import Verdicts
from handaxe.experiments.studies import Cluster, usable_cpus

_MOST_WORKERS = 16  # by default; each holds its own copy of the libraries


def reproduce(
    names: str | Iterable[str] = "all",
    out: str | os.PathLike[str] | None = None,
    *,
    full: bool = False,
    seed: int = 1,
    formats: str | Iterable[str] = (),
    workers: int | None = None,
    address: str | None = None,
    progress: bool = True,
    allow_new_code: bool = False,
) -> Verdicts:
    """Reproduce figures of the papers, and judge their claims. A second call resumes the first.

    Args:
        names: One name, several, or a group: "papers", "classics", "extensions" or "all".
        out: Gets a subfolder for each name, and report.html. By default it is
            reproductions/quick or reproductions/full.
        full: Use the papers' sizes.
        formats: "svg" or "pdf", or both, to write beside each PNG. Each has its numbers as CSV.
        workers: By default one for each core, up to 16.
        address: A Ray cluster to join, as for `run_study`.
        progress: Show progress in a terminal or a notebook.
        allow_new_code: Resume although handaxe, NumPy or numba has changed.

    Returns:
        A row for each claim, with `plot` and `tally`. `attrs` holds the path of the
        `report`, and `notes` on what was left out.
    """
    size = FULL if flag("full", full) else QUICK
    chosen = named(names)
    folder = Path("reproductions", size.name) if out is None else user_path(out)
    kinds = [formats] if isinstance(formats, str) else formats
    kinds = [choice("format", kind, FORMATS) for kind in kinds]
    check_replaceable(folder / REPORT)
    if workers is None and address is None:
        workers = min(usable_cpus(), _MOST_WORKERS)
    with Cluster(workers, address) as cluster:
        records = run_reproductions(
            chosen,
            folder,
            size,
            whole("seed", seed),
            cluster,
            formats=kinds,
            progress=flag("progress", progress),
            allow_new_code=flag("allow_new_code", allow_new_code),
        )
    verdicts = Verdicts.of(records)
    notes = [
        f"{record.name}: {note}"
        for record in records
        for note in record.notes
        if note.startswith(LEFT_OUT)
    ]
    verdicts.attrs = {"report": report(folder), "notes": notes}
    return verdicts
