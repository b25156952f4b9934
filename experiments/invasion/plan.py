"""Who invades whom, checked, and the run in which that is measured."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from handaxe.agents.protocol import is_built, traits_of
from handaxe.envs.core.arrays import Arrays, within
from handaxe.envs.core.checks import real, whole
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.foraging.declared import Declared
from handaxe.envs.foraging.parts import Part, Trait
from handaxe.envs.foraging.saved_state import ranges
from handaxe.envs.foraging.traits import KIND
from handaxe.experiments.evolution import RunSpec, checking

LINE = "invading_line"
LINES = RESIDENT, MUTANT, CONTROL = range(3)  # the control is a marked line of residents
MEMBERS = ("resident", "mutant", "resident")  # of a mixture, by line
SETTLE, STEPS = 1000, 5000


class Lines(Part):
    """A line is one gene, which under sex comes from either parent."""

    invading_line = Trait(0, 2, RESIDENT, mutation=0, recorded=False)


class MaternalLines(Part):
    """A line follows the parent who bore the child, as the kind of its brain does."""

    invading_line = Trait(kinds=("resident", "mutant", "control"), recorded=False)


class InvasionPlan:
    """See `invade` for the arguments."""

    run: RunSpec  # with the marker of the lines, and a mixture if there are two learners
    types: Arrays  # the value in each line, for every column of the traits that breed true

    def __init__(
        self,
        spec: RunSpec,
        resident: Mapping[str, Any] | None = None,
        mutant: Any = None,
        settle: int = SETTLE,
        steps: int = STEPS,
        share: float | None = None,
    ) -> None:
        check_steady(spec)
        if not isinstance(resident, Mapping | None):
            raise ValueError(f"resident must be a dict of traits and values, got {resident!r}")
        if not mutant:
            raise ValueError("mutant must give the values of some traits, or another learner")
        of_mutant = dict(mutant) if isinstance(mutant, Mapping) else {"learner": mutant}
        self.two_learners = bool(of_mutant.keys() & {"learner", "learner_settings"})
        if self.two_learners:
            spec = _with_both_learners(spec, of_mutant)
        parts: dict[Any, Any] = {MaternalLines if self.two_learners else Lines: {}}
        self.run = replace(spec, world=spec.world.changed({"parts": parts}))

        learner: Any = checking.portable(checking.build_learner(self.run, seed=0))
        traits = dict(traits_of(learner))
        if self.two_learners:
            for name, trait in traits_of(learner.members["resident"]).items():
                traits[name] = replace(traits[name], initial=trait.initial)
        self.types = _types(Declared(spec.world, traits), resident or {}, of_mutant)
        if self.two_learners:
            self.types[KIND] = np.array([traits[KIND].kinds.index(label) for label in MEMBERS])

        world, turnover, generation = spec.world, 1, 1
        if world.replaced:
            turnover = world.generation_steps
            generation = turnover * world.max_population // world.replaced
        cycle = math.lcm(turnover, _season_cycle(world))
        settle = max(whole("settle", settle, 2, LONGEST_RUN), 2 * generation)
        steps = max(whole("steps", steps, 1, LONGEST_RUN), generation)
        self.settle, self.steps = _rounded_up(settle, 2 * turnover), _rounded_up(steps, cycle)
        self.share = None if share is None else real("share", share, 0, 0.25)
        if self.settle + self.steps > LONGEST_RUN:
            raise ValueError(
                f"settle={self.settle:,} and whole cycles of {cycle:,} steps make a run of over "
                f"{LONGEST_RUN:,} steps. For a season that never ends, use fixed_season"
            )


def check_steady(spec: RunSpec) -> None:
    if spec.world.immortal:
        raise ValueError("nobody can invade an immortal world, in which nobody is born or dies")
    if is_built(spec.learner):
        raise ValueError("an invasion builds many learners, so give a name, a class or a function")
    for name in ("schedule", "islands", "learning"):
        if getattr(spec, name) != getattr(RunSpec, name):
            raise ValueError(f"{name} cannot be set for an invasion")


def _with_both_learners(spec: RunSpec, mutant: dict[str, Any]) -> RunSpec:
    """This takes the keys of the learner out of `mutant`."""
    shared = spec if "learner" not in mutant else RunSpec(learner=mutant.pop("learner"))
    other = shared.changed({"learner_settings": mutant.pop("learner_settings", {})})
    check_steady(other)
    members = {
        label: {"learner": each.learner, **each.learner_settings}
        for label, each in (("resident", spec), ("mutant", other))
    }
    mixture = {"shares": {"resident": 1, "mutant": 0}, "members": members}
    return replace(spec, learner="mixture", learner_settings=mixture)


def _types(declared: Declared, resident: Mapping[str, Any], mutant: Mapping[str, Any]) -> Arrays:
    of_resident = _by_column(declared, "resident", resident)
    of_mutant = _by_column(declared, "mutant", mutant)
    for column in [column for column in of_mutant if column not in of_resident]:
        if column == "aptitude":
            of_resident[column] = declared.config.initial_aptitude
        elif declared.columns[column].mutation is not None:
            of_resident[column] = float(declared.columns[column].initial)
        else:
            raise ValueError(f"resident must give the allele of {column} too")
    of_mutant = of_resident | of_mutant
    for name, locus in declared.loci.items():
        columns = locus.columns(name)
        if declared.config.sexual and locus.ploidy == 2 and columns[0] in of_resident:
            # A rare allele meets only the residents' in a mate, so its carriers have one copy.
            for first, second in zip(columns[::2], columns[1::2], strict=True):
                common = of_resident[first]
                if of_resident[second] != common:
                    raise ValueError(f"under sex, residents with two alleles of {name} segregate")
                if common not in (of_mutant[first], of_mutant[second]):
                    if np.ndim(mutant[name]):
                        raise ValueError(f"under sex, a rare mutant has one new copy of {name}")
                    of_mutant[second] = common
    return {
        column: np.array([value, of_mutant[column], value]) for column, value in of_resident.items()
    }


def _by_column(declared: Declared, owner: str, given: Mapping[str, Any]) -> dict[str, float]:
    """One number stands for every element of a vector, and every copy of a gene."""
    values: dict[str, float] = {}
    names = [declared.heritable(key) for key in given]
    for name, value in zip(names, given.values(), strict=True):
        if names.count(name) > 1:
            raise ValueError(f"{owner} gives {name} twice")
        if name == KIND:
            raise ValueError(f"{owner} cannot give a kind; give the other learner as the mutant")
        columns, shape = [name], tuple[int, ...]()
        if name in declared.loci:
            columns, shape = declared.loci[name].columns(name), declared.loci[name].shape
        elif name in declared.traits and (trait := declared.traits[name].trait).size:
            columns, shape = trait.columns(name), (int(trait.size),)
        dtype = int if name in declared.loci else float
        numbers = within(f"the {owner}'s {name}", value, *ranges(declared)[columns[0]], dtype)
        if numbers.shape not in ((), shape):
            wanted = f"one number or have the shape {shape}" if shape else "one number"
            raise ValueError(f"the {owner}'s {name} must be {wanted}, got {value!r}")
        values |= zip(columns, np.broadcast_to(numbers, shape).ravel().tolist(), strict=True)
    return values


def _season_cycle(config: ForagingConfig) -> int:
    seasons = config.parts.get("seasons", {})
    if config.fixed_season is not None or config.food_types == 1 or seasons.get("random"):
        return 1
    return int(sum(seasons.get("lengths") or [config.season_length] * config.food_types))


def _rounded_up(steps: int, multiple: int) -> int:
    return -(-steps // multiple) * multiple


def spec_from(config: object, learner: object, **settings: Any) -> RunSpec:
    """What a `RunSpec` asks to have recorded is left out."""
    if not isinstance(config, ForagingConfig | RunSpec):
        raise ValueError(f"config must be a ForagingConfig or a RunSpec, got {config!r}")
    given: dict[str, Any] = {
        k: value for k, value in (settings | {"learner": learner}).items() if value is not None
    }
    if isinstance(config, ForagingConfig):
        return RunSpec(world=config, **given)
    acting = ("world", "learner", "learner_settings", "learning", "schedule", "islands", "compiled")
    return RunSpec(**{name: getattr(config, name) for name in acting} | given)
