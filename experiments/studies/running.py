"""Run a study, or what is left of it."""

from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from handaxe.experiments.studies.cluster import Cluster
from handaxe.experiments.studies.host import Fault, Host
from handaxe.experiments.studies.ledger import Failure, Ledger
from handaxe.experiments.studies.progress import Progress
from handaxe.experiments.studies.simulations import Tables
from handaxe.experiments.studies.spec import Study
from handaxe.experiments.studies.steering import Course
from handaxe.experiments.studies.store import Store


class Outcome(NamedTuple):
    folder: Path
    runs: int  # in the whole study
    reused: int  # found finished in the folder
    failures: list[Failure]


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


def run_study(
    study: Study | Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    address: str | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
    allow_new_code: bool = False,
) -> Outcome:
    """Do the runs that the folder `out` lacks. `load(out)` reads the results.

    Args:
        study: A `Study`, a dict to make one from, or the path of a study file.
        out: Made if need be. It may hold this study, or one with fewer replicates or sweep values.
        workers: With `address`, as for `Cluster`. By default the runs are done in this process.
        cluster: A `Cluster` to share with other studies, in place of `workers` and `address`.
        progress: Show progress and the time left on standard error.
        allow_new_code: Go on although handaxe, NumPy, numba or your own module has changed.

    Raises:
        RunsFailed: Some runs raised an error. The others are stored.
    """
    if cluster and (workers is not None or address is not None):
        raise ValueError("give either cluster, or workers and address")
    with nullcontext(cluster) if cluster else Cluster(workers, address) as engine:
        if not isinstance(study, Study):
            study = Study.read(study) if isinstance(study, str | PathLike) else Study(study)
        engine.check(study)
        with Progress(progress) as shown, (store := Store(Path(out), shown.notice)).locked():
            manifest = store.admit(study)
            ledger = Ledger(study, store, shown, allow_new_code)
            store.sweep_up()
            if manifest:
                store.write_manifest(manifest)
            if engine.in_process:
                _run_here(ledger)
            elif ledger.waiting:
                engine.run(ledger)
    outcome = Outcome(Path(out), study.runs, ledger.reused, ledger.failures)
    if outcome.failures:
        raise RunsFailed(outcome)
    return outcome


def _run_here(ledger: Ledger) -> None:
    while ledger.waiting:
        job = ledger.waiting.popleft()
        ending = _follow(ledger.course(job, hosts=1), Host())
        if isinstance(ending, Fault):
            ledger.fail(job, ending)
        else:
            ledger.finish(job, ending)


def _follow(course: Course, host: Host) -> Tables | Fault:
    calls = next(course)
    while not isinstance(answer := host.call(*calls[0]), Fault):
        try:
            calls = course.send([answer])
        except StopIteration as end:
            tables: Tables = end.value
            return tables
    return answer
