"""Stable-Baselines3's PPO learns to improve an artifact, on the easy tier."""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import handaxe.envs  # noqa: F401  (registers the ids)


def make_env():
    return gymnasium.make("handaxe/Artifact-v0", tier="easy", dimensions=3, max_episode_steps=20)


def gain():
    return evaluate_policy(model, make_vec_env(make_env, 10, seed=1000), n_eval_episodes=50)[0]


env = make_vec_env(make_env, 16)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, learning_rate=3e-3, gamma=0.8, seed=1)
before = gain()
model.learn(10_000)
after = gain()
print(f"payoff gained in an episode: {before:.1f} before training, {after:.1f} after")
