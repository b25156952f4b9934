"""The environments of the scorecard's tasks. Each has an id, such as `handaxe/tracking-10-v2`.

Any change that can move a task's scores needs a new `version`.
"""

from typing import Any, NamedTuple

import gymnasium


class _TaskEnv(NamedTuple):
    version: int
    view: str  # its classes end in Env and VectorEnv
    steps: int
    options: dict[str, Any]


def _artifact(version: int, dimensions: int, **changes: Any) -> _TaskEnv:
    # A blind learner settles at z² = n/2, so the start is on average 8 times too far out in z².
    options: dict[str, Any] = {"dimensions": dimensions, "sensitivity": 1.0, "optimum_spread": 2.0}
    options |= {"max_step": 0.5, "tier": "standard", "scaled": True}
    for name in changes.get("vary", ()):  # so that a user's value comes after the range, and holds
        options.pop(name, None)
    return _TaskEnv(version, "artifact.views.maker:Artifact", 5000, options | changes)


def _forager(**options: Any) -> _TaskEnv:
    return _TaskEnv(1, "foraging.views.forager:Forager", 4000, options)


def _reversal(version: int, **options: Any) -> _TaskEnv:
    return _TaskEnv(version, "foraging.views.reversal:Reversal", 4000, options)


_NOISY = {"sensitivity": (1.0, 2.0), "optimum_spread": (1.0, 2.0)}
_ENTRIES = {
    "artifact-2": _artifact(3, 2),
    "artifact-10": _artifact(3, 10),
    "artifact-50": _artifact(3, 50),
    "foraging-dense": _forager(food_sources=400, fixed_season=0),
    "foraging-sparse": _forager(food_sources=20, fixed_season=0),
    # The season turns as measuring begins. Small sources let the old food run out soon, and at
    # q = 2 the luck of the first bite (1 in 400) would drown the agent's own part.
    "foraging-recovery": _forager(
        food_sources=20, season_length=2000, max_food=10, success_exponent=1
    ),
    # What was learned 550 steps ago is half out of date, so the measured half is a steady state.
    "tracking-10": _artifact(2, 10, optimum_drift=0.01),
    "artifact-10-hard": _artifact(2, 10, tier="hard"),
    "artifact-rugged": _TaskEnv(2, "artifact.views.rugged:Rugged", 5000, {}),
    "foraging-reversal": _reversal(2, season_length=50, reliability=0.8),
    "commons": _TaskEnv(1, "foraging.views.commons:Commons", 4000, {"players": 8}),
    # The ladders have the ranges for training here. They are scored on those in HELD_OUT.
    "reversal-easy": _reversal(1, vary={"season_length": (50, 150), "reliability": (0.9, 1.0)}),
    "reversal-medium": _reversal(1, vary={"season_length": (20, 100), "reliability": (0.7, 0.8)}),
    "reversal-hard": _reversal(1, vary={"season_length": (200, 1000), "reliability": (0.55, 0.58)}),
    "artifact-easy": _artifact(1, 2, vary=_NOISY),
    "artifact-medium": _artifact(1, 10, vary=_NOISY | {"optimum_drift": (0.0, 0.005)}),
    "artifact-hard": _artifact(
        1, 10, vary={"sensitivity": (0.5, 8.0), "optimum_spread": (1.0, 4.0)}
    ),
}
TASK_IDS = {name: f"handaxe/{name}-v{entry.version}" for name, entry in _ENTRIES.items()}

_NOISIER = {"sensitivity": (0.5, 1.0), "optimum_spread": (2.0, 3.0)}
HELD_OUT = {
    "reversal-easy": {"season_length": (150, 250), "reliability": (0.85, 0.9)},
    "reversal-medium": {"season_length": (100, 200), "reliability": (0.63, 0.7)},
    "reversal-hard": {"season_length": (1000, 2000), "reliability": (0.53, 0.55)},
    "artifact-easy": _NOISIER,
    "artifact-medium": _NOISIER | {"optimum_drift": (0.005, 0.01)},
    # Only an agent who infers how noisy its trials are comes near the ceiling.
    "artifact-hard": {"sensitivity": (0.05, 0.2), "optimum_spread": (4.0, 6.0)},
}


def register_tasks() -> None:
    for name, entry in _ENTRIES.items():
        gymnasium.register(
            TASK_IDS[name],
            entry_point=f"handaxe.envs.{entry.view}Env",
            vector_entry_point=f"handaxe.envs.{entry.view}VectorEnv",
            max_episode_steps=entry.steps,
            kwargs=entry.options,
        )
