"""`ArtifactPopulation-v0`: each agent chooses between innovating and copying."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Culture, Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import (
    Judgement,
    Parameters,
    adopt,
    gaussian_trial,
    payoff,
    tried_trait,
    try_out,
)
from handaxe.envs.artifact.transmission import (
    Copying,
    Indices,
    choose_model,
    copying_rules,
    find_models,
    judge_model,
)
from handaxe.envs.artifact.views.scene import ArtifactScene
from handaxe.envs.artifact.views.task import (
    CHANGE,
    DISPLACEMENT,
    DISTANCE,
    GAIN,
    LARGEST,
    PAYOFF,
    POSITION,
    TIERS,
    TRIAL,
    ArtifactTask,
    Seen,
    begin_at,
    draw_start,
    move_optimum,
    show_move,
    show_place,
    show_trial,
    split_options,
    take_settings,
)
from handaxe.envs.artifact.world import new_streams
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.checks import fits_in_memory, whole
from handaxe.envs.core.draws import uniform
from handaxe.envs.interfaces.aec import AECView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.parallel import (
    Infos,
    Observations,
    ParallelView,
    Transition,
    metadata_of,
)
from handaxe.envs.streams import Stream, new_stream

ACTIONS = ("innovate", "copy")
INNOVATE, COPY = range(len(ACTIONS))
_NOBODY, _UNDECIDED = -1, -2  # in place of a model


class Makers:
    """The checked settings of the view."""

    def __init__(self, **options: Any) -> None:
        self.population = count = whole(
            "population", options.get("population", Culture.population), 2
        )
        self.culture: Culture = take_settings(Culture, options)
        self.config, self.task = split_options(options)
        dimensions = self.config.dimensions
        fits_in_memory(count * (120 * dimensions + 1000), population=count, dimensions=dimensions)
        self.landscape, self.tier = Landscape(self.config), TIERS.index(self.task.tier)
        alone = self.task.observation_space(dimensions)
        low, high = np.append(alone.low, np.float32(0)), np.append(alone.high, np.float32(1))
        self.observation_space, self.action_space = Box(low, high), Discrete(len(ACTIONS))
        self.state_space = Box(-LARGEST, LARGEST, (count, dimensions), np.float32)


class ArtifactPopulationEnv(ParallelView):
    """All start with one artifact. In a step they take their turns in a fresh random order.

    Takes the fields of `Culture`, `ArtifactTask` and `ArtifactConfig`.
    """

    metadata = metadata_of("ArtifactPopulation-v0")
    keywords = Keywords(Makers, culture=Culture, config=ArtifactConfig, task=ArtifactTask)
    lasting = (*ParallelView.lasting, "population")
    setup: Makers

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        count, dimensions = self.setup.population, self.setup.config.dimensions
        self.possible_agents = [f"maker_{index}" for index in range(count)]
        self._points, self._values = np.zeros((4, count, dimensions)), np.zeros((3, count))
        self._seen = np.zeros((count, *self.single_observation_space.shape), np.float32)

    def _seed(self, seed: int) -> None:
        # Those of an ArtifactWorld, and one more for the optimum.
        self._streams = new_streams(seed, self.setup.population + 1)
        self._generator = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])

    def _begin(self) -> tuple[Observations, Infos]:
        setup, stream = self.setup, new_stream(int(self._generator.integers(2**63)))
        state = self._points, self._values, self._seen
        setup.landscape.run(_begin, state, setup.tier, *setup.task.start, stream)
        self._acting = self.possible_agents.copy()
        return self._observations(), self._infos(np.full(setup.population, _NOBODY))

    def _advance(self, actions: NDArray[np.int64], last: bool) -> Transition:
        setup, names, generator = self.setup, self._acting, self._generator
        count, culture, before = setup.population, setup.culture, generator.bit_generator.state
        innovators = np.flatnonzero(actions == INNOVATE)
        noise = generator.standard_normal((innovators.size, setup.config.dimensions))
        self._points[TRIAL, innovators] = noise
        models = (np.arange(count) + generator.integers(1, count, count)) % count
        if culture.models > 1 or not culture.well_mixed:
            models[:] = _UNDECIDED
        try:
            setup.landscape.run(
                _take_turns,
                (self._streams, self._points, self._values, self._seen),
                (culture.step_size, culture.insight, setup.tier),
                copying_rules(culture),
                generator.permutation(count),
                actions,
                models,
            )
        except BaseException:  # from the user's own landscape
            generator.bit_generator.state = before
            raise
        terminations = dict.fromkeys(names, False)
        return (
            self._observations(),
            dict(zip(names, self._values[GAIN].tolist(), strict=True)),
            terminations,
            dict.fromkeys(names, True) if last else terminations.copy(),
            self._infos(models),
        )

    def _observations(self) -> Observations:
        return dict(zip(self._acting, self._seen.copy(), strict=True))

    def _infos(self, models: NDArray[np.int64]) -> Infos:
        distances, payoffs = self._values[[DISTANCE, PAYOFF]].tolist()
        rows = zip(self._acting, distances, payoffs, models.tolist(), strict=True)
        return {
            name: {"distance": distance, "payoff": value, "model_index": model}
            for name, distance, value, model in rows
        }

    def _state(self) -> NDArray[np.float32]:
        return np.array(self._points[POSITION], np.float32)

    def _scene(self) -> ArtifactScene:
        positions = self._points[POSITION].copy()
        return ArtifactScene(positions, positions[0] - self._points[DISPLACEMENT, 0])


class ArtifactPopulationAECEnv(AECView):
    view = ArtifactPopulationEnv


@kernel
def _begin(
    parameters: Parameters,
    tier: int,
    scale: float,
    on_sphere: bool,
    stream: Stream,
    points: Floats,
    values: Floats,
    seen: Seen,
) -> None:
    start = points[TRIAL, 0]
    draw_start(stream, scale, on_sphere, start)
    value = payoff(parameters, start)
    for index in range(len(seen)):
        adopt(points[POSITION], values[PAYOFF], index, start, value)
        begin_at(tier, points, values, index, seen)


@inline
def _note_way_to(points: Floats, index: int, model: int) -> None:
    displacements = points[DISPLACEMENT]
    for trait in range(points.shape[2]):
        points[CHANGE, index, trait] = displacements[model, trait] - displacements[index, trait]


@inline
def _make_copy(
    stream: Stream,
    parameters: Parameters,
    error: float,
    points: Floats,
    payoffs: Floats,
    index: int,
    model: int,
) -> None:
    """Adopt the model's artifact. The copy's errors count toward the displacement too."""
    positions, copy = points[POSITION], points[TRIAL, index]
    if error == 0:
        adopt(positions, payoffs, index, positions[model], payoffs[model])
        return
    copy[:] = 0.0
    gaussian_trial(stream, parameters.dimensions, error, 0.0, copy, copy)
    for trait in range(copy.size):
        points[DISPLACEMENT, index, trait] += copy[trait]
        copy[trait] += positions[model, trait]
    adopt(positions, payoffs, index, copy, payoff(parameters, copy))


@inline
def _copy(
    stream: Stream,
    parameters: Parameters,
    copying: Copying,
    points: Floats,
    payoffs: Floats,
    index: int,
    model: int,
) -> tuple[int, Judgement]:
    """Whom the agent followed, and how that went."""
    positions, choice = points[POSITION], (model, 1.0)
    if model == _UNDECIDED:
        count = find_models(stream, copying, payoffs.size, index)
        if count == 0:
            _note_way_to(points, index, index)
            return _NOBODY, Judgement(False, 0.0, 1.0, 0.0, 0.5)
        choice = choose_model(stream, parameters, positions, payoffs, copying.models, count)
    _note_way_to(points, index, choice[0])
    made = judge_model(stream, parameters, copying, positions, payoffs, index, choice)
    if made.adopted:
        _make_copy(stream, parameters, copying.error, points, payoffs, index, choice[0])
    # One who copies at random still sees a noisy difference, which decides nothing.
    luck = made.luck if copying.by_payoff else uniform(stream)
    return choice[0], Judgement(made.adopted, made.gain, made.weight, made.chance, luck)


@kernel
def _take_turns(
    parameters: Parameters,
    settings: tuple[float, float, int],
    copying: Copying,
    order: Indices,
    actions: Indices,
    models: Indices,
    streams: Stream,
    points: Floats,
    values: Floats,
    seen: Seen,
) -> None:
    """An innovator's TRIAL holds its noise. `models` ends up with whom each agent followed."""
    step_size, insight, tier = settings
    positions, payoffs = points[POSITION], values[PAYOFF]
    for index in order:
        stream, trial, before = streams[index], points[TRIAL, index], payoffs[index]
        if actions[index] == INNOVATE:
            for trait in range(trial.size):
                held, noise = positions[index, trait], trial[trait]
                points[CHANGE, index, trait] = step_size * noise - insight * held
                trial[trait] = tried_trait(step_size, insight, held, noise)
            comparison = try_out(stream, parameters, positions, payoffs, index, trial)
            model = _NOBODY
        else:
            model = models[index]
            model, comparison = _copy(stream, parameters, copying, points, payoffs, index, model)
        models[index], values[GAIN, index] = model, payoffs[index] - before
        show_trial(tier, parameters.sensitivity, comparison, points, index, seen)
        show_move(points, index, seen)  # now, since the next in turn may copy this one
        seen[index, -1] = actions[index]
    if parameters.optimum_drift > 0:
        drift = parameters.optimum_drift
        move_optimum(streams[-1], parameters, drift, points, values, 0, order.size)
    for index in range(order.size):
        show_place(tier, points, values, index, seen)
