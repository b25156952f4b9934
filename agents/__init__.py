"""Learners, and the protocol through which they and yours evolve."""

from handaxe.agents.protocol import Experience, Learner, LearnerSpec, Portable
from handaxe.agents.registry import LEARNERS, make_learner

__all__ = ["LEARNERS", "Experience", "Learner", "LearnerSpec", "Portable", "make_learner"]
