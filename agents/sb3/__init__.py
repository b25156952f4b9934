"""Adapters for Stable-Baselines3."""

from handaxe.agents.extras import needing_deep_extra

with needing_deep_extra("handaxe.agents.sb3"):
    from handaxe.agents.sb3.native import NativeVecEnv
    from handaxe.agents.sb3.population_dqn import PopulationDQN, ValidReplayBuffer
    from handaxe.agents.sb3.vec_env import ForagingVecEnv

__all__ = ["ForagingVecEnv", "NativeVecEnv", "PopulationDQN", "ValidReplayBuffer"]
