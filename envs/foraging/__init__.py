"""The seasonal foraging world of Aguilar, Bennati & Helbing (2019)."""

from handaxe.envs.foraging.config import ACTIONS, ForagingConfig
from handaxe.envs.foraging.world import ForagingWorld, Step

__all__ = ["ACTIONS", "ForagingConfig", "ForagingWorld", "Step"]
