"""Your own agent in the foraging world: tabular Q-learning on Forager-v0."""

import gymnasium
import numpy as np

import handaxe.envs  # noqa: F401  (registers the ids)

env = gymnasium.make("handaxe/Forager-v0", max_episode_steps=200)
rng = np.random.default_rng(1)
values = np.zeros((2,) * 6 + (5,))  # one axis for each bit, and one for the action


def episode(exploration, seed):
    observation, _ = env.reset(seed=seed)
    energy, truncated = 0.0, False
    while not truncated:
        row = values[tuple(observation.astype(int))]
        options = np.arange(5) if rng.random() < exploration else np.flatnonzero(row == row.max())
        action = rng.choice(options)
        observation, reward, _, truncated, _ = env.step(action)
        # The forager never dies, so even the last step has a future to count.
        target = reward + 0.8 * values[tuple(observation.astype(int))].max()
        row[action] += 0.1 * (target - row[action])
        energy += reward
    return energy


at_random = np.mean([episode(1.0, seed) for seed in range(40)])
learned = np.mean([episode(0.1, seed) for seed in range(40, 80)])
print(f"energy an episode: {at_random:.0f} at random, {learned:.0f} after learning")
