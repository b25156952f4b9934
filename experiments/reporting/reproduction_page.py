"""The report of one reproduction, or of a folder of them."""

from pathlib import Path

from handaxe.experiments.reporting.page import Page, Picture, Section, settings_table
from handaxe.experiments.reporting.study_page import provenance_of, settings_tables
from handaxe.experiments.reproduction.catalogue import in_order
from handaxe.experiments.reproduction.claims import RULE
from handaxe.experiments.reproduction.records import ReproductionRecord, figure_path, read_record
from handaxe.experiments.reproduction.verdicts import Verdicts
from handaxe.experiments.storage.keys import flatten
from handaxe.experiments.studies import read_manifest


def reproduction_page(folders: list[Path]) -> Page:
    stored = [read_record(folder) for folder in folders]
    records = in_order(stored)
    sizes = sorted({f"{record.size} size with seed {record.seed}" for record in records})
    unfinished = [record.name for record in records if not record.finished]
    warning = f"This report is partial. Not finished: {', '.join(unfinished)}."
    return Page(
        title="Reproductions" if len(records) > 1 else f"Reproduction {records[0].name}",
        text=[f"At the {' and the '.join(sizes)}.", *Verdicts.of(records).tally(), RULE],
        warnings=[warning] * bool(unfinished),
        sections=[_section(folders[stored.index(record)], record) for record in records],
    )


def _section(folder: Path, record: ReproductionRecord) -> Section:
    command = f"handaxe reproduce {record.name}{' --full' * (record.size == 'full')}"
    provenance = {"command": f"{command} --seed {record.seed}", **flatten(record.provenance)}
    tables, warnings = [], []
    for study in record.studies:
        if (folder / study / "manifest.json").exists():
            manifest = read_manifest(folder / study)
            tables += settings_tables(manifest, f"Study “{study}”: ")
            provenance |= {
                f"study “{study}”, {key}": value
                for key, value in provenance_of(manifest).items()
                if provenance.get(key) != value
            }
    if not record.finished:
        done = sum(len(list((folder / study).glob("runs/[!.]*"))) for study in record.studies)
        warnings.append(
            f"Unfinished, with {done:,} of {sum(record.studies.values()):,} runs, so there are no "
            "verdicts yet. The command that began it resumes it."
        )
    return Section(
        title=record.heading,
        anchor=record.name,
        text=[record.method],
        warnings=warnings,
        pictures=[
            Picture(figure_path(folder, index).read_bytes(), caption)
            for index, caption in enumerate(record.captions)
        ],
        claims=record.claims,
        notes=record.notes,
        tables=[*tables, settings_table("Provenance", provenance, folded=True)],
    )
