"""The logit learners of the artifact world."""

from handaxe.agents.artifact.fictitious import Fictitious
from handaxe.agents.artifact.social import Social
from handaxe.agents.artifact.trial_and_error import TrialAndError

LEARNERS = {"trial_and_error": TrialAndError, "fictitious": Fictitious, "social": Social}

__all__ = ["LEARNERS", "Fictitious", "Social", "TrialAndError"]
