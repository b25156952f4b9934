"""The tables of Price's equation, from the running totals in a run's censuses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from handaxe.envs.foraging.declared import OF_LEDGER
from handaxe.experiments.evolution.averages import Columns

OF_SELECTION = ("survival", "fecundity", "cull")


def checked_selection(given: object) -> tuple[str, ...] | None:
    names = [given] if isinstance(given, str) else () if given is None else given
    if not (isinstance(names, Sequence) and all(isinstance(name, str) for name in names)):
        raise ValueError(f"selection must be a list of the names of traits, got {given!r}")
    return tuple(dict.fromkeys(names)) or None


def without_ledger(columns: Columns) -> Columns:
    return {name: column for name, column in columns.items() if not name.startswith(OF_LEDGER)}


def price_tables(rows: Columns, on_island: bool = False) -> dict[str, pd.DataFrame]:
    """For each trait, what happened from each row of the history to the next."""
    prefix = f"{OF_LEDGER}survival:"
    tables = {}
    for column in (name.removeprefix(prefix) for name in rows if name.startswith(prefix)):
        terms = {
            term: np.diff(rows[f"{OF_LEDGER}{term}:{column}"])
            for term in (*OF_SELECTION, "migration")
        }
        change, selection = np.diff(rows[column]), sum(terms[term] for term in OF_SELECTION)
        transmission = change - selection - terms["migration"]
        if not (on_island or terms["migration"].any()):
            del terms["migration"]
        table = {
            "step": rows["step"][:-1],
            "steps": np.diff(rows["step"]),
            "change": change,
            "selection": selection,
            "transmission": transmission,
        }
        tables[column.partition("_")[2]] = pd.DataFrame(table | terms)  # after "mean" or "share"
    return tables
