"""A run that can be paused, inspected, saved and continued."""

import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.population import learner_for, live, populate
from handaxe.agents.protocol import (
    Learner,
    LearnerFactory,
    Portable,
    is_built,
    traits_of,
    who_gains_skill,
)
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, flag, whole
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import COUNTS, Censuses
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.evolution.lineage import Lineage, Stage, described, named
from handaxe.experiments.evolution.lives import Lives
from handaxe.experiments.evolution.pace import Pace
from handaxe.experiments.evolution.records import Records
from handaxe.experiments.evolution.results import Run, tabulate
from handaxe.experiments.evolution.setups import GivenSchedule, Setup, Setups
from handaxe.experiments.evolution.stored_records import records_state, require, take_records
from handaxe.experiments.evolution.trees import needed_tskit
from handaxe.experiments.measures import GivenMeasures, Measures
from handaxe.experiments.progress import progress_bar

PORTABLE = "the methods get_state, set_state, get_brains, set_brains and forget"


class Evolution:
    """A run that can be paused, inspected, saved and continued. See `evolve` for the arguments.

    How a run is cut into calls of `advance` makes no difference to it.
    """

    _outlives_everyone = False

    def __init__(
        self,
        config: ForagingConfig | None = None,
        learner: str | LearnerFactory | Learner = "perceptron",
        *,
        seed: Seed = None,
        record_every: int = 10,
        learner_settings: Mapping[str, Any] | None = None,
        diets: bool = False,
        measures: GivenMeasures = None,
        average_measures: bool = False,
        schedule: GivenSchedule = None,
        genealogy: bool = False,
        compiled: bool = True,
        first_id: int = 0,
    ) -> None:
        config = ForagingConfig() if config is None else config
        if not isinstance(config, ForagingConfig):
            raise ValueError(f"config must be a ForagingConfig, got {config!r}")
        if not isinstance(learner_settings, Mapping | None):
            raise ValueError(f"learner_settings must be a dict, got {learner_settings!r}")
        self.record_every = whole("record_every", record_every, 1, LONGEST_RUN)
        if flag("average_measures", average_measures) and not measures:
            raise ValueError("average_measures=True needs measures")
        if flag("genealogy", genealogy):
            needed_tskit()
        self.setups = Setups(Setup(config, copy.copy(learner_settings or {})), schedule)
        self._setup, self._made_by, self._learning = self.setups.at(0), learner, True
        sequence = seed_sequence(seed)
        world_seed, self._learner_seed = sequence.generate_state(2, np.uint64).tolist()
        self.world, self.learner = populate(
            self._setup.config,
            learner,
            world_seed,
            self._learner_seed,
            self._setup.learner_settings,
            first_id=first_id,
            compiled=flag("compiled", compiled),
            obituaries=flag("diets", diets) or genealogy,
        )
        self._enter(self._setup)
        self._check_schedule()
        own = Measures(measures, taken=(*COUNTS, *self.world.means, "steps", "island"))
        self.records = Records(self.world, self.record_every, own, average_measures)
        self.lives = Lives(self.world, diets, genealogy)
        repeats = sequence.entropy if seed is None else seed
        self._lineage = Lineage(self._stage(), self.world.config, repeats)
        self._pace, self._until = Pace(), 0

    def __repr__(self) -> str:
        world, name = self.world, self._stage()["learner"]
        return f"<Evolution of {name!r} at step {world.time:,}, with {world.population:,} alive>"

    @property
    def seed(self) -> Seed:
        """The one with which the run began."""
        return self._lineage.seed

    @property
    def learning(self) -> bool:
        """False in a fork that has stopped the learning of actions and skill."""
        return self._learning

    def advance(self, steps: int, progress: Callable[[int], object] | None = None) -> None:
        """Take `steps` more steps, or fewer if everyone dies."""
        world, steps = self.world, whole("steps", steps, 0, LONGEST_RUN - self.world.time)
        if not (progress is None or callable(progress)):
            raise ValueError(f"progress must be a function or None, got {progress!r}")
        end, planned = world.time + steps, max(self._until, world.time) + steps
        # The censuses are held once here, once joined, and once in the tables.
        size = 3 * self.records.row_bytes * end / self.record_every + world.config.memory
        fits_in_memory(size, steps=end, record_every=self.record_every)
        with progress_bar("evolving", steps, shown=progress is None) as bar:
            self._catch_up()
            while world.time < end and (world.population or self._outlives_everyone):
                began, acted, clock = world.time, world.agent_steps, time.perf_counter()
                stop = min(end, began + self._pace.steps, self.setups.next_change(began))
                self._stretch(int(stop), end)
                self.lives.collect()
                taken = world.time - began
                fullness = (world.agent_steps - acted) / (taken * world.slots)
                self._pace.note(taken, time.perf_counter() - clock, fullness)
                self._catch_up()
                (progress or bar)(taken)
        self._until = 0 if world.population else planned

    def result(self) -> Run:
        """The run so far."""
        self._catch_up()
        tables = tabulate(self.world, self.records, self._until)
        tables |= {"diets": self.lives.diets(), "genealogy": self.lives.genealogy()}
        return Run(**self._lineage.for_result(), **tables)

    def get_state(self) -> Arrays:
        """The world, the learner and the records, as plain arrays."""
        self._catch_up()
        parts = {"world": self.world.get_state(), "learner": self.portable().get_state()}
        arrays = {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}
        arrays |= records_state(self.records) | self.lives.get_state()
        return arrays | self._lineage.get_state(self._stage())

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Go on from what `get_state` returned, in a run of the same structure.

        A state that cannot be right is refused by name, and changes nothing.
        """
        self._catch_up()
        rest = {name: np.array(array) for name, array in arrays.items()}
        bodies, brains = (
            {name.removeprefix(part): rest.pop(name) for name in arrays if name.startswith(part)}
            for part in ("world.", "learner.")
        )
        lineage, saved = self._lineage.take_state(rest)
        setup, trial = self.setups.at(saved.get("step", 0)), copy.deepcopy(self.world)
        learner = self._learner_for(setup)
        _configure(trial, self._as_used(setup.config, learner))
        trial.set_state(bodies)
        require("records.lineage", saved.get("step", trial.time) == trial.time, "fit world.tally")
        records, lives = take_records(rest, trial), self.lives.take_state(rest, trial)
        if rest:
            raise ValueError(f"the saved state does not fit: it adds {', '.join(sorted(rest))}")
        self.portable(learner).set_state(brains)

        self.learner, self._setup = learner, setup
        self._enter(setup)
        self.world.set_state(bodies)
        self.records.restore(*records)
        self.lives, self._lineage, self._until = lives, lineage, 0
        now = self._stage()
        if any(now[key] != saved.get(key) for key in ("learner", "learner_settings", "learning")):
            self._let_gain_skill()

    def portable(self, learner: Learner | None = None) -> Portable:
        """The learner, if it can be saved and moved."""
        learner = self.learner if learner is None else learner
        if not isinstance(learner, Portable):
            raise ValueError(
                f"learner {type(learner).__name__} cannot be saved or moved: it needs {PORTABLE}"
            )
        return learner

    def branch(
        self, config: ForagingConfig, schedule: GivenSchedule, learning: bool, **notes: object
    ) -> None:
        """Go on under other settings, as `SavedWorld.fork` does. `notes` go into the lineage."""
        self._lineage.watch(self._stage())
        self.setups = Setups(self._setup._replace(config=config), schedule)
        if learning != self._learning:
            self._learning = learning
            self._let_gain_skill()
        self._check_schedule()
        self._enter(self.setups.at(self.world.time))
        self._lineage.note(self._stage(), self.world.config, **notes)

    def _stretch(self, stop: int, end: int) -> None:
        """Take at least one step towards `stop`. The step before `end` may be the run's last."""
        world, records, began = self.world, self.records, self.world.time
        if not (records.measures.names and world.population):
            self._live(records.room(stop - began))
        elif steps := records.unmeasured(began, min(stop, end - 1) - began):
            self._live(records.room(steps))
            if not world.population:  # those who died last are those who were counted last
                dead = np.flatnonzero(world.core.agents.died)
                records.measure(world.time - 1, world.individuals(dead))
        else:
            seen: list[Arrays] = []
            world.on_census = lambda: seen.append(world.individuals())
            try:
                self._live(records.room(1))
            finally:
                world.on_census = None
            records.measure(began, *seen)

    def _live(self, room: Censuses) -> None:
        try:
            live(self.learner, self.world, room, learning=self._learning)
        except BaseException:
            if not runs_compiled(self.learner):  # it stopped within a step
                self._lineage.note(self._stage(), self.world.config, interrupted=True)
            raise

    def _catch_up(self) -> None:
        """Make the changes that are due, and take note of any that were made by hand."""
        world = self.world
        if world.config is not self._config:
            config, schedule = world.config, self.setups.after(world.time)
            if config.skill_gain == self._config.skill_gain:
                config = config.changed({"skill_gain": self._setup.config.skill_gain})
            self.branch(config, schedule, self._learning)
        if (due := self.setups.at(world.time)) is not self._setup:
            self._enter(due)
            self._pace = Pace()  # a step may now cost far more
        if self._lineage.watching:
            self._lineage.note(self._stage(), world.config)

    def _enter(self, setup: Setup) -> None:
        before, self.learner = self.learner, self._learner_for(setup)
        _configure(self.world, self._as_used(setup.config, self.learner))
        self._setup, self._config = setup, self.world.config
        if self.learner is not before:
            self._let_gain_skill()

    def _learner_for(self, setup: Setup) -> Learner:
        """Ours, or if it was built for other settings, a new one with its state."""
        old, new = self._setup, setup
        needed = old.learner_settings is not new.learner_settings
        needed |= old.config.lamarckian != new.config.lamarckian
        if is_built(self._made_by) or not isinstance(self.learner, Portable):
            if needed:
                raise ValueError(
                    "lamarckian and learner_settings can change only for a learner that is given "
                    f"by its name or its class, and has {PORTABLE}"
                )
        elif needed or old.config.food_energy != new.config.food_energy:
            made = learner_for(new.config, self._made_by, self._learner_seed, new.learner_settings)
            if traits_of(made) != traits_of(self.learner):
                raise ValueError("learner_settings.heritable cannot change within a run")
            self.portable(made).set_state(self.learner.get_state())
            return made
        return self.learner

    def _as_used(self, config: ForagingConfig, learner: Learner) -> ForagingConfig:
        gains = self._learning and getattr(learner, "gains_skill", True)
        return config if gains else config.changed({"skill_gain": 0.0})

    def _let_gain_skill(self) -> None:
        self.world.let_gain_skill(self._learning and who_gains_skill(self.learner, self.world))

    def _check_schedule(self) -> None:
        for step, changes in self.setups.changes.items():
            setup = self.setups.at(step)
            try:
                used = self._as_used(setup.config, self._learner_for(setup))
                if "skill_gain" in changes and used != setup.config:
                    raise ValueError("skill_gain would have no effect, since nobody learns")
            except ValueError as error:
                raise ValueError(f"schedule at step {step}: {error}") from error

    def _stage(self) -> Stage:
        name, settings = named(self.learner, self._made_by, self._setup.learner_settings)
        stage = {"step": self.world.time, "world": asdict(self._config), "learner": name}
        stage |= {"learner_settings": settings, "learning": self._learning}
        return dict(described(stage | {"schedule": self.setups.after(self.world.time)}))


def _configure(world: ForagingWorld, config: ForagingConfig) -> None:
    if config != world.config:
        world.reconfigure(config)
