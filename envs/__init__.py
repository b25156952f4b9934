"""The two worlds."""

from handaxe.envs.foraging import ForagingConfig, ForagingWorld

__all__ = ["ForagingConfig", "ForagingWorld"]
