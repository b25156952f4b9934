"""Studies of `invade`. A run is one replicate, and its `growth` is the mutants' rate."""

from dataclasses import replace
from types import MappingProxyType
from typing import Any

from handaxe.agents.registry import outside_inputs
from handaxe.envs.core.arrays import Arrays
from handaxe.experiments.evolution import RunSpec
from handaxe.experiments.invasion.plan import SETTLE, STEPS, InvasionPlan
from handaxe.experiments.invasion.running import Invasion
from handaxe.experiments.kinds import Condition, Job, Kind, Simulation, Tables
from handaxe.experiments.kinds.evolve import Evolve
from handaxe.experiments.storage.keys import Settings, section

_OF_RUN = ("world", "learner", "learner_settings", "compiled")
_DEFAULTS = {"settle": SETTLE, "steps": STEPS, "share": None}


class Invade(Kind):
    unit = "agent-steps"
    labels = MappingProxyType({"growth": "the mutants' growth rate, a step"})
    window = "the counted steps"
    undrawn = ("share", "mutants_lost", "control_lost")
    recording = ("compiled",)

    def __init__(self) -> None:
        self._evolve = Evolve()

    def keys(self) -> list[str]:
        of_run = _of_run(dict.fromkeys(self._evolve.keys()))
        return [*of_run, *_DEFAULTS, "resident.*", "mutant.*"]

    def condition(self, given: Settings, keep: list[str]) -> Condition:
        residents, plan = self._evolve.condition(_of_run(given), []), _plan(given)
        named = {
            key: value for key, value in given.items() if key.startswith(("resident", "mutant"))
        }
        lengths = {
            "settle": int(given.get("settle", SETTLE)),
            "steps": plan.steps,
            "share": plan.share,
        }
        condition = replace(
            residents,
            settings=_of_run(residents.settings) | named | lengths,
            defaults=residents.defaults | _DEFAULTS,
            work=(plan.settle + plan.steps) * plan.run.world.max_population,
            rows=1,
            files=tuple(outside_inputs(plan.run.learner, plan.run.learner_settings)[1]),
        )
        if plan.two_learners:  # the mutants may gain skill where the residents do not
            idle, unused = (
                {key: why for key, why in reasons.items() if key != "world.skill_gain"}
                for reasons in (condition.idle, condition.unused)
            )
            return replace(condition, idle=idle, unused=unused, used={})
        return condition

    def start(self, job: Job, island: int) -> Simulation:
        return Invading(job)


class Invading(Simulation):
    """The residents settle within the first call of `advance`, since only later steps count."""

    def __init__(self, job: Job) -> None:
        self.invasion = Invasion(_plan(job.settings), job.seed)

    @property
    def done(self) -> int:
        return max(self.invasion.world.time - self.invasion.plan.settle, 0)

    @property
    def died_out(self) -> bool:
        return self.invasion.died_out

    def advance(self, steps: int) -> None:
        self.invasion.advance_to(self.invasion.plan.settle + self.done + steps)

    def get_state(self) -> Arrays:
        return self.invasion.get_state()

    def set_state(self, arrays: Arrays) -> None:
        self.invasion.set_state(arrays)

    def tables(self) -> Tables:
        result, world = self.invasion.result(), self.invasion.world
        summary: dict[str, Any] = {"extinct_at": world.time - 1 if self.died_out else None}
        history = {"step": [self.invasion.plan.steps - 1], "growth": [result["growth"]]}
        return Tables(summary | result, {"history": history})


def _of_run(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key.partition(".")[0] in _OF_RUN}


def _plan(settings: Settings) -> InvasionPlan:
    tables = section(settings)
    spec = RunSpec(**{name: tables.pop(name) for name in _OF_RUN if name in tables})
    return InvasionPlan(spec, **tables)
