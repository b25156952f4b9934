"""Evolve a population of learners in the foraging world."""

from handaxe.experiments.evolution.averages import mean_between
from handaxe.experiments.evolution.results import Run
from handaxe.experiments.evolution.running import Evolution, evolve
from handaxe.experiments.evolution.spec import RunSpec

__all__ = ["Evolution", "Run", "RunSpec", "evolve", "mean_between"]
