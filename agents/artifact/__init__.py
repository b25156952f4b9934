"""The logit learners of the artifact world."""

from handaxe.agents.artifact.lone import Fictitious, TrialAndError
from handaxe.agents.artifact.social import Social

LEARNERS = {"trial_and_error": TrialAndError, "fictitious": Fictitious, "social": Social}

__all__ = ["LEARNERS", "Fictitious", "Social", "TrialAndError"]
