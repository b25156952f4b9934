"""Stable-Baselines3's DQN learns one policy for a population that is born and dies."""

import numpy as np

from handaxe.agents.sb3 import ForagingVecEnv, PopulationDQN

world = {"food_sources": 60, "initial_population": 30, "max_population": 60, "max_age": 200}


def intake():
    """Energy for each step of a living forager."""
    env = ForagingVecEnv(**world)
    env.seed(1000)
    observations, rewards_of_the_living = env.reset(), []
    for _ in range(200):
        observations, rewards, _, infos = env.step(model.predict(observations)[0])
        rewards_of_the_living.extend(rewards[[info["valid"] for info in infos]])
    return np.mean(rewards_of_the_living)


env = ForagingVecEnv(**world)
model = PopulationDQN("MlpPolicy", env, learning_rate=2e-3, gamma=0.8, batch_size=128, seed=1)
model.exploration_rate = 1.0
at_random = intake()
model.learn(600 * env.num_envs)  # SB3 counts every slot, empty or not, as a timestep
learned = intake()
print(f"energy a step: {at_random:.2f} at random, {learned:.2f} after training")
