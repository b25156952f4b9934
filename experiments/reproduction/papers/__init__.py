"""The figures and claims of the two papers."""

from handaxe.experiments.reproduction.papers.acceptance import fig_3
from handaxe.experiments.reproduction.papers.aptitudes import aptitudes
from handaxe.experiments.reproduction.papers.barrier import fig_8
from handaxe.experiments.reproduction.papers.comparisons import comparisons
from handaxe.experiments.reproduction.papers.diets import diversity
from handaxe.experiments.reproduction.papers.diffusion import diffusions
from handaxe.experiments.reproduction.papers.fitness import fitness
from handaxe.experiments.reproduction.papers.landscapes import appendix_d
from handaxe.experiments.reproduction.papers.learning import learning
from handaxe.experiments.reproduction.papers.populations import population
from handaxe.experiments.reproduction.papers.seasons import long_season, veering
from handaxe.experiments.reproduction.papers.stationary import fig_5, fig_6, fig_7, fig_9

PAPERS = (
    *(fig_3, fig_5, fig_6, fig_7, fig_8, fig_9, population),
    *(diffusions, comparisons, appendix_d),
    *(veering, long_season, learning, aptitudes, fitness, diversity),
)
