"""Predictions: formulas and solvers that share no code with the simulations that they judge."""

from handaxe.theory.choice import acceptance, fixation_probability
from handaxe.theory.diets import Diversity, diversity
from handaxe.theory.landscapes import mean_change, stationary_loss
from handaxe.theory.laws import NoStationaryLaw, stationary_distance
from handaxe.theory.plasticity import Optimum, fitness, fitness_optima
from handaxe.theory.process import Process, fictitious, social, trial_and_error
from handaxe.theory.solver import RadialSolver, Transient

__all__ = [
    "Diversity",
    "NoStationaryLaw",
    "Optimum",
    "Process",
    "RadialSolver",
    "Transient",
    "acceptance",
    "diversity",
    "fictitious",
    "fitness",
    "fitness_optima",
    "fixation_probability",
    "mean_change",
    "social",
    "stationary_distance",
    "stationary_loss",
    "trial_and_error",
]
