"""`Forager-v0`: one immortal forager through the seasons."""

from collections.abc import Mapping
from typing import Any

from handaxe.envs.core.checks import whole
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.declared import Declared
from handaxe.envs.foraging.views.accompanied import AccompaniedForagers
from handaxe.envs.foraging.views.episodes import Changes, WorldKeywords, WorldSetup
from handaxe.envs.foraging.views.lone import LoneForagers
from handaxe.envs.interfaces.batch import SingleView
from handaxe.envs.interfaces.vector import VectorView

CELLS_PER_SOURCE = 20  # unless food_sources is given
_OF_NUMBERS = ("initial_population", "max_population")
_OF_BIRTH_AND_DEATH = (
    "max_age",
    "max_energy",
    "min_population",
    "lamarckian",
    "life_cycle",
    "generation_steps",
)


def _foragers(
    count: int,
    /,
    companions: int = 0,
    learner: Any = None,
    learner_settings: Mapping[str, Any] | None = None,
    schedule: Changes = None,
    observation: str = "bits",
    **fields: Any,
) -> LoneForagers | AccompaniedForagers:
    population = 1 + whole("companions", companions)
    fixed = {"immortal": True, **dict.fromkeys(_OF_NUMBERS, population)}
    fixed |= {name: getattr(ForagingConfig, name) for name in _OF_BIRTH_AND_DEATH}
    _check_fixed(fields, fixed)
    cells = whole("size", fields.get("size", ForagingConfig.size), 1) ** 2
    fields.setdefault("food_sources", max(cells // CELLS_PER_SOURCE, 1))
    setup = WorldSetup(schedule, observation, **fields | fixed)
    for config in setup.configs:
        _check_fixed(vars(config), fixed)
    if population > 1:
        learner = "perceptron" if learner is None else learner
        return AccompaniedForagers(count, setup, learner, learner_settings)
    if learner is not None or learner_settings:
        raise ValueError("learner and learner_settings need companions of at least 1")
    if setup.config.crowding != "none":
        raise ValueError(f"crowding={setup.config.crowding!r} needs companions of at least 1")
    # Worlds in a stack share their rules, and nothing deals them alleles.
    if setup.schedule.changes or (setup.config.parts and Declared(setup.config, {}).loci):
        return AccompaniedForagers(count, setup, None, None)
    return LoneForagers(count, setup.config, observation)


def _check_fixed(given: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    for name, value in fixed.items():
        if given.get(name, value) != value:
            advice = (
                "companions=n gives n other foragers"
                if name in _OF_NUMBERS
                else "Foraging-v0 and ForagingSlots-v0 have births and deaths"
            )
            raise ValueError(
                f"{name} cannot be {given[name]!r} in Forager-v0, where nobody is born or dies: "
                f"{advice}"
            )


class ForagerEnv(SingleView):
    """Takes the keywords of `_foragers`, and a config's fields."""

    keywords = WorldKeywords(_foragers, fixed=("immortal", *_OF_NUMBERS, *_OF_BIRTH_AND_DEATH))


class ForagerVectorEnv(VectorView):
    keywords = ForagerEnv.keywords
