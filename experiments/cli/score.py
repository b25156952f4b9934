"""`handaxe score`"""

import sys
from contextlib import redirect_stdout
from json import loads
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from handaxe.experiments.cli._output import Overwrite


def score(
    agent: Annotated[
        str,
        Argument(
            help="module:factory, a saved SB3 model (.zip), a learner, or a built-in name such as "
            "bayesian."
        ),
    ],
    tasks: Annotated[
        list[str] | None,
        Option(
            "--task",
            "--tasks",
            help="A task such as artifact-10, your own as module:name, or a group: artifact, "
            "foraging, memory, ladders, social, population or all. Repeat it, or use commas.",
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="By default a new one, which is shown.")] = None,
    episodes: Annotated[
        int | None, Option(help="64 by default. More give a narrower interval.")
    ] = None,
    workers: Annotated[int, Option(help="Processes that share the episodes.")] = 1,
    out: Annotated[
        Path | None, Option(help="A folder for scorecard.json and scorecard.png.")
    ] = None,
    figure: Annotated[
        Path | None, Option(help="Also draw the scores to this .svg, .pdf or .png, with a CSV.")
    ] = None,
    overwrite: Overwrite = False,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    deterministic: Annotated[
        bool, Option("--deterministic", help="An SB3 model takes its likeliest action.")
    ] = False,
    wrappers: Annotated[
        list[str] | None,
        Option("--wrapper", help="A wrapper that the agent was trained with, as module:name."),
    ] = None,
    vec_normalize: Annotated[
        Path | None, Option(help="The saved VecNormalize that a model was trained with.")
    ] = None,
    learner_settings: Annotated[
        str | None, Option(help="""A learner's settings as JSON, such as '{"epsilon": 0.2}'.""")
    ] = None,
    method: Annotated[
        str | None, Option(help="The name under which compare groups training seeds.")
    ] = None,
) -> None:
    """Score an agent against theory, with 95% intervals."""
    from rich.console import Console

    from handaxe.experiments.analysis.figures import figure_target, save_figure
    from handaxe.experiments.scoring.figure import draw_scores
    from handaxe.experiments.scoring.running import Scoring
    from handaxe.experiments.scoring.scorecard import SCORECARD, as_json
    from handaxe.experiments.scoring.table import as_table

    target = figure and figure_target(figure, overwrite=overwrite)
    interrupted = False
    with redirect_stdout(sys.stderr):  # what an agent prints is no part of the result
        scoring = Scoring(
            agent,
            tasks and [name for text in tasks for name in text.replace(",", " ").split()],
            seed,
            episodes=episodes,
            deterministic=deterministic,
            wrappers=wrappers or (),
            vec_normalize=vec_normalize,
            learner_settings=_parsed(learner_settings),
            workers=workers,
            method=method,
            out=out,
            overwrite=overwrite,
        )
        try:
            scoring.run()
        except KeyboardInterrupt:
            interrupted = True
    card = scoring.card()
    if target and not interrupted:
        save_figure(draw_scores(card.scores), target, card.scores)
    if json and not card.scores.empty:
        print(as_json(card).decode())
    elif not card.scores.empty:
        Console(highlight=False).print(as_table(card))
    for error in card.errors:
        typer.echo(f"error: {error}", err=True)
    if scoring.stored:
        typer.echo(f"The scorecard is in {scoring.out}.", err=True)
    elif scoring.out and (scoring.out / SCORECARD).exists():
        typer.echo(f"The earlier scorecard in {scoring.out} was kept.", err=True)
    if interrupted:
        typer.echo(f"Interrupted after {len(card.scores)} of {len(scoring.tasks)} tasks.", err=True)
    raise typer.Exit(130 if interrupted else 1 if card.errors else 0)


def _parsed(text: str | None) -> Any:
    try:
        return None if text is None else loads(text)
    except ValueError as error:
        raise ValueError(f"--learner-settings must be JSON, got {text}: {error}") from None
