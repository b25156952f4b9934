"""Write the report of a folder, whatever kind of results it holds."""

import os
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from handaxe.envs.core.checks import choice, user_path
from handaxe.envs.core.files import write_atomically
from handaxe.experiments.analysis.figures import FORMATS, save_figure
from handaxe.experiments.analysis.plots import styled
from handaxe.experiments.analysis.predictions import GivenTheory
from handaxe.experiments.reporting.page import REPORT, SIGNATURE, Page, render
from handaxe.experiments.reporting.study_page import study_page
from handaxe.experiments.reproduction.records import recorded_folders


def report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    formats: str | Iterable[str] = (),
    theory: GivenTheory = None,
    measures: str | Iterable[str] = (),
) -> Path:
    """Write one self-contained HTML page for a study, a scorecard or reproductions.

    Args:
        out: The page, by default report.html in the folder. It replaces only an earlier report.
        formats: Of "svg", "pdf" and "png". The figures are also written in these, each with its
            numbers, to a folder beside the page: report-figures for report.html.
        theory: What to lay over a study: True, False, a function or its "module:name", as for a
            run's `plot`. By default ours is drawn where it applies, if that is quick.
        measures: The columns of a study to draw. By default those that differ most, yours first.

    Returns:
        The path of the page.
    """
    source = user_path(folder)
    if not source.is_dir():
        raise NotADirectoryError(f"{source} is not a folder")
    target = source / REPORT if out is None else user_path(out)
    check_replaceable(target)
    named = [formats] if isinstance(formats, str) else formats
    suffixes = {choice("format", name, FORMATS) for name in named}
    with styled():
        page = _page(source, theory, [measures] if isinstance(measures, str) else list(measures))
        pictures = [picture for section in page.sections for picture in section.pictures]
        if suffixes and not all(picture.figure for picture in pictures):
            raise ValueError(
                "the figures of reproductions are written by handaxe reproduce --format"
            )
        for suffix, picture in product(suffixes, pictures):
            assert picture.figure
            save_figure(picture.figure, figures_folder(target) / f"{picture.name}.{suffix}")
    write_atomically(target, render(page).encode(errors="backslashreplace"))
    return target


def figures_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-figures")


def check_replaceable(target: Path) -> None:
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; name a file, such as {target / REPORT}")
    if target.exists():
        with target.open("rb") as file:
            start = file.read(1000)
        if start and SIGNATURE.encode() not in start:
            raise FileExistsError(f"{target} exists and is no handaxe report, so it is left alone")


def _page(folder: Path, theory: GivenTheory, measures: list[str]) -> Page:
    pages = []
    if (folder / "manifest.json").exists():
        pages.append(study_page(folder, theory, measures))
    elif theory is not None or measures:
        raise ValueError(f"theory and measures are for a study, and {folder} holds none")
    if (folder / "scorecard.json").exists():
        # Imported here, as scoring loads every agent.
        from handaxe.experiments.reporting.scorecard_page import scorecard_page

        pages.append(scorecard_page(folder))
    if folders := recorded_folders(folder):
        from handaxe.experiments.reporting.reproduction_page import reproduction_page

        pages.append(reproduction_page(folders))
    if not pages:
        raise FileNotFoundError(
            f"{folder} holds no study, scorecard or reproduction; give the folder that was "
            "--out of handaxe run, score or reproduce"
        )
    return Page(
        title="; ".join(page.title for page in pages),
        text=[paragraph for page in pages for paragraph in page.text],
        warnings=[warning for page in pages for warning in page.warnings],
        sections=[section for page in pages for section in page.sections],
    )
