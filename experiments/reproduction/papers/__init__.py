"""The figures and claims of the two papers."""

from handaxe.experiments.reproduction.papers.acceptance import FIG_3
from handaxe.experiments.reproduction.papers.aptitudes import APTITUDES
from handaxe.experiments.reproduction.papers.barrier import FIG_8
from handaxe.experiments.reproduction.papers.comparisons import COMPARISONS
from handaxe.experiments.reproduction.papers.diets import DIVERSITY
from handaxe.experiments.reproduction.papers.diffusion import DIFFUSIONS
from handaxe.experiments.reproduction.papers.fitness import FITNESS
from handaxe.experiments.reproduction.papers.landscapes import APPENDIX_D
from handaxe.experiments.reproduction.papers.learning import LEARNING_CURVES
from handaxe.experiments.reproduction.papers.populations import POPULATION
from handaxe.experiments.reproduction.papers.seasons import LONG_SEASON, VEERING
from handaxe.experiments.reproduction.papers.stationary import FIG_5, FIG_6, FIG_7, FIG_9

PAPERS = (
    *(FIG_3, FIG_5, FIG_6, FIG_7, FIG_8, FIG_9, POPULATION),
    *(DIFFUSIONS, COMPARISONS, APPENDIX_D),
    *(VEERING, LONG_SEASON, LEARNING_CURVES, APTITUDES, FITNESS, DIVERSITY),
)
