"""The `handaxe` command. Each public module holds one subcommand: a function of the same name.

Those modules import the heavy libraries inside their function, so that `--help` stays quick.
"""

import gc
import importlib
import pkgutil
import sys

import typer

from handaxe.experiments.cli._output import print_in_any_encoding

app = typer.Typer(
    help="Environments about learning and evolution, checked against theory.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        app.command()(getattr(importlib.import_module(f"{__name__}.{_module.name}"), _module.name))


def main() -> None:
    """Run the command line, and report what the user can mend in one line."""
    print_in_any_encoding()
    # Python would search the libraries' many objects for garbage, often and in vain.
    gc.set_threshold(50_000)
    try:
        app()
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        sys.exit(f"error: {error}")
