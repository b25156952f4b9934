"""Gymnasium and PettingZoo views of the two worlds. A module loads when its id is first made."""

import gymnasium
import pettingzoo

EPISODE_STEPS = 1000


def register() -> None:
    """Add our ids to the registries of both libraries."""
    for name, module in [
        ("Artifact", "artifact"),
        ("ArtifactDiscrete", "artifact"),
        ("Forager", "forager"),
    ]:
        gymnasium.register(
            f"handaxe/{name}-v0",
            entry_point=f"{__name__}.{module}:{name}Env",
            vector_entry_point=f"{__name__}.{module}:{name}VectorEnv",
            max_episode_steps=EPISODE_STEPS,
        )
    for name, module in [
        ("Foraging", "foraging"),
        ("ForagingSlots", "foraging_slots"),
        ("ArtifactPopulation", "artifact_population"),
    ]:
        for interface, suffix in [("parallel", "Env"), ("aec", "AECEnv")]:
            pettingzoo.register(
                interface,
                f"handaxe/{name}-v0",
                entry_point=f"{__name__}.{module}:{name}{suffix}",
                max_cycles=EPISODE_STEPS,
            )
