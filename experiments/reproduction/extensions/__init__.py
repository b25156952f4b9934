"""Questions that the papers do not ask."""

from handaxe.experiments.reproduction.extensions.assortment import assortment
from handaxe.experiments.reproduction.extensions.connectivity import connectivity
from handaxe.experiments.reproduction.extensions.costs import plasticity_cost
from handaxe.experiments.reproduction.extensions.invasion import invasion
from handaxe.experiments.reproduction.extensions.rogers import rogers
from handaxe.experiments.reproduction.extensions.veering_causes import veering_causes
from handaxe.experiments.reproduction.extensions.veering_map import veering_map

EXTENSIONS = (
    plasticity_cost,
    invasion,
    assortment,
    connectivity,
    rogers,
    veering_map,
    veering_causes,
)
