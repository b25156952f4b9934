"""`evolve`, and the run behind it, which can be paused, inspected, saved and continued."""

import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.population import brains_of, live, settle
from handaxe.agents.protocol import Learner, LearnerFactory, Portable, who_gains_skill
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, known_keywords, whole
from handaxe.envs.core.progress import progress_bar
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.census import Censuses
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.evolution import checking, lineage, saved_state
from handaxe.experiments.evolution.lives import LifeRecords
from handaxe.experiments.evolution.migrations import upgraded_state
from handaxe.experiments.evolution.pacing import DeferredInterrupt, Pace
from handaxe.experiments.evolution.records import Records
from handaxe.experiments.evolution.results import Run, tabulate
from handaxe.experiments.evolution.spec import RunSpec
from handaxe.experiments.evolution.trees import needed_tskit

Progress = Callable[[int], object] | None
_DEFAULTS = RunSpec()


def evolve(
    config: ForagingConfig | RunSpec | None = None,
    learner: str | LearnerFactory | Learner | None = None,
    *,
    steps: int = 5000,
    seed: Seed = None,
    progress: Progress = None,
    **settings: Any,
) -> Run:
    """Run the foraging world for `steps` steps, or until everyone is dead.

    Args:
        config: The world, or a `RunSpec` that describes the whole run.
        learner: A name, a class or a function. The default is "perceptron".
        steps: How many to take.
        seed: One seed gives one result. Without one, `run.seed` tells which was taken.
        progress: Called now and then with the number of steps since its last call. Without one,
            a long run shows a bar in a terminal or a notebook.
        settings: Other fields of `RunSpec`, which describes them: `learner_settings`, `learning`,
            `schedule`, `record_every`, `diets`, `genealogy`, `selection`, `measures`,
            `average_measures`, `compiled` and `threads`.
    """
    spec = _spec_from("evolve", config, learner, settings)
    spec.check_length(whole("steps", steps, 0, LONGEST_RUN))
    evolution = Evolution(spec, seed=seed)
    evolution.advance(steps, progress)
    return evolution.result()


def _spec_from(owner: str, config: object, learner: object, settings: dict[str, Any]) -> RunSpec:
    known_keywords(owner, settings, [field.name for field in fields(RunSpec)])
    if learner is not None:
        settings["learner"] = learner
    if isinstance(config, RunSpec):
        return replace(config, **settings) if settings else config
    if config is not None:
        if not isinstance(config, ForagingConfig):
            raise ValueError(f"config must be a ForagingConfig or a RunSpec, got {config!r}")
        if settings.setdefault("world", config) is not config:
            raise ValueError("config and world are the same argument; give one of them")
    return RunSpec(**settings)


