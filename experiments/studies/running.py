"""Run a study, or what is left of it."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from handaxe.envs.core.checks import flag, user_path
from handaxe.envs.core.files import Content
from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.kinds import Condition, built_in
from handaxe.experiments.storage import code
from handaxe.experiments.storage.keys import describe
from handaxe.experiments.storage.opened import OpenedFiles, file_digest
from handaxe.experiments.storage.provenance import packages
from handaxe.experiments.studies.jobs import Cluster, Fault
from handaxe.experiments.studies.migrations import set_aside_version_1
from handaxe.experiments.studies.run_jobs import RunJob, Sitting, job_for
from handaxe.experiments.studies.spec import Study
from handaxe.experiments.studies.store import Store, locked

if TYPE_CHECKING:
    from handaxe.experiments.studies.results import Results

_LISTED = 20  # conditions, in a preview


class Failure(NamedTuple):
    run: str
    label: str  # its swept values and replicate
    message: str


class Outcome(NamedTuple):
    folder: Path
    runs: int  # in the whole study
    reused: int  # found finished in the folder
    failures: list[Failure]

    @property
    def results(self) -> "Results":
        """What was stored, ready to be summarised or drawn."""
        from handaxe.experiments.studies.results import Results

        return Results(self.folder)


class RunsFailed(RuntimeError):
    """Raised after all other runs have ended and been stored."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        folder, runs, _, failures = self.outcome
        return (
            f"{len(failures):,} of {runs:,} runs failed, the first ({failures[0].label}) with "
            f"{failures[0].message}. The tracebacks are in {folder / 'failures'}"
        )


def study_for(spec: Mapping[str, Any] | str | PathLike[str], out: Path | None) -> Study:
    begun = out is not None and (user_path(out) / "manifest.json").exists()
    if isinstance(spec, str | PathLike):
        return Study.read(spec, begun=begun)
    return Study(spec, begun=begun)


def run_study(
    study: Study | Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    address: str | None = None,
    cluster: Cluster | None = None,
    progress: bool = True,
    allow_new_code: bool = False,
) -> Outcome:
    """Do the runs that the folder `out` lacks. `load(out)` reads the results.

    Args:
        study: A `Study`, a dict to make one from, or the path of a study file.
        out: Made if need be. It may hold this study, or one that this extends.
        workers: With `address`, as for `Cluster`. By default the runs are done in this process.
        cluster: A `Cluster` to share with other studies, in place of `workers` and `address`.
        progress: Show progress and the time left in a terminal or a notebook.
        allow_new_code: Go on although handaxe, NumPy, numba, or your code or files have changed.

    Raises:
        RunsFailed: Some runs raised an error. The others are stored.
    """
    if cluster and (workers is not None or address is not None):
        raise ValueError("give either cluster, or workers and address")
    if not isinstance(cluster, Cluster | None):
        raise ValueError(f"cluster must be a Cluster, got {cluster!r}")
    folder, allow_new_code = user_path(out), flag("allow_new_code", allow_new_code)
    with nullcontext(cluster) if cluster else Cluster(workers, address) as engine:
        engine.warm_up()
        if not isinstance(study, Study):
            study = study_for(study, folder)
        engine.check(study)
        with progress_bar("study", 1, flag("progress", progress)) as bar, locked(folder):
            sitting = Sitting(study, Store(folder, study), bar)
            waiting = _waiting(sitting, allow_new_code)
            reused = study.runs - len(waiting)
            failures = _run(waiting, sitting, engine) if waiting else []
    outcome = Outcome(folder, study.runs, reused, failures)
    if failures:
        raise RunsFailed(outcome)
    return outcome


def preview(study: Study, out: str | PathLike[str] | None = None) -> str:
    """The size of a study. This writes nothing, but refuses a study that `out` would refuse."""
    conditions, unit = study.conditions, f"{study.kind.unit} at most"
    lines = [
        f"{study.runs:,} runs of {study.experiment}: "
        f"{len(conditions):,} conditions x {study.replicates:,} replicates"
    ]
    for name, condition in list(conditions.items())[:_LISTED]:
        label = describe(study.varied[name]) or "each run"
        lines.append(f"  {label}: {condition.work:,} {unit}, {condition.rows:,} rows")
    if len(conditions) > _LISTED:
        lines.append(f"  and {len(conditions) - _LISTED:,} more")
    work = study.replicates * sum(condition.work for condition in conditions.values())
    rows = study.replicates * sum(condition.rows for condition in conditions.values())
    lines.append(f"In all: {work:,} {unit}, {rows:,} rows of history")
    if out is not None and (store := Store(user_path(out), study)).earlier:
        lines.append(f"{out} holds {sum(1 for _ in store.finished(lines.append)):,} of these runs")
    return "\n".join(lines)


