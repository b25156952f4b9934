"""`invade`, and the run behind it.

The mutants are one marked line, and a control of residents is another. A line that has grown or
shrunk by half is brought back to its size, and the logarithms of its growth are added up. Small
numbers bias such a sum, by as much in the control as in the mutants, so the rate is the difference.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.foraging.mixture import can_cross
from handaxe.agents.population import live
from handaxe.agents.protocol import traits_of, who_gains_skill
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import whole
from handaxe.envs.core.progress import progress_bar
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.census import Censuses
from handaxe.envs.foraging.state import CULLED, DEATHS
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.evolution import Evolution, RunSpec
from handaxe.experiments.evolution.saved_state import take
from handaxe.experiments.invasion.plan import (
    CONTROL,
    LINE,
    MEMBERS,
    MUTANT,
    RESIDENT,
    SETTLE,
    STEPS,
    InvasionPlan,
    spec_from,
)
from handaxe.theory import ResidentsDieOut

Slots = NDArray[np.int64]

FEWEST_RESIDENTS = 8  # with fewer, two lines of two would be most of the population
_SMALLEST_LINE = 10  # if the population has room
_DRIFT = 1.5  # the factor by which a line may leave its size
_MOST_LOST = 0.02  # the share of counts that may find nobody in a line, before they bias the rate
_STRIDE = 64  # steps in one call of the compiled loop, at most
# The rows of `Invasion.tally`, which has a column for each line. The last three sum over looks.
_SIZE, _LOG_GROWTH, _SHARE, _LOST = range(4)


@dataclass(frozen=True, eq=False, repr=False)
class Growth:
    """What `invade` returns.

    Attributes:
        estimate: The growth rate a step: the logarithm of the factor by which mutants multiply.
        low, high: Its 95% t interval. `low` is -inf for mutants that vanish faster than they can
            be counted, and `high` is inf for those that sweep so fast.
        rates: The estimate of each replicate.
        share: The mutants' mean share of the population.
        steps: How many were counted in each replicate.
        seed: Repeats the measurement, also when none was given.
    """

    estimate: float
    low: float
    high: float
    rates: NDArray[np.float64]
    share: float
    steps: int
    seed: object

    def __repr__(self) -> str:
        return f"<Growth of {self.estimate:.3g} a step, from {self.low:.3g} to {self.high:.3g}>"


def invade(
    config: ForagingConfig | RunSpec,
    learner: Any = None,
    *,
    mutant: Any,
    resident: Mapping[str, Any] | None = None,
    learner_settings: Mapping[str, Any] | None = None,
    steps: int = STEPS,
    settle: int = SETTLE,
    share: float | None = None,
    replicates: int = 8,
    seed: Seed = None,
    compiled: bool | None = None,
) -> Growth:
    """Measure how fast a rare mutant spreads among residents who breed true.

    Args:
        config, learner, learner_settings, compiled: The residents' world, as for `evolve`.
        mutant: Its values of heritable traits, such as `{"mass": 1.2}`. The keys "learner" and
            "learner_settings" give it another learner, and so does a learner in place of the dict.
        resident: Their values, by default those of the founders. The traits named for either breed
            true in both. Any others go on evolving.
        steps: How many are counted. They are rounded up to whole cycles, and at least a generation.
        settle: The steps before those. The residents are alone for the first half.
        share: Of the population, at which the mutants are kept. By default they are half the
            square root of its size. They are at least 10, and at most a quarter.
        replicates: Independent runs, from which the interval comes.
        seed: One seed gives one result.

    Raises:
        ResidentsDieOut: If there is nothing to invade.
    """
    spec = spec_from(config, learner, learner_settings=learner_settings, compiled=compiled)
    plan = InvasionPlan(spec, resident, mutant, settle, steps, share)
    replicates, sequence = whole("replicates", replicates, 2, 100_000), seed_sequence(seed)
    Evolution(plan.run, seed=0)  # which refuses settings that have no effect
    end, results = plan.settle + plan.steps, []
    with progress_bar("invading", replicates * end) as bar:
        for replicate_seed in sequence.generate_state(replicates, np.uint64).tolist():
            invasion = Invasion(plan, replicate_seed)
            while (began := invasion.world.time) < end:
                invasion.advance_to(min(began + _STRIDE, end))
                if invasion.died_out:
                    raise died_out(resident or {}, invasion.world.time)
                bar(invasion.world.time - began)
            results.append(invasion.result())
    rates = np.array([result["growth"] for result in results])
    means = {name: float(np.mean([result[name] for result in results])) for name in results[0]}
    margin = mean_of(rates).margin()
    return Growth(
        estimate=means["growth"],
        low=-math.inf if means["mutants_lost"] > _MOST_LOST else means["growth"] - margin,
        high=math.inf if means["control_lost"] > _MOST_LOST else means["growth"] + margin,
        rates=rates,
        share=means["share"],
        steps=plan.steps,
        seed=sequence.entropy if seed is None else seed,
    )


def died_out(resident: object, step: int) -> ResidentsDieOut:
    return ResidentsDieOut(
        f"the residents{f' {resident}' if resident else ''} die out, leaving nothing to invade: "
        f"they were fewer than {FEWEST_RESIDENTS} by step {step:,}"
    )


class Invasion:
    """One replicate. How it is cut into calls of `advance_to` makes no difference to it."""

    def __init__(self, plan: InvasionPlan, seed: int) -> None:
        self.plan, self._seed = plan, seed
        self._evolution = Evolution.as_stored(plan.run, seed)
        self.world, self.died_out = self._evolution.world, False
        self._learner: Any = self._evolution.learner
        self.world.breed_true(LINE, plan.types)
        self._take_type(np.flatnonzero(self.world.alive), RESIDENT)
        self._censuses = self.world.blank_censuses(_STRIDE)
        self._interval = plan.settle // 2  # steps between looks at the lines
        self._looks = 0  # that count
        self.tally = np.zeros((4, len(MEMBERS)))

    def advance_to(self, step: int) -> None:
        world, plan = self.world, self.plan
        while world.time < step and not self.died_out:
            look = self._next_look()
            room = Censuses._make(part[: min(step, look) - world.time] for part in self._censuses)
            live(self._learner, world, room)
            if world.time == plan.settle // 2:
                self._interval = self._half_a_life()
            if world.time == look or not world.population:
                self._look()

    def result(self) -> dict[str, float]:
        looks, logs = self._looks or math.nan, self.tally[_LOG_GROWTH]
        return {
            "growth": math.nan
            if self.died_out
            else (logs[MUTANT] - logs[CONTROL]) / self.plan.steps,
            "share": self.tally[_SHARE, MUTANT] / looks,
            "mutants_lost": self.tally[_LOST, MUTANT] / looks,
            "control_lost": self.tally[_LOST, CONTROL] / looks,
        }

    def get_state(self) -> Arrays:
        counts = np.array([self._interval, self._looks, self.died_out], np.int64)
        return self._evolution.get_state() | {"lines": self.tally.copy(), "looks": counts}

    def set_state(self, arrays: Arrays) -> None:
        rest = dict(arrays)
        tally = take(rest, "lines", np.float64, *self.tally.shape).copy()
        self._interval, self._looks, ended = take(rest, "looks", np.int64, 3).tolist()
        self._evolution.set_state(rest)
        self.tally, self.died_out = tally, bool(ended)

    def _next_look(self) -> int:
        now, plan = self.world.time, self.plan
        edges = (plan.settle // 2, plan.settle, plan.settle + plan.steps)
        regular = plan.settle + ((now - plan.settle) // self._interval + 1) * self._interval
        return min([regular, *(edge for edge in edges if edge > now)])

    def _half_a_life(self) -> int:
        """In that time a line of n has about n births and deaths, as in one generation."""
        world, config = self.world, self.world.config
        if config.replaced:
            return config.generation_steps * max(config.max_population // config.replaced // 2, 1)
        ended = int(world.core.tally[DEATHS] + world.core.tally[CULLED])
        return max(round(world.agent_steps / ended / 2), 1) if ended else self._interval

    def _look(self) -> None:
        """Count the lines, and bring back any that has strayed."""
        world, tally = self.world, self.tally
        if world.population < FEWEST_RESIDENTS:
            self.died_out = True
            return
        sizes = self._sizes()
        if world.time > self.plan.settle:
            # The half takes nearly all bias out of the logarithm of a count (Anscombe 1956).
            tally[_LOG_GROWTH] += np.log((sizes + 0.5) / tally[_SIZE].clip(0.5))
            tally[_SHARE] += sizes / world.population
            tally[_LOST] += sizes == 0
            self._looks += 1
        # By default, a larger world makes the lines both rarer and more numerous.
        share = 0.5 / math.sqrt(world.population) if self.plan.share is None else self.plan.share
        wanted = min(max(round(share * world.population), _SMALLEST_LINE), world.population // 4)
        for line in sorted((MUTANT, CONTROL), key=lambda line: -sizes[line]):  # room is made first
            if not wanted / _DRIFT <= sizes[line] <= wanted * _DRIFT:
                self._resize(line, wanted - int(sizes[line]))
                sizes = self._sizes()
        tally[_SIZE] = sizes

    def _sizes(self) -> NDArray[np.int64]:
        lines = self.world.trait(LINE)[self.world.alive]
        return np.bincount(lines.astype(np.int64), minlength=len(MEMBERS))

    def _resize(self, line: int, change: int) -> None:
        """Copies from one line replace some of another, so each keeps its ages and energies."""
        world = self.world
        rng = np.random.default_rng([self._seed, world.time, line])
        growing, shrinking = (line, RESIDENT) if change > 0 else (RESIDENT, line)
        lines, alive = world.trait(LINE), world.alive
        replaced = rng.permutation(np.flatnonzero(alive & (lines == shrinking)))[: abs(change)]
        originals = rng.permutation(np.flatnonzero(alive & (lines == growing)))
        if originals.size:
            originals, learner = np.resize(originals, replaced.size), self._learner
            world.copy_over(originals, replaced)
            learner.set_brains(replaced, learner.get_brains(originals))
        else:
            self._convert(replaced, shrinking, growing)

    def _convert(self, slots: Slots, former: int, line: int) -> None:
        """Found a line, from members of a `former` one."""
        if self.plan.two_learners and MUTANT in (former, line):
            members = self._learner.members
            self._change_learner(slots, members[MEMBERS[former]], members[MEMBERS[line]])
        self._take_type(slots, line)
        self.world.let_gain_skill(who_gains_skill(self._learner, self.world))

    def _change_learner(self, slots: Slots, old: Any, new: Any) -> None:
        """What has evolved is kept where it fits the new learner. The rest is as in a founder."""
        related = can_cross(new, old)
        if related:
            new.set_brains(slots, old.get_brains(slots))
        for name, declared in traits_of(new).items():
            if not (related and declared == traits_of(old).get(name)):
                trait = declared.resolved(name, {})
                self.world.set_traits(slots, **dict.fromkeys(trait.columns(name), trait.initial))
        new.inherit(slots, slots)

    def _take_type(self, slots: Slots, line: int) -> None:
        values = {column: by_line[line] for column, by_line in self.plan.types.items()}
        self.world.set_traits(slots, **values, **{LINE: line})
        if "aptitude" in values and line != CONTROL:
            self.world.forget_skill(slots)
