"""`handaxe report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    folder: Annotated[Path, Argument(help="A study, a scorecard or reproductions.")],
    out: Annotated[
        Path | None, Option(help="The page to write; by default report.html in the folder.")
    ] = None,
) -> None:
    """Write one self-contained HTML page about a folder of results, finished or not."""
    from handaxe.experiments.reporting import writing

    print(f"The report is in {writing.report(folder, out)}")
