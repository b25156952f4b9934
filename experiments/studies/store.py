"""Writing to a study folder. Only the driver does, and only one driver at a time."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from handaxe.envs.core.files import UNFINISHED, Content, DamagedFile, write_atomically
from handaxe.envs.core.progress import notice
from handaxe.experiments.studies.folder import CHECKPOINT, Folder, RunFile
from handaxe.experiments.studies.manifest import (
    MANIFEST,
    Manifest,
    extended,
    manifest_for,
    successors,
)
from handaxe.experiments.studies.simulating import Encoded
from handaxe.experiments.studies.spec import Study

_SUBFOLDERS = ("runs", "checkpoints", "failures")
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class Checkpoint(NamedTuple):
    done: int  # steps, summed over the islands
    paths: list[Path]  # one for each island
    header: Content


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so none is ever stale."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file; the results need a folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock", fallback_to_soft=False)  # a marker file can go stale
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"{path} is in use by another running study") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        notice(f"the disk of {path} has no locks, so nothing keeps a second driver out of it")
    try:
        yield
    finally:
        lock.release()


class Store(Folder):
    """Making one refuses a study that does not belong in `path`, and writes nothing yet.

    No finished run is ever deleted. Runs of another length have other names, and the manifest on
    disk stays the earlier one until each run that it shows has its replacement.
    """

    def __init__(self, path: Path, study: Study) -> None:
        self._manifest_path = path / "manifest.json"
        self._following: dict[str, str] = {}  # the ids of the earlier conditions, and today's
        self._replacements: set[str] = set()  # the runs that the new manifest waits for
        self._checkpointed = {folder.name for folder in path.glob("checkpoints/*")}
        self.earlier: Manifest | None = None
        try:
            self.earlier = MANIFEST.read(self._manifest_path)
        except (FileNotFoundError, DamagedFile) as error:
            super().__init__(path, manifest_for(study))
            self._check_without_manifest(study, error)
        else:
            manifest, self._following = extended(self.earlier, study, path)
            super().__init__(path, manifest)

    def intact_receipts(self) -> dict[str, Content]:
        def redo(fault: object) -> None:
            notice(f"{fault}; that run is redone")

        receipts = {}
        for run in self.finished(redo):
            try:
                for name in run.receipt["files"]:
                    self.content(name, run)
                receipts[run.receipt["run"]] = run.receipt
            except DamagedFile as error:
                redo(error)
        return receipts

    def begin(self, stored: set[str]) -> None:
        """Tidy up after a killed driver, and write the manifest. `stored` names the intact runs."""
        for folder in (".", *_SUBFOLDERS, "checkpoints/*"):
            for draft in self.path.glob(f"{folder}/{UNFINISHED}"):
                draft.unlink()
        for name in stored:
            self.drop_checkpoints(name)
        for failure in self.path.glob("failures/*.txt"):
            failure.unlink()  # its run is about to be tried again, or is no longer in the study
        earlier = self.earlier
        if earlier and _outline(earlier) != _outline(self.manifest):
            self._replacements = self._successors_of_finished(earlier) - stored
        elif earlier and len(stored) == self.runs:
            return
        if earlier and self._replacements:
            length = self.manifest["conditions"][0]["seed_length"]
            pending = {"next_length": length, "environments": self.manifest["environments"]}
            MANIFEST.write(self._manifest_path, earlier | pending)
        else:
            MANIFEST.write(self._manifest_path, self.manifest)

    def write_run(self, header: Content, result: Encoded) -> None:
        name, receipt = header["run"], header | {"summary": result.summary}
        content = RunFile.packed(receipt, result.files, self.kind.suffixes)
        write_atomically(self.path / f"runs/{name}.zip", content)
        self.drop_checkpoints(name)
        if self._replacements == {name}:
            MANIFEST.write(self._manifest_path, self.manifest)
        self._replacements.discard(name)

    def write_failure(self, run: str, text: str) -> None:
        write_atomically(self.path / f"failures/{run}.txt", text.encode(errors="backslashreplace"))

    def write_checkpoint(self, run: str, done: int, island: int, content: bytes) -> None:
        self._checkpointed.add(run)
        write_atomically(self.path / f"checkpoints/{run}/{done}-{island}.npz", content)

    def find_checkpoint(self, header: Content, islands: int) -> Checkpoint | None:
        """The latest of the run with this header that is whole for every island."""
        if header["run"] not in self._checkpointed:
            return None
        folder = self.path / "checkpoints" / header["run"]
        marks = {int(path.name.partition("-")[0]) for path in folder.glob("[0-9]*-0.npz")}
        for done in sorted(marks, reverse=True):
            paths = [folder / f"{done}-{island}.npz" for island in range(islands)]
            if not all(path.exists() for path in paths):
                continue
            try:
                headers = [CHECKPOINT.read_arrays(path)[0] for path in paths]
                for island, (path, found) in enumerate(zip(paths, headers, strict=True)):
                    same_run = all(found[key] == header[key] for key in ("run", "seed", "keep"))
                    if not same_run or found["island"] != island:
                        raise DamagedFile(f"{path} belongs to another run")
            except DamagedFile as error:
                notice(f"{error}; its work is redone")
                continue
            if all(found["length"] == header["length"] for found in headers):
                return Checkpoint(done, paths, headers[0])
        return None

    def drop_checkpoints(self, run: str, but: int | None = None) -> None:
        """All of a run's, or all but those taken after `but` steps."""
        if run not in self._checkpointed:
            return
        folder = self.path / "checkpoints" / run
        if but is None:
            shutil.rmtree(folder, ignore_errors=True)
        for path in folder.glob("*.npz"):
            if not path.name.startswith(f"{but}-"):
                path.unlink()

    def _successors_of_finished(self, earlier: Manifest) -> set[str]:
        """The runs of this study that take the place of those which the earlier one shows."""
        shown, names, left_out = _lengths(earlier), set(), 0
        planned = _lengths(self.manifest)
        for run in Folder(self.path, earlier).finished(damaged=lambda fault: None):
            name = earlier["conditions"][run.condition]["id"]
            successor = self._following.get(name)
            if successor is None or run.replicate >= self.manifest["replicates"]:
                left_out += 1
            elif (name, shown[name]) != (successor, planned[successor]):
                names.add(f"{successor}-{run.replicate}")
        if left_out:
            notice(f"{left_out:,} finished runs are not in this study; they stay in {self.path}")
        return names

    def _check_without_manifest(self, study: Study, error: Exception) -> None:
        """A new manifest is safe if all that is stored here is of this study, or a shorter form."""
        files = [file for name in _SUBFOLDERS for file in self.path.glob(f"{name}/[!.]*")]
        known = {f"{name}-{n}" for name in study.conditions for n in range(study.replicates)}
        receipts = []
        for file in self.path.glob("runs/[!.]*"):
            with suppress(DamagedFile):
                receipts += [stored.receipt for stored in self.run_files(file.stem, {})]
        following = successors({each["run"][:12]: each["length"] for each in receipts}, study)
        for receipt in receipts:
            name, replicate = receipt["run"].split("-")
            known.discard(receipt["run"])
            if name in following and int(replicate) < study.replicates:
                seed = study.seed_of(following[name], int(replicate), receipt["length"])
                length = study.conditions[following[name]].settings[self.kind.length]
                same = (receipt["seed"], receipt["keep"]) == (seed, study.keep)
                if same and (receipt["length"] or 0) <= length:
                    known.add(receipt["run"])
        damaged = isinstance(error, DamagedFile)
        cause = str(error) if damaged else f"{self._manifest_path} is missing"
        if any(file.stem not in known for file in files) or (damaged and not files):
            raise ValueError(
                f"{cause}, and {self.path} holds files that are not this study's; "
                "use another folder"
            )
        if files:
            notice(f"{cause}; it is written anew")


def _lengths(manifest: Manifest) -> dict[str, int]:
    key = manifest["kind"]["length"]
    return {condition["id"]: condition["settings"][key] for condition in manifest["conditions"]}


def _outline(manifest: Manifest) -> object:
    """What says which runs a manifest shows, and in what order."""
    lengths = list(_lengths(manifest).items())
    return lengths, manifest["swept"], manifest["replicates"], manifest["next_length"]