def _waiting(sitting: Sitting, allow_new_code: bool) -> deque[RunJob]:
    """The runs that the folder lacks. From here on, the folder is this study's."""
    store, jobs = sitting.store, list(_jobs(sitting))
    receipts = store.intact_receipts()
    versions = {record["version"] for record in (store.earlier, *receipts.values()) if record}
    if 1 in versions and len(receipts) < len(jobs):
        set_aside_version_1(store.path, store.kind)
        receipts = {}
    waiting = deque(job for job in jobs if job.run not in receipts)
    changes: dict[str, str] = {}
    for job in jobs:
        if record := receipts.get(job.run) or job.checkpoint_header():
            changes |= _changes(record, job, sitting.digests)
    # With nothing left to do, an upgrade mixes nothing. But whoever has edited a learner expects
    # new results, and must not take the old ones for them.
    if not waiting and changes.keys() & packages():
        changes = {
            key: text for key, text in changes.items() if key.startswith(("module ", "file "))
        }
    if changes and not allow_new_code:
        plainest = min(changes, key=lambda key: key.startswith("code "))
        raise ValueError(
            f"{store.path} holds work done with {changes[plainest]}. Use another folder, or "
            "--allow-new-code (allow_new_code=True) if that cannot have changed the results"
        )
    store.begin(set(receipts))
    sitting.bar.total, sitting.bar.counted = sum(job.condition.work for job in jobs), False
    sitting.bar.skip(sum(job.condition.work for job in jobs if job.run in receipts))
    return waiting


def _jobs(sitting: Sitting) -> Iterator[RunJob]:
    """Replicate by replicate, so that a partial study covers its conditions evenly."""
    study, software = sitting.study, {}
    found: dict[object, dict[str, str]] = {}
    for name, condition in study.conditions.items():
        inputs = _inputs(study, condition)
        if (needs := (*inputs, *condition.libraries)) not in found:
            found[needs] = code.software(inputs, condition.libraries)
            for file in code.file_names(inputs):
                sitting.digests[file] = found[needs][f"file {file}"]
        software[name] = found[needs]
    for replicate in range(study.replicates):
        for planned in sitting.store.manifest["conditions"]:
            yield job_for(sitting, planned, replicate, software[planned["id"]])


def _inputs(study: Study, condition: Condition) -> list[str | Path]:
    """The `module:name`s and files that a condition's settings give."""
    names = code.code_names([study.experiment, condition.settings])
    files = code.file_names([condition.settings, condition.files])
    if names:
        # Only the user's code knows what its own settings mean, and it may open a file in C,
        # unseen. So any text in them is watched as if it were a path.
        ours = study.kind.keys() if study.experiment in built_in() else []
        theirs = [value for key, value in condition.settings.items() if key not in ours]
        files += code.file_names(theirs, any_text=True)
    return [*names, *map(Path, dict.fromkeys(files))]


def _changes(record: Content, job: RunJob, digests: OpenedFiles) -> Iterator[tuple[str, str]]:
    """What has changed since a receipt or checkpoint was written, with the words for it."""
    for key, then in record["software"].items():
        now = job.software.get(key)
        if key.startswith("file "):
            name = key.removeprefix("file ")
            with suppress(OSError):
                now = digests[name] = digests.get(name) or file_digest(name)
        if now not in (None, then):
            what = f"{key} with its imports" if key.startswith("module ") else key
            yield key, f"{what} ({then}), which has changed ({now})"


def _run(waiting: deque[RunJob], sitting: Sitting, cluster: Cluster) -> list[Failure]:
    software = {key: version for job in waiting for key, version in job.software.items()}
    memory = max(job.condition.memory for job in waiting)
    names, failures = code.named("code", software), []
    code.clear_caches(names)
    study, bar = sitting.study, sitting.bar
    finished = study.runs - len(waiting)
    bar.label = f"{finished:,} of {study.runs:,} runs"
    ended = cluster.run(waiting, software, memory)
    with code.same_code(names, sitting.digests), closing(ended):
        for job, outcome in ended:
            if isinstance(outcome, Fault):
                failures.append(Failure(job.run, job.label, outcome.message))
                job.give_up(outcome)
            else:
                finished += 1
                bar.label = f"{finished:,} of {study.runs:,} runs"
                job.store(outcome)
    return failures
