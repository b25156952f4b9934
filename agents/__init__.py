"""Learners, and the protocol through which they and yours evolve."""

from handaxe.agents.protocol import Experience, Learner, LearnerSpec, Portable
from handaxe.agents.registry import LEARNERS, make_learner
from handaxe.agents.single import Q_LEARNERS, SingleAgent, agent_factory

__all__ = [
    "LEARNERS",
    "Q_LEARNERS",
    "Experience",
    "Learner",
    "LearnerSpec",
    "Portable",
    "SingleAgent",
    "agent_factory",
    "make_learner",
]
