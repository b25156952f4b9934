"""Short runs of the artifact world, whose results in release 0.1.0 are in artifact_runs.json."""

import gymnasium
import numpy as np
import pettingzoo

import handaxe.envs  # noqa: F401
from handaxe.experiments import improve

_IMPROVE = {
    "alone": ("trial_and_error", {"insight": 0.1}),
    "exp": ("trial_and_error", {"exponentiated": True, "sensitivity": 30, "radial": False}),
    "fictitious": ("fictitious", {}),
    "coupled": ("fictitious", {"landscape": "coupled", "shape": 0.3, "exponentiated": True}),
    "substitution": ("social", {"population": 3}),
    "moran": ("social", {"population": 5, "innovation_rate": 0.3}),
    "random": ("social", {"innovation_rate": 0.3, "copying": "random", "radial": False}),
}


def results():
    found = {}
    for name, (process, settings) in _IMPROVE.items():
        run = improve(process, trials=300, chains=2, seed=1, dimensions=3, **settings)
        found[name] = [*run.distances[:, -1], *run.payoffs[:, 150], *run.acceptance]
    for name in ("Artifact", "ArtifactDiscrete"):
        env = gymnasium.make_vec(f"handaxe/{name}-v0", 2, dimensions=2, max_episode_steps=40)
        env.reset(seed=1)
        generator = np.random.default_rng(1)
        for _ in range(60):
            actions = generator.uniform(-1, 1, (2, 2))
            seen, rewards, *_ = env.step(
                actions if name == "Artifact" else 4 * actions[0] ** 2 // 1
            )
        found[name] = [*seen[:, :-1].ravel(), *rewards]  # the perceived gain has luck of its own
    for copying in ("payoff", "random"):
        options = {"population": 3, "dimensions": 2, "insight": 0.1, "copying": copying}
        env = pettingzoo.make("parallel", "handaxe/ArtifactPopulation-v0", **options)
        env.reset(seed=1)
        env.reset()
        for row in np.random.default_rng(1).integers(2, size=(60, 3)):
            seen, rewards, *_ = env.step(dict(zip(env.agents, row, strict=True)))
        found[f"copying {copying}"] = [*np.ravel(list(seen.values())), *rewards.values()]
    return {name: [float(value) for value in values] for name, values in found.items()}
