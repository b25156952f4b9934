"""Predictions: formulas and solvers that share no dynamics with the simulations that they judge."""

from handaxe.theory.artifact.ceilings import least_squared_distance
from handaxe.theory.artifact.landscapes import mean_change, stationary_loss
from handaxe.theory.artifact.laws import (
    NoStationaryLaw,
    SensitivityFit,
    fit_sensitivity,
    stationary_distance,
)
from handaxe.theory.artifact.learners import fictitious, social, trial_and_error
from handaxe.theory.artifact.process import Forecast, Process, acceptance, fixation_probability
from handaxe.theory.artifact.solver import RadialSolver, Transient
from handaxe.theory.foragers.diets import Diversity, diversity
from handaxe.theory.foragers.invasibility import Invasibility, SingularAptitude
from handaxe.theory.foragers.invasion import ResidentsDieOut
from handaxe.theory.foragers.plasticity import Optimum, fitness, fitness_optima
from handaxe.theory.foragers.prediction import Foraging, foraging
from handaxe.theory.foragers.reversal import best_memoryless, memoryless_gain, reversal_ceiling
from handaxe.theory.foragers.settings import NotModelled
from handaxe.theory.foragers.trajectory import Trajectory

__all__ = [
    "Diversity",
    "Foraging",
    "Forecast",
    "Invasibility",
    "NoStationaryLaw",
    "NotModelled",
    "Optimum",
    "Process",
    "RadialSolver",
    "ResidentsDieOut",
    "SensitivityFit",
    "SingularAptitude",
    "Trajectory",
    "Transient",
    "acceptance",
    "best_memoryless",
    "diversity",
    "fictitious",
    "fit_sensitivity",
    "fitness",
    "fitness_optima",
    "fixation_probability",
    "foraging",
    "least_squared_distance",
    "mean_change",
    "memoryless_gain",
    "reversal_ceiling",
    "social",
    "stationary_distance",
    "stationary_loss",
    "trial_and_error",
]
