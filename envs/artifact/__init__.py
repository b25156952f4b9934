"""The artifact world of Lehmann & Wakano (2013)."""

from handaxe.envs.artifact.config import ArtifactConfig
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.world import ArtifactWorld

__all__ = ["ArtifactConfig", "ArtifactWorld", "Landscape"]
