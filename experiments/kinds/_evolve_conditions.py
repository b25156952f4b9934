"""The settings of a study of `evolve`: checked, filled in, and turned back into keywords."""

import inspect
from dataclasses import asdict
from typing import Any, NamedTuple

from handaxe.agents import RecordedSettings, unused_settings
from handaxe.agents.engine.settings import QSettings
from handaxe.agents.protocol import Portable
from handaxe.agents.registry import LEARNERS, find_learner, learner_name
from handaxe.envs.core.checks import fits_in_memory, flag, whole
from handaxe.envs.core.declaring import REQUIRED, settings_of
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.census import BYTES_PER_CENSUS
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.foraging.parts import PartError, find_part
from handaxe.experiments.evolution import Evolution, evolve
from handaxe.experiments.evolution.islands import Islands
from handaxe.experiments.evolution.running import PORTABLE
from handaxe.experiments.evolution.setups import (
    Setup,
    Setups,
    checked_schedule,
    refuse_late_changes,
)
from handaxe.experiments.kinds import Condition
from handaxe.experiments.storage.keys import (
    Settings,
    defaults_of,
    flatten,
    plain,
    section,
    unknown_key,
)

DEFAULTS = {
    key: defaults_of(evolve)[key] for key in ("learner", "steps", "record_every", "genealogy")
}
DEFAULTS |= defaults_of(ForagingConfig, "world.") | defaults_of(Islands, "islands.")
DEFAULTS |= {"world.parts": {}}


class Trial(NamedTuple):
    """What building a run tells about its learner."""

    settings: Settings
    defaults: Settings
    unused: dict[str, str]
    portable: bool = True
    gains_skill: bool = True
    on_torch: bool = False


def keywords_of(settings: Settings, keep: list[str]) -> dict[str, Any]:
    """Those of `Evolution`, but for the seed."""
    keywords = {name: section(settings, name) for name in ("measures", "schedule")}
    return keywords | {
        "config": _built(ForagingConfig, "world", settings),
        "learner": settings["learner"],
        "learner_settings": RecordedSettings(section(settings, "learner_settings")),
        "record_every": settings["record_every"],
        "diets": "diets" in keep,
        "average_measures": bool(keywords["measures"]),
        "genealogy": flag("genealogy", settings["genealogy"]) or "genealogy" in keep,
    }


