"""Gymnasium and PettingZoo views of the two worlds. A module loads when its id is first made."""

import gymnasium
import pettingzoo

from handaxe.envs.tasks import TASK_IDS, register_tasks

EPISODE_STEPS = 1000


def register() -> None:
    """Add our ids to the registries of both libraries."""
    for name, module in [
        ("Artifact", "artifact.views.maker"),
        ("ArtifactDiscrete", "artifact.views.maker"),
        ("Forager", "foraging.views.forager"),
    ]:
        gymnasium.register(
            f"handaxe/{name}-v0",
            entry_point=f"handaxe.envs.{module}:{name}Env",
            vector_entry_point=f"handaxe.envs.{module}:{name}VectorEnv",
            max_episode_steps=EPISODE_STEPS,
        )
    register_tasks()
    if not hasattr(pettingzoo, "register"):  # before 1.27, where users call the classes
        return
    commons = gymnasium.spec(TASK_IDS["commons"])
    for env_id, stem, suffix, steps in [
        ("handaxe/Foraging-v0", "foraging.views.population:Foraging", "Env", EPISODE_STEPS),
        ("handaxe/ForagingSlots-v0", "foraging.views.slots:ForagingSlots", "Env", EPISODE_STEPS),
        (
            "handaxe/ArtifactPopulation-v0",
            "artifact.views.population:ArtifactPopulation",
            "Env",
            EPISODE_STEPS,
        ),
        (commons.id, "foraging.views.commons:Commons", "ParallelEnv", commons.max_episode_steps),
    ]:
        for interface, ending in [("parallel", suffix), ("aec", "AECEnv")]:
            entry_point = f"handaxe.envs.{stem}{ending}"
            pettingzoo.register(interface, env_id, entry_point=entry_point, max_cycles=steps)
