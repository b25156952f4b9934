"""Studies of `evolve`: dotted keys as a checked `RunSpec`, and its run as a `Simulation`."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from handaxe.agents.brain import is_brain
from handaxe.agents.engine.settings import QSettings
from handaxe.agents.population import spec_for
from handaxe.agents.protocol import Portable
from handaxe.agents.registry import BRAINS, LEARNERS, find_learner, outside_inputs
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, whole
from handaxe.envs.core.declaring import REQUIRED, settings_of
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.census import BYTES_PER_CENSUS, MEANS, MIDDLES, RUNNING_TOTALS
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.foraging.declared import Declared
from handaxe.envs.foraging.schedule import find_idle
from handaxe.envs.foraging.state import obituary_of
from handaxe.experiments.evolution import Evolution, RunSpec, checking, evolve
from handaxe.experiments.evolution.checking import LearnerFacts
from handaxe.experiments.evolution.islands import Island, Migrants
from handaxe.experiments.evolution.plots import LABELS
from handaxe.experiments.evolution.records import measures_for
from handaxe.experiments.evolution.spec import OF_LEARNER, Islands
from handaxe.experiments.evolution.trees import needed_tskit
from handaxe.experiments.kinds import Condition, Job, Kind, Simulation, Tables
from handaxe.experiments.kinds._evolve_tables import after_extinction, joined_tables, tables_of
from handaxe.experiments.storage import keys
from handaxe.experiments.storage.keys import Settings, defaults_of, flatten, plain, section

# Every field of a RunSpec is a key of a study, but for those that the study sets itself.
_NO_KEYS = ("learning", "diets", "average_measures", "threads")
_SINGLE = {
    name: default
    for name, default in defaults_of(RunSpec).items()
    if isinstance(default, int | float | str | tuple | None) and name not in _NO_KEYS
}
DEFAULTS = _SINGLE | {"steps": defaults_of(evolve)["steps"]}
DEFAULTS |= defaults_of(ForagingConfig, "world.") | defaults_of(Islands, "islands.")
DEFAULTS |= {"world.parts": {}}
_ON_TORCH = ("deep-torch", "sb3-dqn", "sb3-dqn-shared")

KnownFacts = dict[str, list[LearnerFacts]]  # by all that a learner is built from


class Evolve(Kind):
    unit = "agent-steps"
    labels = MappingProxyType(LABELS)
    undrawn = ("season", *RUNNING_TOTALS)
    tables = (
        "history",
        "aptitude_histogram",
        "averages",
        "late_aptitudes",
        "histograms",
        "late_shares",
        "islands",
        "selection",
        "island_selection",
    )
    extras = ("individuals", "diets", "genealogy", "worlds")
    suffixes = MappingProxyType({"worlds": "npz", "trees": "trees"})
    recording = ("record_every", "measures", "genealogy", "selection", "compiled")

    def __init__(self) -> None:
        self._known: KnownFacts = {}  # so that conditions with one learner build it once

    def keys(self) -> list[str]:
        named = [key for key in DEFAULTS if key != "world.parts"]
        named += defaults_of(QSettings, "learner_settings.")
        return [*named, "learner_settings.*", "world.parts.*", "measures.*", "schedule.*"]

    def condition(self, given: Settings, keep: list[str]) -> Condition:
        steps = whole("steps", given.get("steps", DEFAULTS["steps"]), 1, LONGEST_RUN)
        if not isinstance(given.get("learner", ""), str):
            raise ValueError(f"learner must be a name or a 'module:name', got {given['learner']!r}")
        spec = _spec_of(given, keep)
        spec.check_length(steps)
        if section(given, "islands") and "islands.count" not in given:
            raise ValueError("islands.count is missing: say how many islands there are")
        if spec.genealogy:
            needed_tskit()
        facts = _facts(spec, self._known)
        learner, declared = facts[0], Declared(spec.world, facts[0].traits, spec.selection or ())
        measures_for(spec, declared.means)
        _check_moving(spec, learner, keep)
        rows = 1 + -(-(steps - 1) // spec.record_every)

        settings, defaults = _filled(spec, steps, learner)
        settings["genealogy"] = bool(given.get("genealogy"))  # `keep` is no part of a condition
        idle, unused = _idle_and_unused(spec, facts, settings, defaults)
        return Condition(
            settings=settings,
            defaults=defaults,
            used={} if learner.gains_skill else {"world.skill_gain": 0.0},
            idle=idle,
            unused=unused,
            work=steps * spec.world.max_population * spec.islands.count,
            rows=rows,
            memory=_memory(spec, steps, learner, declared),
            files=tuple(outside_inputs(str(settings["learner"]), spec.learner_settings)[1]),
            libraries=("torch", "stable-baselines3") if _uses_torch(spec, learner) else (),
            islands=spec.islands.count,
            interval=spec.islands.interval,
        )

    def start(self, job: Job, island: int) -> Simulation:
        return Evolving(job, island)

    def join(self, job: Job, islands: Sequence[Tables]) -> Tables:
        return joined_tables(job, islands)

    def completed(
        self, name: str, table: pd.DataFrame, settings: Settings, summary: Mapping[str, Any]
    ) -> pd.DataFrame:
        return after_extinction(name, table, settings["steps"], settings["record_every"], summary)

    def predict(self, settings: Settings, times: NDArray[Any]) -> pd.DataFrame | None:
        from handaxe.experiments.analysis.predictions import predict_foraging

        return predict_foraging(settings, times)

    def prediction_seconds(self, settings: Settings) -> float:
        from handaxe.experiments.analysis.predictions import LONGEST_PREDICTION, foraging_model
        from handaxe.theory import NotModelled

        try:
            foraging_model(settings)
        except NotModelled:
            return 0.0
        plastic = "world.parts.plasticity.cost" in settings
        return float(min(settings["steps"], LONGEST_PREDICTION) * (1.8e-3 if plastic else 6e-4))

    def distributions(
        self, settings: Settings, read: Callable[[str], Any]
    ) -> dict[str, tuple[NDArray[Any], NDArray[Any]]]:
        found = {}
        if (table := read("late_shares")) is not None:
            for trait, rows in table.to_pandas().groupby("trait", sort=False):
                found[trait] = rows["value"].to_numpy(), rows["share"].to_numpy()
        # Without food, aptitude only drifts.
        if settings["world.food_sources"] and (table := read("late_aptitudes")) is not None:
            found["aptitude"] = MIDDLES, table["share"].to_numpy()
        return found

    def limits(self, column: str) -> tuple[float, float]:
        if column in ("mean_aptitude", "mean_skill") or column.startswith("share_"):
            return 0, 1
        if column in ("specialization", "split"):
            return 0, 0.5
        return 0 if column in LABELS or column.startswith("sd_") else -math.inf, math.inf

    def cycle(self, settings: Settings) -> int | None:
        seasons = section(settings, "world.parts.seasons")
        changing = any("season" in key for key in settings if key.startswith("schedule."))
        if changing or seasons.get("random") or settings["world.fixed_season"] is not None:
            return None
        equal = [settings["world.season_length"]] * settings.get("world.food_types", 2)
        return int(sum(seasons.get("lengths") or equal))


class Evolving(Simulation):
    def __init__(self, job: Job, island: int) -> None:
        # To check the defaults again would take as long as a short run.
        chosen = {k: value for k, value in job.settings.items() if DEFAULTS.get(k, ...) != value}
        self._job, spec = job, _spec_of(chosen, job.keep)
        self.run: Evolution
        if spec.islands.count > 1:
            self.run = self._island = Island(spec, job.seed, island)
        else:
            self.run = Evolution.as_stored(spec, job.seed)

    @property
    def done(self) -> int:
        return self.run.world.time

    @property
    def died_out(self) -> bool:
        return not self.run.world.population

    def advance(self, steps: int) -> None:
        self.run.advance(steps, progress=lambda steps: None)  # the study shows its own

    def get_state(self) -> Arrays | None:
        return self.run.get_state() if isinstance(self.run.learner, Portable) else None

    def set_state(self, arrays: Arrays) -> None:
        self.run.set_state(arrays)

    def emigrate(self) -> Mapping[int, Migrants]:
        return self._island.emigrate()

    def immigrate(self, arrivals: Sequence[Migrants]) -> None:
        self._island.immigrate(arrivals)

    def tables(self) -> Tables:
        return tables_of(self.run, self._job)


def _spec_of(settings: Settings, keep: list[str]) -> RunSpec:
    tables = section(settings)
    tables.pop("steps", None)
    tables |= {"diets": "diets" in keep, "average_measures": bool(tables.get("measures"))}
    spec = RunSpec(**tables, threads=1)  # a study gives its cores to other runs
    return replace(spec, genealogy=True) if "genealogy" in keep else spec


def _filled(spec: RunSpec, steps: int, learner: LearnerFacts) -> tuple[Settings, Settings]:
    """All settings under dotted keys, and their defaults."""
    of_learner, defaults = dict(spec.learner_settings), dict(DEFAULTS)
    checked = learner.settings.get(OF_LEARNER)
    if spec.learner in LEARNERS and isinstance(checked, QSettings):
        of_learner |= vars(checked)
        defaults |= _learner_defaults(type(checked))  # type: ignore[arg-type]
    elif spec.learner in BRAINS and checked:
        of_learner |= vars(checked)
        usual: dict[str, Any] = checked.defaults() | {"heritable": {}}
        defaults |= _plain_defaults({OF_LEARNER + name: usual[name] for name in usual})
    tables = {
        "world": vars(spec.world),
        "learner_settings": of_learner,
        "islands": vars(spec.islands),
        "measures": spec.measures,
        "schedule": {step: changes for step, changes in spec.schedule.items() if changes},
    }
    settings = {name: getattr(spec, name) for name in _SINGLE} | {"steps": steps}
    settings = flatten(plain("a setting", settings | {k: v for k, v in tables.items() if v}))
    for name in spec.world.parts:
        settings[f"world.parts.{name}"] = {}  # which tells of a part that keeps all its defaults
        of_part = {f"world.parts.{name}.{k}": v.default for k, v in settings_of(name.kind).items()}
        defaults |= _plain_defaults(of_part)
    return settings, defaults


def _idle_and_unused(
    spec: RunSpec, facts: list[LearnerFacts], settings: Settings, defaults: Settings
) -> tuple[dict[str, str], dict[str, str]]:
    """As a `Condition` has them, for the study to judge over all of its conditions."""
    idleness = checking.idleness(spec, facts)
    reasons = idleness.settings | spec.islands.idle(settings["steps"])
    idle, unused = {}, {}
    for key, value in settings.items():
        if found := find_idle(reasons, key.removeprefix("world.")):
            idle[key] = found.reason
            if not found.switched_off and value != defaults.get(key):
                unused[key] = found.reason
    for (step, key), found in idleness.changes.items():
        unused[f"schedule.{step}.{key}"] = found.reason
    if not any(learner.gains_skill for learner in facts):  # and a study has no forks that might
        idle["world.skill_gain"] = f"learner {spec.learner!r} gains no skill"
        if spec.world.skill_gain not in (0, ForagingConfig.skill_gain):
            unused["world.skill_gain"] = idle["world.skill_gain"]
    return idle, unused


def _memory(spec: RunSpec, steps: int, learner: LearnerFacts, declared: Declared) -> int:
    """The bytes of one island. The records of all must fit in one place, where they are joined."""
    more_columns = len(declared.means) - len(MEANS) + len(spec.measures)
    records = (BYTES_PER_CENSUS + 8 * more_columns) * steps / spec.record_every
    causes: Settings = {"steps": steps, "record_every": spec.record_every}
    if spec.diets:
        row_bytes = 8 * (len(obituary_of(spec.world)) + len(declared.columns))
        records += row_bytes * checking.likely_deaths(spec.world, steps)
        causes["keep"] = ["diets"]
    if spec.islands.count > 1:
        causes["islands.count"] = spec.islands.count
    fixed, records = spec.world.memory + learner.nbytes, checking.COPIES * records
    fits_in_memory(fixed + records * spec.islands.count, **causes)
    return int(fixed + records)


def _check_moving(spec: RunSpec, learner: LearnerFacts, keep: list[str]) -> None:
    several = spec.islands.count > 1
    if several and "worlds" in keep:
        raise ValueError("keep cannot hold 'worlds' when islands.count is above 1")
    if not learner.portable and (several or "worlds" in keep):
        rule = "islands.count must be 1" if several else "keep cannot hold 'worlds'"
        raise ValueError(
            f"{rule} for learner {spec.learner!r}: to be moved or saved, "
            f"it needs {checking.PORTABLE}"
        )


def _facts(spec: RunSpec, known: KnownFacts) -> list[LearnerFacts]:
    """A learner may be any function, so building it is the only way to know it."""
    stages = spec.stages.configs
    inputs = [(stage.learner_settings, stage.world.lamarckian) for stage in stages]
    identity = repr((spec.learner, spec_for(spec.world, 0), inputs))
    if identity not in known:
        name, given = spec.learner, dict(spec.learner_settings)
        _check_keywords(name, given)
        try:
            learner = checking.build_learner(stages[0], seed=0)
        except (ValueError, TypeError) as error:
            raise ValueError(f"learner {name!r} with learner_settings {given}: {error}") from error
        except Exception as error:
            if name in LEARNERS or isinstance(error, ImportError):
                raise
            # No fault of the study's. Each run of this condition will report it.
            return [LearnerFacts({}, {}, gains_skill=True, portable=True, nbytes=0)] * len(stages)
        known[identity] = checking.facts_by_stage(spec, learner, stages[0])
    return known[identity]


def _uses_torch(spec: RunSpec, learner: LearnerFacts) -> bool:
    """The libraries behind a user's learner are found from its code."""
    names = [spec.learner]
    if spec.learner == "mixture":
        mixture: Any = learner.settings[OF_LEARNER]
        names = [str(member).lower() for member, _ in mixture.recipes().values()]
    files = outside_inputs(spec.learner, spec.learner_settings)[1]
    return any(name in _ON_TORCH for name in names) or any(f.suffix == ".zip" for f in files)


def _check_keywords(name: str, keywords: Settings) -> None:
    factory = find_learner(name)
    if not callable(factory):
        raise ValueError(f"learner {name!r} must be a class or a function that makes a learner")
    if is_brain(factory):
        return  # which checks its settings itself
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [OF_LEARNER + parameter.name for parameter in parameters]
        for key in (OF_LEARNER + keyword for keyword in keywords):
            if not known:
                raise ValueError(f"unknown key {key!r}: learner {name!r} takes no settings")
            if key not in known:
                raise keys.unknown_key(key, known)


@cache
def _learner_defaults(kind: type) -> Settings:
    # `learning` is true for `reactive` too, whose seeds depend on this.
    return _plain_defaults(defaults_of(kind, OF_LEARNER) | {f"{OF_LEARNER}learning": True})


def _plain_defaults(defaults: Settings) -> Settings:
    return flatten({k: plain(k, value) for k, value in defaults.items() if value is not REQUIRED})
