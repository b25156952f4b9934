"""Run reproductions, or what is left of them."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path

from handaxe.envs.core.files import DamagedFile
from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.analysis.figures import FORMATS, save_figure
from handaxe.experiments.analysis.plots import styled
from handaxe.experiments.reproduction import records
from handaxe.experiments.reproduction.plan import Lab, Reproduction, Size
from handaxe.experiments.reproduction.records import (
    LEFT_OUT,
    ReproductionRecord,
    read_record,
    write_record,
)
from handaxe.experiments.storage.provenance import environment, timestamp
from handaxe.experiments.studies import Cluster, Study, run_study
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.layouts import label_of


def run_reproductions(
    chosen: Iterable[Reproduction],
    folder: Path,
    size: Size,
    seed: int,
    cluster: Cluster,
    *,
    formats: Collection[str] = (),
    progress: bool = False,
    allow_new_code: bool = False,
) -> list[ReproductionRecord]:
    _check_folder(folder, size, seed)
    plans = []
    for reproduction in chosen:
        specs = reproduction.studies(size)
        studies = {name: Study(spec | {"seed": seed}) for name, spec in specs.items()}
        for study in studies.values():
            cluster.check(study)
        plans.append((reproduction, studies, _blank(reproduction, size, seed, studies)))
    # All are announced first, so that the report of an interrupted run shows what is missing.
    for _, _, record in plans:
        if not _is_readable(folder / record.name):
            write_record(folder / record.name, record)

    finished = []
    for number, (reproduction, studies, record) in enumerate(plans, 1):
        with progress_bar("", 1, progress) as bar:
            if bar.visible:
                print(f"[{number}/{len(plans)}] {record.name}: {record.title}", file=sys.stderr)
        subfolder = folder / record.name
        for name, study in studies.items():
            run_study(
                study,
                subfolder / name,
                cluster=cluster,
                progress=progress,
                allow_new_code=allow_new_code,
            )
        # A hidden bar keeps the simulations inside `analyse` from showing theirs.
        with styled(), nullcontext() if progress else progress_bar("", 1, shown=False):
            lab = Lab(subfolder, size, seed)
            reproduction.analyse(lab)
            finished.append(_store(lab, record, formats))
    return finished


def _store(lab: Lab, blank: ReproductionRecord, formats: Collection[str]) -> ReproductionRecord:
    for index, (figure, _) in enumerate(lab.figures):
        for kind in FORMATS:
            path = records.figure_path(lab.folder, index, kind)
            # The report shows the PNG, and a file from an earlier call must not go stale.
            if kind in ("png", *formats) or path.exists():
                save_figure(figure, path)
    claims = [claim if blank.paper else replace(claim, source="ours") for claim in lab.claims]
    if lost := [text for study in blank.studies for text in _extinctions(lab.folder / study)]:
        lab.note(f"{LEFT_OUT} because they died out: {'; '.join(lost)}.")
    captions = [caption for _, caption in lab.figures]
    record = replace(blank, captions=captions, claims=claims, notes=lab.notes)
    write_record(lab.folder, record)
    return record


def _extinctions(study: Path) -> Iterator[str]:
    """How many runs died out, for each condition in which any did."""
    stored = Folder.open(study)
    runs, manifest = stored.finished(), stored.manifest
    lost = [run.condition for run in runs if run.receipt["summary"].get("extinct_at") is not None]
    for condition, count in Counter(lost).items():
        varied = manifest["conditions"][condition]["varied"]
        where = f" at {label_of(varied)}" if varied else ""
        yield f"{count} of {manifest['replicates']} runs of “{study.name}”{where}"


def _blank(
    reproduction: Reproduction, size: Size, seed: int, studies: dict[str, Study]
) -> ReproductionRecord:
    return ReproductionRecord(
        **{field.name: getattr(reproduction, field.name) for field in fields(records.Description)},
        size=size.name,
        seed=seed,
        studies={name: study.runs for name, study in studies.items()},
        provenance={"created": timestamp(), **environment()},
    )


def _check_folder(folder: Path, size: Size, seed: int) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; the results need a folder")
    for kind, name in [("a study", "manifest.json"), ("a scorecard", "scorecard.json")]:
        if (folder / name).exists():
            raise ValueError(f"{folder} holds {kind}; use another folder")
    if (earlier := records.recorded_folders(folder)) == [folder]:
        raise ValueError(f"{folder} holds one reproduction; use the folder above it, or another")
    for record in map(read_record, filter(_is_readable, earlier)):
        if (record.size, record.seed) != (size.name, seed):
            raise ValueError(
                f"{folder} holds {record.size} reproductions with seed {record.seed}, and these "
                f"are {size.name} with seed {seed}; use another folder"
            )


def _is_readable(folder: Path) -> bool:
    """A damaged record is no loss: it is made from the studies, which check themselves."""
    try:
        read_record(folder)
    except (FileNotFoundError, DamagedFile):
        return False
    return True
