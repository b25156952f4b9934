"""A loop with births: each forager has a gene of our own, which its children inherit."""

import numpy as np
import pettingzoo

import handaxe.envs  # noqa: F401  (registers the ids)

EAT = 4
env = pettingzoo.make(
    "parallel", "handaxe/Foraging-v0", max_cycles=300, max_population=200, max_age=200
)
rng = np.random.default_rng(1)

observations, infos = env.reset(seed=1)
appetite = {agent: rng.random() for agent in env.agents}  # the chance of eating, not wandering
at_first, births = np.mean(list(appetite.values())), 0
while env.agents:
    actions = {
        agent: EAT if rng.random() < appetite[agent] else rng.integers(EAT) for agent in env.agents
    }
    observations, rewards, terminations, truncations, infos = env.step(actions)
    # Births come first, because a parent may have died in the same step.
    for agent, info in infos.items():
        if "parent" in info:
            appetite[agent] = np.clip(appetite[info["parent"]] + rng.normal(0, 0.02), 0, 1)
            births += 1
    for agent, dead in terminations.items():
        if dead:
            del appetite[agent]

at_last = np.mean(list(appetite.values()))
print(f"after {births} births, mean appetite went from {at_first:.2f} to {at_last:.2f}")
