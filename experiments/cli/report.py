"""`handaxe report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    folder: Annotated[Path, Argument(help="A study, a scorecard or reproductions.")],
    out: Annotated[
        Path | None, Option(help="The page to write; by default report.html in the folder.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Also write each figure as svg or pdf, with its numbers."),
    ] = None,
    theory: Annotated[
        bool | None,
        Option(help="Lay predictions over a study.", show_default="if that is quick"),
    ] = None,
    theory_from: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="Lay your own function's predictions over a study."),
    ] = None,
    measures: Annotated[
        list[str] | None,
        Option("--measure", help="A column to draw.", show_default="those that differ most"),
    ] = None,
) -> None:
    """Write one self-contained HTML page about a folder of results, finished or not."""
    from handaxe.experiments.reporting import writing

    if theory_from and theory is False:
        raise ValueError("--theory-from and --no-theory contradict each other")
    page = writing.report(
        folder, out, formats=formats or (), theory=theory_from or theory, measures=measures or ()
    )
    figures = f", and its figures in {writing.figures_folder(page)}" if formats else ""
    print(f"The report is in {page}{figures}")
