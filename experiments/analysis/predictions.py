"""The theory that is laid over a figure: ours where it applies, or a user's function."""

import reprlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.core.names import resolve
from handaxe.experiments.storage.keys import Settings, section
from handaxe.experiments.storage.modules import allow_imports_from_here
from handaxe.theory import Foraging, NotModelled, foraging
from handaxe.theory.foragers.trajectory import CURVES

# It takes a run's settings, under the keys of a study file, and an array of steps or trials.
Predictor = Callable[[Settings, NDArray[Any]], Any]
GivenTheory = bool | str | Predictor | None

_course = lru_cache(maxsize=1)(Foraging.course)  # one run is often plotted column by column

LONGEST_PREDICTION = 20_000  # steps, which take the foraging theory some seconds


class Overlay:
    """Answers the argument `theory` of a plot or a report, for one run or for many.

    None draws the built-in theory where it is known to hold. True also draws it outside its range,
    labelled so, and False draws nothing. A function, or its "module:name", takes its place.
    """

    def __init__(self, theory: GivenTheory, built_in: Predictor) -> None:
        if isinstance(theory, str):
            allow_imports_from_here()
            theory = resolve("theory", theory)
        if not (callable(theory) or isinstance(theory, bool | np.bool_ | None)):
            raise ValueError(
                f"theory must be true, false, a function or its module:name, got {theory!r}"
            )
        self.asked = bool(theory)
        self.wanted = self.asked or theory is None
        self.built_in = self.wanted and not callable(theory)
        self.reasons: list[str] = []  # why some runs have no prediction
        self._predictor = theory if callable(theory) else built_in
        self._name = "theory" if self.built_in else getattr(theory, "__name__", "your theory")
        self._predicted = False

    def predict(
        self, settings: Settings, times: NDArray[Any], *columns: str
    ) -> pd.DataFrame | None:
        """Those of the `columns` that it predicts, with a row for each time, and attrs["label"]."""
        if not self.wanted:
            return None
        try:
            table = self._table(settings, times, columns)
        except NotModelled as error:
            if str(error) not in self.reasons:
                self.reasons.append(str(error))
            return None
        self._predicted = True
        return table

    def refuse_if_empty(self) -> None:
        """Say why, if a theory was asked for and there is nothing of it to draw."""
        if self.asked and not self._predicted:
            raise NotModelled(f"there is no theory to draw: {'; '.join(self.reasons[:3])}")

    def _table(
        self, settings: Settings, times: NDArray[Any], columns: tuple[str, ...]
    ) -> pd.DataFrame:
        answer = self._predictor(dict(settings), times.copy())
        if answer is None:
            raise NotModelled(f"{self._name} gives no prediction for these settings")
        if not isinstance(answer, Mapping | pd.DataFrame):
            raise ValueError(
                f"{self._name} must return a dict of columns, such as {{{columns[0]!r}: values}}, "
                f"a DataFrame or None, got {reprlib.repr(answer)}"
            )
        notes = getattr(answer, "attrs", {})
        if "caveat" in notes and not self.asked:
            raise NotModelled(f"the theory is outside its range, as {notes['caveat']}")
        if not (names := [name for name in columns if name in answer]):
            predicted = ", ".join(map(str, answer)) or "nothing"
            raise NotModelled(f"{self._name} predicts {predicted}, and not {' or '.join(columns)}")
        table = pd.DataFrame({name: self._column(name, answer[name], times) for name in names})
        table.attrs = {"label": self._name, **notes}
        return table

    def _column(self, name: str, values: Any, times: NDArray[Any]) -> NDArray[np.float64]:
        try:
            return np.broadcast_to(np.asarray(values, float), times.shape)
        except (TypeError, ValueError):
            raise ValueError(
                f"{self._name} must give {name} as one number, or as one for each of the "
                f"{times.size:,} times, got {reprlib.repr(values)}"
            ) from None


def predict_foraging(settings: Settings, steps: NDArray[Any]) -> pd.DataFrame:
    """The built-in `Predictor` of `evolve`. It models a fixed policy that moves blindly.

    Other learners come to move on from the wrong food, which can double their specialization.
    """
    length = min(int(np.max(steps, initial=0)) + 1, LONGEST_PREDICTION)
    course = _course(foraging_model(settings), length)
    table = pd.DataFrame({name: getattr(course, name) for name in CURVES}).reindex(steps)
    table.attrs["label"] = "theory" if course.reliable else "theory (outside its range)"
    if not course.reliable:
        table.attrs["caveat"] = course.caveats[0]
    return table


def foraging_model(settings: Settings) -> Foraging:
    """The theory of these settings, before any of its work, or `NotModelled`."""
    if section(settings, "schedule"):
        raise NotModelled("the theory does not model a schedule")
    if settings.get("islands.count", 1) > 1:
        raise NotModelled("the theory does not model islands")
    if settings.get("world.food_sources") == 0:
        raise NotModelled("the theory does not model a world without food")
    if settings["learner"] != "frozen":
        raise NotModelled(
            "the theory models no learner but 'frozen', with a policy that moves blindly: "
            f"this one is {settings['learner']!r}"
        )
    world, learner = section(settings, "world"), section(settings, "learner_settings")
    if not learner.get("gains_skill", True):
        world["skill_gain"] = 0.0
    return foraging(**world, move_chance=_blind_move_chance(learner))


def _blind_move_chance(learner: Mapping[str, Any]) -> float:
    if learner.get("heritable"):
        raise NotModelled("the theory does not model a heritable setting of the learner")
    if not isinstance(policy := learner.get("policy"), list):
        raise NotModelled("the theory models only a policy that is a list of probabilities")
    chances = np.atleast_2d(np.asarray(policy, dtype=float))
    if learner.get("deterministic"):
        chances = chances == chances.max(axis=1, keepdims=True)
    moves = (chances / chances.sum(axis=1, keepdims=True))[:, :4]
    if not np.allclose(moves, moves[0, 0]):
        raise NotModelled("the theory models only a policy that makes every move equally often")
    epsilon = learner.get("epsilon", 0.0)
    return float(min((1 - epsilon) * 4 * moves[0, 0] + 0.8 * epsilon, 1))
