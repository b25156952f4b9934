"""Learners, and the protocol through which they and yours evolve."""

from handaxe.agents.brain import Brain, Memory, Weights
from handaxe.agents.engine.settings import RecordedSettings, unused_settings
from handaxe.agents.protocol import Experience, Learner, LearnerSpec, Portable, Sexual, WithTraits
from handaxe.agents.registry import AUTHORS_RECIPES, LEARNERS, make_learner
from handaxe.agents.single import Q_LEARNERS, SingleAgent, agent_factory

__all__ = [
    "AUTHORS_RECIPES",
    "LEARNERS",
    "Q_LEARNERS",
    "Brain",
    "Experience",
    "Learner",
    "LearnerSpec",
    "Memory",
    "Portable",
    "RecordedSettings",
    "Sexual",
    "SingleAgent",
    "Weights",
    "WithTraits",
    "agent_factory",
    "make_learner",
    "unused_settings",
]
