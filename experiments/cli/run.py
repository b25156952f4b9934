"""`handaxe run`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def run(
    study: Annotated[Path, Argument(help="A study file, in TOML.")],
    out: Annotated[Path | None, Option(help="The folder for the results.")] = None,
    workers: Annotated[
        int | None,
        Option(help="1, the default, runs in this process; more start a local Ray."),
    ] = None,
    address: Annotated[
        str | None, Option(help="Join the Ray cluster at HOST:PORT, or at 'auto'.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the study, and print its size.")
    ] = False,
    allow_new_code: Annotated[
        bool,
        Option("--allow-new-code", help="Resume although a package or your module has changed."),
    ] = False,
) -> None:
    """Run a study. The same command resumes it, or adds more replicates and sweep values."""
    from handaxe.experiments.studies import RunsFailed, Study, run_study
    from handaxe.experiments.studies.preview import preview

    checked = Study.read(study)
    if dry_run:
        print(preview(checked, out))
        return
    if out is None:
        raise ValueError("--out must name a folder for the results")
    try:
        outcome = run_study(
            checked,
            out,
            workers=workers,
            address=address,
            progress=True,
            allow_new_code=allow_new_code,
        )
    except RunsFailed as error:
        raise SystemExit(f"error: {error}") from error
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the study.", err=True)
        raise typer.Exit(130) from None
    print(f"{outcome.runs:,} runs are in {out} ({outcome.runs - outcome.reused:,} new).")
