"""`handaxe score`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def score(
    agent: Annotated[
        str,
        Argument(
            help="module:factory, a saved SB3 model (.zip), or a built-in name such as regression."
        ),
    ],
    tasks: Annotated[
        list[str] | None,
        Option(
            "--task",
            "--tasks",
            help="artifact-2, artifact-10, artifact-50, foraging-dense, foraging-sparse or "
            "foraging-recovery; artifact or foraging for all of a kind. Repeat it, or use commas.",
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="By default a new one, which is shown.")] = None,
    episodes: Annotated[
        int | None, Option(help="64 by default. More give a narrower interval.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for scorecard.json and scorecard.png.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a scorecard that is in that folder.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    deterministic: Annotated[
        bool, Option("--deterministic", help="An SB3 model takes its likeliest action.")
    ] = False,
) -> None:
    """Score an agent against theory, with 95% intervals."""
    from rich.console import Console

    from handaxe.experiments.scoring.scorecard import Scoring
    from handaxe.experiments.scoring.storage import (
        SCORECARD,
        as_json,
        prepare_folder,
        write_scorecard,
    )
    from handaxe.experiments.scoring.table import as_table

    names = tasks and [name for text in tasks for name in text.replace(",", " ").split()]
    interrupted = False
    with redirect_stdout(sys.stderr):  # what an agent prints is no part of the result
        scoring = Scoring(agent, names, seed, episodes, deterministic)
        if out is not None:
            prepare_folder(out, overwrite)
        try:
            for place, task in enumerate(scoring.tasks, 1):
                print(f"Scoring {task.name} ({place} of {len(scoring.tasks)})", flush=True)
                scoring.run(task)
        except KeyboardInterrupt:
            interrupted = True
    card = scoring.card()
    if not card.scores.empty:
        if json:
            print(as_json(card).decode())
        else:
            Console(highlight=False).print(as_table(card))
    for failure in card.failures:
        typer.echo(f"error: {failure['message']}", err=True)
    if out is not None and interrupted and (out / SCORECARD).exists():
        typer.echo(f"The earlier scorecard in {out} was kept.", err=True)
    elif out is not None and not card.scores.empty:
        write_scorecard(card, out, overwrite=overwrite)
        typer.echo(f"The scorecard is in {out}.", err=True)
    if interrupted:
        typer.echo(f"Interrupted after {len(card.scores)} of {len(scoring.tasks)} tasks.", err=True)
    raise typer.Exit(130 if interrupted else 1 if card.failures else 0)
