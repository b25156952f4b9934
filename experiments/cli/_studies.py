"""What the commands that run studies share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

Address = Annotated[
    str | None, typer.Option(help="Join the Ray cluster at HOST:PORT, or at 'auto'.")
]
AllowNewCode = Annotated[
    bool,
    typer.Option("--allow-new-code", help="Resume although a package or your module has changed."),
]


@contextmanager
def exiting_if_unfinished() -> Iterator[None]:
    from handaxe.experiments.studies import RunsFailed

    try:
        yield
    except RunsFailed as error:
        raise SystemExit(f"error: {error}") from error
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the work.", err=True)
        raise typer.Exit(130) from None
