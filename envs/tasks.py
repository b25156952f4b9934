"""The environments of the scorecard's tasks. Each has an id, such as `handaxe/tracking-10-v1`.

Any change that can move a task's scores needs a new `version`.
"""

from typing import Any, NamedTuple

import gymnasium

_ARTIFACT = "artifact.views.maker:Artifact"
_FORAGER = "foraging.views.forager:Forager"


class _TaskEnv(NamedTuple):
    version: int
    view: str  # its classes end in Env and VectorEnv
    steps: int
    options: dict[str, Any]


def _artifact(version: int, dimensions: int, **changes: Any) -> _TaskEnv:
    # A blind learner settles at z² = n/2, so the start is on average 8 times too far out in z².
    options = {"dimensions": dimensions, "sensitivity": 1.0, "max_step": 0.5, "tier": "standard"}
    return _TaskEnv(version, _ARTIFACT, 5000, options | {"optimum_spread": 2.0} | changes)


def _forager(**options: Any) -> _TaskEnv:
    return _TaskEnv(1, _FORAGER, 4000, options)


_ENTRIES = {
    "artifact-2": _artifact(2, 2),
    "artifact-10": _artifact(2, 10),
    "artifact-50": _artifact(2, 50),
    "foraging-dense": _forager(food_sources=400, fixed_season=0),
    "foraging-sparse": _forager(food_sources=20, fixed_season=0),
    # The season turns as measuring begins. Small sources let the old food run out soon, and at
    # q = 2 the luck of the first bite (1 in 400) would drown the agent's own part.
    "foraging-recovery": _forager(
        food_sources=20, season_length=2000, max_food=10, success_exponent=1
    ),
    # What was learned 550 steps ago is half out of date, so the measured half is a steady state.
    "tracking-10": _artifact(1, 10, optimum_drift=0.01),
    "artifact-10-hard": _artifact(1, 10, tier="hard"),
    "artifact-rugged": _TaskEnv(1, "artifact.views.rugged:Rugged", 5000, {}),
    "foraging-reversal": _TaskEnv(
        1, "foraging.views.reversal:Reversal", 4000, {"season_length": 50, "reliability": 0.8}
    ),
}
TASK_IDS = {name: f"handaxe/{name}-v{entry.version}" for name, entry in _ENTRIES.items()}


def register_tasks() -> None:
    for name, entry in _ENTRIES.items():
        gymnasium.register(
            TASK_IDS[name],
            entry_point=f"handaxe.envs.{entry.view}Env",
            vector_entry_point=f"handaxe.envs.{entry.view}VectorEnv",
            max_episode_steps=entry.steps,
            kwargs=entry.options,
        )
