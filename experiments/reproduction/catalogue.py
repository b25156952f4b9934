"""Every reproduction, by name."""

from handaxe.experiments.reproduction.acceptance import FIG_3
from handaxe.experiments.reproduction.aptitudes import APTITUDES
from handaxe.experiments.reproduction.barrier import FIG_8
from handaxe.experiments.reproduction.diets import DIVERSITY
from handaxe.experiments.reproduction.fitness import FITNESS
from handaxe.experiments.reproduction.landscapes import APPENDIX_D
from handaxe.experiments.reproduction.learning import LEARNING_CURVES
from handaxe.experiments.reproduction.populations import POPULATION
from handaxe.experiments.reproduction.seasons import LONG_SEASON, VEERING
from handaxe.experiments.reproduction.stationary import FIG_5, FIG_6, FIG_7, FIG_9
from handaxe.experiments.reproduction.veering_map import VEERING_MAP

REPRODUCTIONS = {
    reproduction.name: reproduction
    for reproduction in (
        *(FIG_3, FIG_5, FIG_6, FIG_7, FIG_8, FIG_9, POPULATION, APPENDIX_D),
        *(VEERING, LONG_SEASON, LEARNING_CURVES, APTITUDES, FITNESS, DIVERSITY, VEERING_MAP),
    )
}
