"""`handaxe reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from handaxe.experiments.cli._studies import Address, AllowNewCode, exiting_if_unfinished

if TYPE_CHECKING:
    from handaxe.experiments.reproduction.verdicts import Verdicts

_COLOURS = {"holds": "green", "fails": "red", "unclear": "yellow", "not testable": "dim"}


def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(help="Names, or 'papers', 'classics', 'extensions' or 'all'. None lists them."),
    ] = None,
    full: Annotated[bool, Option("--full", help="Use the papers' sizes: 300 replicates.")] = False,
    out: Annotated[
        Path | None,
        Option(help="The folder for the results; by default reproductions/quick or /full."),
    ] = None,
    seed: int = 1,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Also write each figure as svg or pdf. It may be given twice."),
    ] = None,
    workers: Annotated[
        int | None,
        Option(help="By default one for each core, up to 16."),
    ] = None,
    address: Address = None,
    allow_new_code: AllowNewCode = False,
) -> None:
    """Reproduce the papers' figures and judge their claims. The same command resumes."""
    from handaxe.experiments.reporting import reproducing
    from handaxe.experiments.reproduction.catalogue import GROUPS, REPRODUCTIONS

    if not names:
        for name, reproduction in REPRODUCTIONS.items():
            print(f"{name:21} {reproduction.heading}")
        for name, meaning in GROUPS.items():
            print(f"{name:21} {meaning}")
        return
    with exiting_if_unfinished():
        verdicts = reproducing.reproduce(
            names,
            out,
            full=full,
            seed=seed,
            formats=formats or (),
            workers=workers,
            address=address,
            allow_new_code=allow_new_code,
        )
    _show(verdicts)


def _show(verdicts: "Verdicts") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from handaxe.experiments.analysis.intervals import interval_text
    from handaxe.experiments.reproduction.claims import SOURCES

    table = Table("verdict", "claim", "criterion", "deciding case, 95% interval", box=None)
    for source, title in SOURCES.items():
        if (rows := verdicts[verdicts["source"] == source]).empty:
            continue
        table.add_row("", Text(f"\n{title}", "bold underline"))
        for (group, name), claims in rows.groupby(["group", "name"], sort=False):
            table.add_row("", Text(f"{name}{f' ({group})' * (group != 'papers')}", "bold"))
            for claim in claims.to_dict("records"):
                tested = claim["verdict"] != "not testable"
                table.add_row(
                    Text(claim["verdict"], _COLOURS[claim["verdict"]]),
                    claim["claim"],
                    claim["criterion"],
                    interval_text(claim["value"], claim["low"], claim["high"]) * tested,
                )
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table, "")
    for note in (*verdicts.tally(), *verdicts.attrs["notes"]):
        console.print(note, soft_wrap=True)
    console.print(f"The figures and all cases are in {verdicts.attrs['report']}", soft_wrap=True)
