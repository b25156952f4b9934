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


def pooled_price(
    islands: pd.DataFrame, counts: pd.DataFrame, means: "pd.Series[float]"
) -> pd.DataFrame:
    """One trait's table for a whole population, which has these `means` by step.

    Each island's terms count by its share of the `counts`, [step, island], midway through the row.
    What is left over happened among islands: some outgrew others, were lost or were settled.
    """
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    weights = ((shares + shares.shift(-1)) / 2).stack()
    terms = islands.dropna(subset="change").set_index(["step", "island"])
    terms = terms[["selection", "transmission", *OF_SELECTION]]
    within = terms.mul(weights.reindex(terms.index), axis=0).groupby("step").sum()
    steps = means.index.to_numpy()
    within = within.reindex(steps[:-1], fill_value=0.0).reset_index(drop=True)
    table = pd.DataFrame({"step": steps[:-1], "steps": np.diff(steps), "change": np.diff(means)})
    among_islands = table["change"] - within["selection"] - within["transmission"]
    return table.join(within).assign(among_islands=among_islands)
