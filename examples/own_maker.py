"""Your own agent in the artifact world: find the hidden optimum by regression.

A change d from x gains 2 d·(optimum - x) - |d|², which is linear in the optimum. A blind learner
forgets its comparisons, and so settles at a distance that theory gives exactly.
"""

import gymnasium
import numpy as np

import handaxe.envs  # noqa: F401  (registers the ids)
from handaxe import theory

DIMENSIONS, MAX_STEP = 10, 0.5
env = gymnasium.make("handaxe/Artifact-v0", dimensions=DIMENSIONS, max_step=MAX_STEP)
rng = np.random.default_rng(1)

observation, info = env.reset(seed=1)
precision, evidence = np.eye(DIMENSIONS), np.zeros(DIMENSIONS)
distances, truncated = [], False
while not truncated:
    here = observation[:DIMENSIONS]
    wish = np.linalg.solve(precision, evidence) - here + rng.normal(0, 0.15, DIMENSIONS)
    observation, _, _, truncated, info = env.step(np.clip(wish / MAX_STEP, -1, 1))
    change, perceived = observation[DIMENSIONS : 2 * DIMENSIONS], observation[-1]
    precision += 4 * np.outer(change, change)
    evidence += 2 * change * (perceived + change @ (2 * here + change))
    distances.append(info["distance"])

reached = np.mean(distances[-200:])
barrier = theory.trial_and_error(dimensions=DIMENSIONS, sensitivity=1.0, step_size=0.1).exact.mean()
print(f"distance from the optimum: {reached:.2f}, where a blind learner settles at {barrier:.2f}")