class Evolution:
    """A run that can be paused, inspected, saved and continued. See `evolve` for the arguments.

    How a run is cut into calls of `advance` makes no difference to it. Ids count up from
    `first_id`.
    """

    spec: RunSpec  # as the run, or its latest fork, began
    lives: LifeRecords
    _in_force: RunSpec  # the stage of `spec` to which the world and the learner are set
    _lineage: list[lineage.Stage]
    _planned_end = 0  # the step that a run which died out was meant to reach
    _outlives_everyone = False

    def __init__(
        self,
        config: ForagingConfig | RunSpec | None = None,
        learner: str | LearnerFactory | Learner | None = None,
        *,
        seed: Seed = None,
        first_id: int = 0,
        **settings: Any,
    ) -> None:
        spec = _spec_from("Evolution", config, learner, settings)
        if spec.islands != _DEFAULTS.islands:
            raise ValueError("islands can be run only by a study; see run_study")
        self._begin(spec, seed, first_id)
        facts = checking.facts_by_stage(spec, self.learner, self._in_force)
        idle = checking.idleness(spec, facts)
        idle.refuse_changes()
        idle.refuse_given(spec.differences(_DEFAULTS))

    @classmethod
    def as_stored(cls, spec: RunSpec, seed: Seed, state: Arrays | None = None) -> Self:
        """A run of a study, or one that goes on from a saved `state`.

        Its settings may be idle, as they are in one condition of a sweep or after a fork.
        """
        evolution = cls.__new__(cls)
        evolution._begin(spec, seed, founding=state is None)
        if state is not None:
            evolution.set_state(state)
        return evolution

    def __repr__(self) -> str:
        world, name = self.world, self._stage()["learner"]
        return f"<Evolution of {name!r} at step {world.time:,}, with {world.population:,} alive>"

    @property
    def seed(self) -> Seed:
        """The one with which the run began."""
        return lineage.first_seed(self._lineage)

    @property
    def learning(self) -> bool:
        """False if the learning of actions and skill has been stopped."""
        return self.spec.learning

    def advance(self, steps: int, progress: Progress = None) -> None:
        """Take `steps` more steps, or fewer if everyone dies."""
        world, steps = self.world, whole("steps", steps, 0, LONGEST_RUN - self.world.time)
        if not (progress is None or callable(progress)):
            raise ValueError(f"progress must be a function or None, got {progress!r}")
        end, planned = world.time + steps, max(self._planned_end, world.time) + steps
        self._follow_settings()
        self._check_memory(end)
        with (
            progress_bar("evolving", steps, progress is None) as bar,
            DeferredInterrupt() as ctrl_c,
        ):
            report = progress or bar
            while self._goes_on(end):
                report(self._stretch(end))
                if ctrl_c.pressed and self.spec.measures and self._goes_on(end):
                    report(self._stretch(world.time + 1))  # only a planned last step is measured
                ctrl_c.deliver()
        self._planned_end = 0 if world.population else planned

    def result(self) -> Run:
        """The run so far."""
        self._follow_settings()
        stages = copy.deepcopy(self._lineage)
        with DeferredInterrupt():
            tables = tabulate(self.world, self.records, self._planned_end)
        return Run(
            config=self._config_as_run(),
            learner=stages[-1]["learner"],
            schedule={int(step): changes for step, changes in stages[-1]["schedule"].items()},
            seed=self.seed if len(stages) == 1 else None,
            lineage=stages,
            brains=brains_of(self.learner, tables["individuals"]),
            diets=self.lives.diets(),
            genealogy=self.lives.genealogy(),
            **tables,
        )

    def get_state(self) -> Arrays:
        """The world, the learner and the records, as plain arrays."""
        self._follow_settings()
        parts = {"world": self.world.get_state(), "learner": self.portable().get_state()}
        arrays = {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}
        with DeferredInterrupt():
            arrays |= saved_state.records_state(self.records) | self.lives.get_state()
        return arrays | saved_state.lineage_state(self._lineage, self._stage())

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Go on from what `get_state` returned, in a run of the same structure.

        A state that cannot be right is refused by name, and changes nothing.
        """
        self._follow_settings()
        rest = {name: np.array(array) for name, array in arrays.items()}
        rest = upgraded_state(rest, self.world, self._lineage[0])
        bodies = saved_state.take_group(rest, "world.")
        brains = saved_state.take_group(rest, "learner.")
        stages, saved = saved_state.take_lineage(rest, self._world_of)
        due, trial = self.spec.at(saved["step"]), copy.deepcopy(self.world)
        if trial.config != due.world:
            trial.reconfigure(due.world)
        trial.set_state(bodies)
        saved_state.require("records.lineage", saved["step"] == trial.time, "fit world.tally")
        records, lives = saved_state.take_records(rest, trial), self.lives.take_state(rest, trial)
        if rest:
            raise ValueError(f"the saved state does not fit: it adds {', '.join(sorted(rest))}")
        learner = checking.carried_over(self.learner, self._in_force, due, self._learner_seed)
        checking.portable(learner).set_state(brains)

        self._enter(due, learner)
        self.world.set_state(bodies)
        self.records.restore(*records)
        self.lives, self._lineage, self._planned_end = lives, stages, 0
        changed = lineage.differing(saved, self._stage())
        if changed - {"world", "schedule"} or not getattr(learner, "gains_skill", True):
            self._let_gain_skill()
        self._note(saved)

    def portable(self) -> Portable:
        """The learner, if it can be saved and moved."""
        return checking.portable(self.learner)

    def branch(self, spec: RunSpec, **events: object) -> None:
        """Go on under other settings, as `SavedWorld.fork` does. `events` go into the lineage."""
        before, due = self._stage(), spec.at(self.world.time)
        learner = checking.carried_over(self.learner, self._in_force, due, self._learner_seed)
        self.spec = spec
        self._enter(due, learner)
        self._note(before, **events)

    def _begin(self, spec: RunSpec, seed: Seed, first_id: int = 0, founding: bool = True) -> None:
        if spec.genealogy:
            needed_tskit()
        sequence = seed_sequence(seed)
        world_seed, self._learner_seed = sequence.generate_state(2, np.uint64).tolist()
        self.spec, self._in_force = spec, spec.at(0)
        self.learner = checking.build_learner(self._in_force, self._learner_seed)
        self.world = settle(
            self.learner,
            self._in_force.world,
            world_seed,
            founding=founding,
            first_id=first_id,
            obituaries=spec.diets or spec.genealogy,
            compiled=spec.compiled,
            selection=spec.selection or (),
        )
        for stage in spec.stages.configs:
            self.world.programs.read(stage.world.parts.made.values())
        if not spec.learning:
            self._let_gain_skill()
        self.records = Records(self.world, spec)
        self.lives = LifeRecords(self.world, spec.diets, spec.genealogy)
        repeats = sequence.entropy if seed is None else seed
        self._lineage = [self._stage() | {"seed": lineage.described(repeats)}]
        self._config_as_run()  # so that a part which refuses it does so now, and not at the end
        self._pace = Pace()
        self._fixed_bytes = spec.world.memory + getattr(self.learner, "nbytes", 0)

    def _goes_on(self, end: int) -> bool:
        return self.world.time < end and bool(self.world.population or self._outlives_everyone)

    def _stretch(self, end: int) -> int:
        """Take as many steps towards `end` as fit in a moment, and return their number."""
        world = self.world
        began, acted, clock = world.time, world.agent_steps, time.perf_counter()
        stop = min(end, began + self._pace.steps, self.spec.stages.next_change(began) or end)
        self._live_and_measure(stop, end)
        taken = world.time - began
        fullness = (world.agent_steps - acted) / (taken * world.slots)
        self._pace.note(taken, time.perf_counter() - clock, fullness)
        self._follow_settings()
        if self.spec.diets or self.spec.genealogy:
            self.lives.collect()
            self._check_memory(end)
        return taken

    def _live_and_measure(self, stop: int, end: int) -> None:
        """Take at least one step towards `stop`. The step before `end` may be the run's last."""
        world, records, began = self.world, self.records, self.world.time
        if not (self.spec.measures and world.population):
            self._live(records.room(stop - began))
        elif steps := records.unmeasured(began, min(stop, end - 1) - began):
            self._live(records.room(steps))
            if not world.population:  # those who died last are those who were counted last
                dead = np.flatnonzero(world.core.agents.died)
                self._measure(world.time - 1, world.individuals(dead))
        else:
            failures: list[BaseException] = []

            def measure() -> None:
                """Within the step, since births then overwrite the brains of the dead."""
                try:
                    self._measure(began, world.individuals())
                except BaseException as failure:  # which waits, so that the step is finished
                    failures.append(failure)

            world.on_census = measure
            try:
                self._live(records.room(1))
            finally:
                world.on_census = None
            if failures:
                raise failures[0]

    def _measure(self, step: int, living: Arrays) -> None:
        brains = partial(brains_of, self.learner, living)
        self.records.measure(step, living, self.world.states(), brains)

    def _live(self, room: Censuses) -> None:
        try:
            live(self.learner, self.world, room, self.learning, self.spec.threads)
        except BaseException:
            if not runs_compiled(self.learner):  # it stopped within a step
                self._note(self._stage(), interrupted=True)
            raise

    def _follow_settings(self) -> None:
        """Make the scheduled changes that are due. A call of `world.reconfigure` is a fork."""
        now, config = self.world.time, self.world.config
        if config is not self._in_force.world and config != self._in_force.world:
            coming = self.spec.changes_after(now)
            self.branch(replace(self._in_force, world=config, schedule=coming))
        if (due := self.spec.at(now)) is not self._in_force:
            seed = self._learner_seed
            self._enter(due, checking.carried_over(self.learner, self._in_force, due, seed))

    def _enter(self, due: RunSpec, learner: Learner) -> None:
        if self.world.config != due.world:
            self.world.reconfigure(due.world)
        learns_otherwise = learner is not self.learner or due.learning != self._in_force.learning
        self._in_force, self.learner = due, learner
        self._pace = Pace()  # a step may now cost far more
        if learns_otherwise:
            self._let_gain_skill()

    def _let_gain_skill(self) -> None:
        self.world.let_gain_skill(self.learning and who_gains_skill(self.learner, self.world))

    def _check_memory(self, end: int) -> None:
        spec = self._in_force
        causes: dict[str, object] = {"steps": end, "record_every": spec.record_every}
        records = self.records.row_bytes * end / spec.record_every + self.lives.nbytes
        if spec.diets:
            deaths = checking.likely_deaths(spec.world, end - self.world.time)
            records += deaths * self.lives.row_bytes
            causes["diets"] = True
        if spec.genealogy:
            causes["genealogy"] = True
        fits_in_memory(self._fixed_bytes + checking.COPIES * records, **causes)

    def _stage(self) -> lineage.Stage:
        now = self.world.time
        return lineage.stage_of(self._in_force, self.learner, now, self.spec.changes_after(now))

    def _note(self, before: lineage.Stage, **events: object) -> None:
        self._lineage = lineage.extended(self._lineage, before, self._stage(), **events)
        self.records.end_block_at(max(lineage.fork_steps(self._lineage), default=0))

    def _config_as_run(self) -> ForagingConfig:
        return lineage.config_of(self._lineage[-1], self._world_of(self._lineage[-1]))

    def _world_of(self, stage: lineage.Stage) -> ForagingConfig:
        return self.spec.at(stage["step"]).world
