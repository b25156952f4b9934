"""The runs that a study still needs, and what becomes of them."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from handaxe.experiments.studies.host import Fault
from handaxe.experiments.studies.manifest import run_name
from handaxe.experiments.studies.progress import Progress
from handaxe.experiments.studies.simulations import Job, Tables
from handaxe.experiments.studies.sources import packages, software
from handaxe.experiments.studies.spec import Study, describe
from handaxe.experiments.studies.steering import Course, steer
from handaxe.experiments.studies.store import Store


class Failure(NamedTuple):
    run: str
    label: str  # its swept values and replicate
    message: str


class Ledger:
    def __init__(self, study: Study, store: Store, progress: Progress, new_code: bool) -> None:
        self.study, self.progress, self._store = study, progress, store
        self.waiting: deque[Job] = deque()
        self.failures: list[Failure] = []
        changes = {}
        for job in self._jobs():
            if receipt := store.intact_receipt(job):
                earlier = receipt["software"]
                store.drop_checkpoints(job.name)
            else:
                checkpoint = store.find_checkpoint(job)
                earlier = checkpoint.software if checkpoint else {}
                self.waiting.append(job)
            for name, version in job.software.items():
                if earlier.get(name, version) != version:
                    changes[name] = f"{name} ({earlier[name]}), which has changed ({version})"
        # With nothing left to do, a newer package mixes nothing. But whoever has edited a learner
        # expects new results, and must not take the old ones for them.
        barring = [text for name, text in changes.items() if self.waiting or name not in packages()]
        if barring and not new_code:
            raise ValueError(
                f"{store.path} holds work done with {barring[0]}. Use another folder, or "
                "--allow-new-code (allow_new_code=True) if that cannot have changed the results"
            )
        self.reused = study.runs - len(self.waiting)
        work = study.replicates * sum(own.actions for own in study.conditions.values())
        progress.plan(study.runs, self.reused, work, sum(map(self._work, self.waiting)))

    def course(self, job: Job, hosts: int) -> Course:
        def report(share: float) -> None:
            self.progress.advance(job.name, share * self._work(job))

        return steer(job, hosts, self._store, self.study.checkpoint_seconds, report)

    def checkpointed(self, job: Job) -> str | None:
        """Which checkpoint the run would go back to."""
        checkpoint = self._store.find_checkpoint(job)
        return checkpoint.paths[0].name if checkpoint else None

    def finish(self, job: Job, tables: Tables) -> None:
        self._store.write_run(job, tables)
        self.progress.end(job.name, self._work(job), finished=True)

    def fail(self, job: Job, fault: Fault) -> None:
        swept = {key: job.settings[key] for key in self.study.swept if key in job.settings}
        label = describe(swept | {"replicate": int(job.name.partition("-")[2])})
        self.failures.append(Failure(job.name, label, fault.message))
        self._store.write_failure(job, f"{label}, seed={job.seed}\n\n{fault.traceback}")
        self.progress.notice(f"run {job.name} ({label}) failed: {fault.message}")
        self.progress.end(job.name, self._work(job), finished=False)

    def _work(self, job: Job) -> int:
        return self.study.conditions[job.name.partition("-")[0]].actions

    def _jobs(self) -> Iterator[Job]:
        """Replicate by replicate, so that a partial study covers its conditions evenly."""
        study = self.study
        needs = {
            key: (c.settings.get("learner"), c.code, c.model) for key, c in study.conditions.items()
        }
        found = {need: software(*need) for need in set(needs.values())}
        for replicate in range(study.replicates):
            for key, condition in study.conditions.items():
                yield Job(
                    run_name(key, replicate),
                    study.experiment,
                    condition.settings,
                    study.seed_of(key, replicate),
                    condition.steps,
                    condition.islands,
                    study.keep,
                    found[needs[key]],
                )
