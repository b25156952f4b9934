"""`handaxe run`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from handaxe.experiments.cli._studies import Address, AllowNewCode, exiting_if_unfinished


def run(
    study: Annotated[Path, Argument(help="A study file, in TOML.")],
    out: Annotated[Path | None, Option(help="The folder for the results.")] = None,
    workers: Annotated[
        int | None,
        Option(help="1, the default, runs in this process; more start that many processes."),
    ] = None,
    address: Address = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the study, and print its size.")
    ] = False,
    allow_new_code: AllowNewCode = False,
) -> None:
    """Run a study. The same command resumes it, or adds replicates, sweep values or steps."""
    from handaxe.experiments.studies.running import preview, run_study, study_for

    if dry_run:
        print(preview(study_for(study, out), out))
        return
    if out is None:
        raise ValueError("--out must name a folder for the results")
    with exiting_if_unfinished():
        outcome = run_study(
            study, out, workers=workers, address=address, allow_new_code=allow_new_code
        )
    print(f"{outcome.runs:,} runs are in {out} ({outcome.runs - outcome.reused:,} new).")
