"""Diversity measures for social foraging, section H of Aguilar, Bennati & Helbing's supplement."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from handaxe.theory.arguments import Floats, numbers


@dataclass(frozen=True, eq=False)
class Diversity:
    """Shannon entropies, in nats, of who (g) ate an item and of which resource (s) it was."""

    total: float  # h(g×s)
    among_resources: float  # h(s): high when the group as a whole generalises
    among_individuals: float  # h(g): high when all eat similar amounts
    within_resource: float  # E h(g|s): high when individuals have similar diets
    within_individual: float  # E h(s|g): high when individuals generalise
    mutual_information: float  # h(s) - E h(s|g): how much individuals' diets differ
    by_resource: Floats  # [resource] h(g|s), or NaN if nobody ate it
    by_individual: Floats  # [individual] h(s|g), or NaN if it ate nothing


def diversity(diets: ArrayLike) -> Diversity:
    """Measure a table of amounts eaten, with a row an individual and a column a resource."""
    table = numbers("diets", diets)
    if table.ndim != 2:
        raise ValueError(f"diets must be a table of individuals by resources, got {table.shape}")
    if not table.any():
        raise ValueError("diets holds nothing eaten, so its diversity is undefined")
    shares = table / table.sum()
    of_individual, of_resource = shares.sum(axis=1), shares.sum(axis=0)
    by_individual, by_resource = _row_entropies(shares), _row_entropies(shares.T)
    among_resources = float(_row_entropies(of_resource))
    within_individual = float(np.nansum(of_individual * by_individual))
    return Diversity(
        total=float(special.entr(shares).sum()),
        among_resources=among_resources,
        among_individuals=float(_row_entropies(of_individual)),
        within_resource=float(np.nansum(of_resource * by_resource)),
        within_individual=within_individual,
        mutual_information=max(0.0, among_resources - within_individual),  # round-off aside
        by_resource=by_resource,
        by_individual=by_individual,
    )


def _row_entropies(rows: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(special.entr(rows / rows.sum(axis=-1, keepdims=True)).sum(axis=-1))