def checked_condition(given: Settings, keep: list[str], trials: dict[str, Trial]) -> Condition:
    """`trials` remembers those of earlier conditions."""
    chosen = DEFAULTS | given
    steps = whole("steps", chosen["steps"], 1, LONGEST_RUN)
    every = whole("record_every", chosen["record_every"], 1, LONGEST_RUN)
    if not isinstance(chosen["learner"], str):
        raise ValueError(f"learner must be a name or a 'module:name', got {chosen['learner']!r}")
    settings: Settings = {
        "learner": learner_name(chosen["learner"]),
        "steps": steps,
        "record_every": every,
    }
    settings["genealogy"] = chosen["genealogy"]
    keywords = keywords_of(given | settings, keep)
    world, schedule = keywords["config"], checked_schedule(keywords["schedule"])
    refuse_late_changes(schedule, steps)
    islands: Islands = _built(Islands, "islands", given)
    if section(given, "islands") and "islands.count" not in given:
        raise ValueError("islands.count is missing: say how many islands there are")
    rows = 1 + -(-(steps - 1) // every)
    causes: Settings = {"steps": steps, "record_every": every}
    causes |= {"islands.count": islands.count} if islands.count > 1 else {}
    fits_in_memory(3 * BYTES_PER_CENSUS * rows * islands.count + world.memory, **causes)

    # A world matters to a trial only by its shape, unless a schedule is to change it.
    shape = world.max_population, world.inputs, world.lamarckian, world.memory, list(world.parts)
    if (identity := repr(keywords | ({} if schedule else {"config": shape}))) not in trials:
        trials[identity] = _tried(keywords)
    trial = trials[identity]
    _check_moving(settings["learner"], trial, islands, keep, Setups(Setup(world, {}), schedule))

    settings |= {"world": asdict(world), "learner_settings": trial.settings}
    settings |= {"islands": asdict(islands), "measures": keywords["measures"]}
    settings |= {"schedule": {step: changes for step, changes in schedule.items() if changes}}
    settings = flatten(plain("a setting", {k: v for k, v in settings.items() if v != {}}))
    defaults = DEFAULTS | trial.defaults
    for name in world.parts:
        settings[f"world.parts.{name}"] = {}  # which tells of a part that keeps all its defaults
        for key, (_, default) in settings_of(find_part(name)).items():
            if default is not REQUIRED:
                defaults[f"world.parts.{name}.{key}"] = plain(key, default)
    idle = _idle_islands(islands, steps)
    if not trial.gains_skill and world.skill_gain:
        idle["world.skill_gain"] = f"learner {settings['learner']!r} gains no skill"
    return Condition(
        settings=settings,
        defaults=defaults,
        used={} if trial.gains_skill else {"world.skill_gain": 0.0},
        unused={key: why for key, why in idle.items() if settings[key] != defaults[key]}
        | {f"learner_settings.{name}": why for name, why in trial.unused.items()},
        work=steps * world.max_population * islands.count,
        rows=rows,
        memory=world.memory,
        libraries=("torch", "stable-baselines3") * trial.on_torch,
        islands=islands.count,
        interval=islands.interval,
    )


def _check_moving(
    learner: str, trial: Trial, islands: Islands, keep: list[str], setups: Setups
) -> None:
    several = islands.count > 1
    if several and "worlds" in keep:
        raise ValueError("keep cannot hold 'worlds' when islands.count is above 1")
    if not trial.portable and (several or "worlds" in keep):
        rule = "islands.count must be 1" if several else "keep cannot hold 'worlds'"
        raise ValueError(
            f"{rule} for learner {learner!r}: to be moved or saved, it needs {PORTABLE}"
        )
    worlds = [setup.config for setup in setups.all]
    most = worlds[0].initial_population * islands.count
    crowded = most > worlds[0].max_population or not all(own.immortal for own in worlds)
    if several and islands.migration_rate and crowded and any(own.immortal for own in worlds):
        raise ValueError(
            "world.immortal cannot hold where migrants may overfill an island, since the surplus "
            "is culled; give each island a max_population that has room for everyone"
        )


def _idle_islands(islands: Islands, steps: int) -> dict[str, str]:
    """One island, or a rate of 0, says outright that nobody migrates. A long interval does not."""
    if islands.count > 1 and islands.migration_rate > 0 and islands.interval >= steps:
        keys = ["islands.topology", "islands.migration_rate"]
        return dict.fromkeys(keys, "the run ends before islands.interval has passed")
    return {}


def _built(kind: Any, name: str, given: Settings) -> Any:
    try:
        return kind(**section(given, name))
    except ValueError as error:
        raise ValueError(f"{name}.{error}") from error


def _tried(keywords: dict[str, Any]) -> Trial:
    name, given = keywords["learner"], dict(keywords["learner_settings"])
    _check_keywords(name, given)
    try:
        learner = Evolution(**keywords, seed=0).learner
    except (ValueError, TypeError) as error:
        if isinstance(error, PartError) or str(error).startswith(("measure", "schedule")):
            raise
        raise ValueError(f"learner {name!r} with learner_settings {given}: {error}") from error
    except ImportError:
        raise
    except Exception:
        if name in LEARNERS:
            raise
        return Trial(given, {}, {})  # no fault of the study's: each such run will report it
    defaults: Settings = {}
    if name in LEARNERS and isinstance(checked := getattr(learner, "settings", None), QSettings):
        given |= asdict(checked)
        defaults = _plain_defaults(type(checked), "learner_settings.")
        defaults["learner_settings.learning"] = True  # for `reactive` too, as in released seeds
    return Trial(
        given,
        defaults,
        unused_settings(learner) if name in LEARNERS else {},
        isinstance(learner, Portable),
        getattr(learner, "gains_skill", True),
        on_torch=name in LEARNERS and _uses_torch(name, given),
    )


def _uses_torch(name: str, settings: Settings) -> bool:
    """The libraries behind a user's learner are found from its code."""
    named = any(word in repr((name, settings)) for word in ("'deep-torch'", "'sb3-dqn", ".zip'"))
    return named or settings.get("device", "cpu") != "cpu"


def _check_keywords(name: str, keywords: Settings) -> None:
    try:
        factory = find_learner(name)
    except Exception as error:  # importing the user's module runs the user's code
        if ":" not in name:
            raise
        raise ValueError(f"learner {name!r} cannot be imported: {error!r}") from error
    if not callable(factory):
        raise ValueError(f"learner {name!r} must be a class or a function that makes a learner")
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [f"learner_settings.{parameter.name}" for parameter in parameters]
        for key in (f"learner_settings.{keyword}" for keyword in keywords):
            if not known:
                raise ValueError(f"unknown key {key!r}: learner {name!r} takes no settings")
            if key not in known:
                raise unknown_key(key, known)


def _plain_defaults(maker: Any, prefix: str) -> Settings:
    plain_types = (int, float, str, tuple, dict, type(None))
    found = defaults_of(maker, prefix).items()
    return flatten({key: plain(key, own) for key, own in found if isinstance(own, plain_types)})
