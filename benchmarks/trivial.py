"""Policies that solve nothing, among which `scorecard.py` looks for the best on each task.

A blind one ignores what it sees. A reflex is a rule of one line on the present observation.
"""

from functools import partial
from itertools import product

import numpy as np

from handaxe.agents.scripted import Script
from handaxe.envs.foraging.views.commons import ABOVE_ONE, RICH
from handaxe.experiments.scoring import Invasion

CHANCES = (0.02, 0.05, 0.08, 0.2, 0.5, 0.8, 0.95, 1.0)
# The chances of the four moves. Walking straight, a forager meets the same few cells again.
WALKS = {"any way": (0.25, 0.25, 0.25, 0.25), "north or east": (0.5, 0, 0.5, 0)}


class Maker(Script):
    """Takes Gaussian steps until `stop`, or after a trial does `reflex` times that action."""

    def __init__(self, *arguments, size, reflex=(0, 0), stop=np.inf):
        super().__init__(*arguments)
        self.size, self.reflex, self.steps_left = size, reflex, stop

    def act(self, seen):
        traits, self.steps_left = self.action_space.shape[0], self.steps_left - 1
        fresh = self.generator.normal(0, self.size * (self.steps_left > 0), (self.count, traits))
        factor = np.where(seen[:, 2 * traits, None] > 0, *self.reflex)
        return np.clip(fresh + factor * seen[:, traits : 2 * traits], -1, 1)


class Eater(Script):
    """Draws from the chances that `policy` gives, but eats nothing before step `start`."""

    def __init__(self, *arguments, policy, start=0):
        super().__init__(*arguments)
        self.policy, self.steps_left = policy, start

    def act(self, seen):
        self.steps_left -= 1
        chances = self.policy(seen).cumsum(axis=1)[:, :-1]
        actions = (self.generator.random((self.count, 1)) >= chances).sum(axis=1)
        return actions if self.steps_left < 0 else np.minimum(actions, self.action_space.n - 2)


def eating(chances, walk, seen):
    """`chances` is that of eating, or a dict of those where each bit is set."""
    if isinstance(chances, dict):
        chances = np.max([chance * seen[:, bit] for bit, chance in chances.items()], axis=0)
    eats = np.broadcast_to(chances, len(seen))[:, None].astype(float)
    return np.hstack([(1 - eats) * walk, eats])


def candidates(task):
    """For "blind" and "reflex": agents, each under the words that describe it."""
    if getattr(task, "view", "") in ("Artifact", "Rugged"):
        return _makers(task)
    view = getattr(task, "view", "")
    walks = {"on": (1.0,) if view == "Reversal" else [0.25] * 4}
    if view in ("Forager", "Commons"):
        walks = WALKS
    rules = {f"{a:g} on type 0, {b:g} on type 1": {0: a, 1: b} for a, b in _PAIRS}
    if view == "Commons":
        rules = {
            f"{rich:g} at a stock above half, {poor:g} above one unit": {
                RICH: rich,
                ABOVE_ONE: poor,
            }
            for rich, poor in product((0.3, 0.5, 1), (0, 0.02, 0.05, 0.1, 0.2))
        }
    found = {"blind": {}, "reflex": {}}
    for kind, table in [("blind", {f"{c:g}": c for c in CHANCES}), ("reflex", rules)]:
        for (rule, chances), (way, walk) in product(table.items(), walks.items()):
            policy = partial(eating, chances, np.array(walk))
            words = f"eats with chance {rule}, else moves {way}"
            if isinstance(task, Invasion):
                found[kind][words] = policy
                continue
            found[kind][words] = partial(Eater, policy=policy)
            if task.name == "foraging-recovery":
                fasting = partial(Eater, policy=policy, start=task.unmeasured_steps)
                found[kind][f"fasts until it is measured, then {words}"] = fasting
    return found


_PAIRS = [(1, 0), (0, 1), (1, 0.3), (1, 0.7), (1, 1), (0.95, 0), (0.8, 0), (1, 0.1)]


def _makers(task):
    blind = {f"steps of σ = {size:g}": partial(Maker, size=size) for size in (0.1, 0.3, 1, 10)}
    blind["full steps, until it is measured"] = partial(Maker, size=10, stop=task.unmeasured_steps)
    reflex = {
        f"{adopted:g} × an adopted action, {refused:g} × a refused one, plus σ = {size:g}": partial(
            Maker, size=size, reflex=(adopted, refused)
        )
        for adopted, refused, size in product((-0.5, 0, 1), (-1, 1), (0.1, 0.5))
    }
    return {"blind": blind, "reflex": reflex}
