"""What a run keeps of individuals: the diets of all, their genealogy, both or neither."""

from typing import Self

import numpy as np
import pandas as pd

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.declared import MATE
from handaxe.envs.foraging.state import DEATHS, NEXT_ID
from handaxe.experiments.evolution.genealogy import Genealogy, Rows
from handaxe.experiments.evolution.saved_state import as_array, require, take, take_dead, take_names


class LifeRecords:
    """It takes over the obituaries that the world writes."""

    def __init__(self, world: ForagingWorld, diets: bool, genealogy: bool) -> None:
        self._world, self._columns = world, world.obituary_columns
        self.has_diets, self.has_genealogy = diets, genealogy
        self._dead: list[Rows] = [np.zeros((0, len(self._columns)))]
        self._deaths = 0  # the rows of `_dead`
        self._genealogy = Genealogy(self._columns, _next_id(world)) if genealogy else None

    @property
    def row_bytes(self) -> int:
        return 8 * len(self._columns)

    @property
    def nbytes(self) -> int:
        ancestors = len(self._genealogy.rows) if self._genealogy else 0
        return (self._deaths + ancestors) * self.row_bytes

    def collect(self) -> None:
        if self.has_diets or self.has_genealogy:
            self._add_dead(self._world.take_obituaries())
        if self._genealogy and self._genealogy.due:
            self._simplify(self._genealogy)

    def add_migrants(self, migrants: Arrays, arriving: bool) -> None:
        if self._genealogy:
            self._genealogy.add_migrants(self._rows(migrants), arriving)

    def add_culled(self, culled: Arrays) -> None:
        """These died between two steps, and so unseen by the world."""
        self._add_dead(self._rows(culled, died_at=self._world.time - 1))

    def diets(self) -> pd.DataFrame | None:
        if not self.has_diets:
            return None
        everyone = np.concatenate([self._all_dead(), self._rows(self._world.individuals())])
        table = self._table(everyone, self._columns)
        last_step = table["died_at"].fillna(self._world.time - 1).astype("int64")
        if "born_at" not in table:  # a trait of that name keeps its column
            table["born_at"] = last_step - table["age"]
        return with_children(table)

    def genealogy(self) -> pd.DataFrame | None:
        tree = self._simplified()
        return self._table(tree.rows, tree.columns) if tree else None

    def get_state(self) -> Arrays:
        arrays: Arrays = {"records.obituaries": self._all_dead().copy()}
        arrays["records.obituary_columns"] = as_array(self._columns)
        if tree := self._simplified():
            arrays |= {"records.genealogy": tree.rows.copy(), "records.migrants": tree.migrants + 0}
        return arrays

    def take_state(self, arrays: Arrays, world: ForagingWorld) -> Self:
        """Remove what `get_state` gave, and check it against the `world` that was saved with it."""
        other = type(self)(self._world, self.has_diets, self.has_genealogy)
        saved = take_names(arrays, "records.obituary_columns", self._columns)
        order = [saved.index(column) for column in self._columns]
        dead = take_dead(arrays, name := "records.obituaries", saved, world)[:, order]
        if self.has_diets:
            other._dead, other._deaths = [dead], len(dead)
            complete = len(dead) >= world.core.tally[DEATHS]
            require(name, complete, "tell of all the dead, as in a run with diets=True")
        if not self.has_genealogy:
            return other
        tree = other._genealogy = Genealogy(self._columns, _next_id(world))
        name = "records.genealogy"
        tree.rows = take_dead(arrays, name, [*saved, "ancestor"], world, living=True)
        tree.rows = tree.rows[:, [*order, -1]]
        table = self._table(tree.rows, tree.columns).set_index("id")
        tree.migrants = take(arrays, "records.migrants", np.float64, None)
        require("records.migrants", np.isin(tree.migrants, table.index), f"have rows in {name}")
        living = world.individuals()["id"]
        undying = table.index[table["died_at"].isna()]
        require(name, np.isin(living, undying), "have a row for each of the living")
        require(name, undying.isin([*living, *tree.migrants]), "say when the others died")
        born = (table["died_at"].astype(float) + 1).fillna(world.time) - table["age"]
        born = born.mask(born.index.isin(tree.migrants))  # they went on ageing elsewhere
        children = table["ancestor"][table["ancestor"] >= 0]
        require(name, children.isin(table.index), "have a row for every ancestor")
        younger = born[children].to_numpy() >= born[children.index].to_numpy()
        require(name, ~younger, "have ancestors born before their descendants")
        return other

    def _add_dead(self, rows: Rows) -> None:
        if len(rows) and self.has_diets:
            self._dead.append(rows)
            self._deaths += len(rows)
        if len(rows) and self._genealogy:
            self._genealogy.add(rows)

    def _all_dead(self) -> Rows:
        self.collect()
        self._dead = [np.concatenate(self._dead)]
        return self._dead[0]

    def _simplified(self) -> Genealogy | None:
        if self._genealogy:
            self.collect()
            self._simplify(self._genealogy)
        return self._genealogy

    def _simplify(self, tree: Genealogy) -> None:
        tree.simplify(self._rows(self._world.individuals()), _next_id(self._world))

    def _rows(self, individuals: Arrays, died_at: float = np.nan) -> Rows:
        columns = individuals | {"died_at": np.full(individuals["id"].size, float(died_at))}
        return np.column_stack([columns[name] for name in self._columns])

    def _table(self, rows: Rows, columns: tuple[str, ...]) -> pd.DataFrame:
        whole = [k for k, array in self._world.individuals().items() if array.dtype.kind in "iu"]
        types = {name: "int64" for name in columns if name in (*whole, "ancestor")}
        ordered = rows[np.argsort(rows[:, columns.index("id")])].T
        table = {
            name: values.astype(types.get(name, float))
            for name, values in zip(columns, ordered, strict=True)
        }
        return pd.DataFrame(table | {"died_at": pd.array(table["died_at"], "Int64")}, copy=False)


def with_children(diets: pd.DataFrame) -> pd.DataFrame:
    """Count those who have each as a parent, or as a second parent."""
    if "children" in diets and diets["children"].dtype == float:
        return diets  # a trait of that name keeps its column
    parents = diets["parent"]
    if MATE in diets:
        parents = pd.concat([parents, diets[MATE][diets[MATE] != parents]])
    return diets.assign(children=parents.value_counts().reindex(diets["id"], fill_value=0).array)


def _next_id(world: ForagingWorld) -> int:
    return int(world.core.tally[NEXT_ID])
