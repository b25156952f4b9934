"""Founding models of learning and evolution. `models` has the four parts, as recipes."""

from handaxe.experiments.reproduction.classics.baldwin import hinton_nowlan
from handaxe.experiments.reproduction.classics.culture import henrich, oblique, rogers_paradox

CLASSICS = (hinton_nowlan, rogers_paradox, henrich, oblique)
