"""Questions that the papers do not ask."""

from handaxe.experiments.reproduction.extensions.assortment import ASSORTMENT
from handaxe.experiments.reproduction.extensions.connectivity import CONNECTIVITY
from handaxe.experiments.reproduction.extensions.costs import PLASTICITY_COST
from handaxe.experiments.reproduction.extensions.invasion import INVASION
from handaxe.experiments.reproduction.extensions.rogers import ROGERS
from handaxe.experiments.reproduction.extensions.veering_causes import VEERING_CAUSES
from handaxe.experiments.reproduction.extensions.veering_map import VEERING_MAP

EXTENSIONS = (
    PLASTICITY_COST,
    INVASION,
    ASSORTMENT,
    CONNECTIVITY,
    ROGERS,
    VEERING_MAP,
    VEERING_CAUSES,
)
