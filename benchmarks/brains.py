"""Brains as users write them: their speed as a share of the perceptron's, and the wait for one.

Each lives in a full default world, births included, on one thread. Words on the command line pick
the brains whose names start with them.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import print_table, rates

from handaxe.agents import Brain, Memory, Weights
from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Normal
from handaxe.experiments import Evolution

START, MUTATION = Normal(0.5), Normal(0.05)


class Linear(Brain):
    rate: float = 0.1
    w = Weights(("actions", "inputs"), initial=0.0, mutation=Normal(0.01, rate=0.5))
    h = Memory(8)

    def act(self, me, seen, rng):
        if rng.random() < 0.1:
            return rng.integers(len(me.w))
        return np.argmax(me.w @ seen)

    def learn(self, me, seen, action, reward, next_seen):
        error = reward + 0.5 * np.max(me.w @ next_seen) - me.w[action] @ seen
        me.w[action] += self.rate * error * seen


class Transposed(Brain):
    w = Weights(("inputs", "actions"), mutation=Normal(0.01))

    def act(self, me, seen, rng):
        return np.argmax(seen @ me.w + 0.1 * rng.random(size=self.actions))

    def learn(self, me, seen, action, reward, next_seen):
        error = reward + 0.5 * (next_seen @ me.w).max() - seen @ me.w[:, action]
        me.w[:, action] += 0.1 * error * seen


class Loops(Linear):
    def act(self, me, seen, rng):
        best, best_value = 0, -math.inf
        for action in range(self.actions):
            value = 0.0
            for i in range(self.inputs):
                value += me.w[action, i] * seen[i]
            if value > best_value:
                best, best_value = action, value
        return rng.integers(self.actions) if rng.random() < 0.1 else best


class Table(Brain):
    q = Weights((64, "actions"), mutation=Normal(0.01, rate=0.1))

    def state(self, seen):
        return int(seen @ 2.0 ** np.arange(self.inputs))

    def act(self, me, seen, rng):
        if rng.random() < 0.1:
            return rng.integers(self.actions)
        return me.q[self.state(seen)].argmax()

    def learn(self, me, seen, action, reward, next_seen):
        state, best = self.state(seen), me.q[self.state(next_seen)].max()
        me.q[state, action] += 0.1 * (reward + 0.5 * best - me.q[state, action])


def softmax(values):
    odds = np.exp(values - values.max())
    return odds / odds.sum()


class Reinforce(Brain):
    w = Weights(("actions", "inputs"), mutation=MUTATION)

    def act(self, me, seen, rng):
        return rng.choice(self.actions, p=softmax(me.w @ seen))

    def learn(self, me, seen, action, reward, next_seen):
        slope = np.eye(self.actions)[action] - softmax(me.w @ seen)
        me.w += 0.01 * reward * np.outer(slope, seen)


class Elman(Brain):
    units: int = 8
    u = Weights(("units", "inputs"), START, MUTATION)
    r = Weights(("units", "units"), START, MUTATION)
    v = Weights(("actions", "units"), START, MUTATION)
    h = Memory("units")

    def act(self, me, seen, rng):
        me.h = np.tanh(me.u @ seen + me.r @ me.h)
        return np.argmax(me.v @ me.h)


class Slices(Brain):
    w = Weights((13, 14), START, MUTATION)
    h = Memory(8)

    def act(self, me, seen, rng):
        drive = me.w @ np.concatenate((seen, me.h))
        me.h[:] = 1 / (1 + np.exp(-drive[5:]))
        return np.argmax(drive[:5])


class Layers(Brain):
    units: int = 16
    w1 = Weights(("units", "inputs"), START, MUTATION)
    b1 = Weights("units", 0.0, MUTATION)
    w2 = Weights(("actions", "units"), START, MUTATION)

    def act(self, me, seen, rng):
        return np.argmax(me.w2 @ np.maximum(me.w1 @ seen + me.b1, 0))


ECHO = np.random.default_rng(1).normal(0, 0.1, (64, 64))
INTO = np.random.default_rng(2).normal(0, 1, (64, 6))


class Reservoir(Brain):
    readout = Weights(("actions", 64), START, MUTATION)
    h = Memory(64)

    def act(self, me, seen, rng):
        me.h = 0.5 * me.h + 0.5 * np.tanh(ECHO @ me.h + INTO @ seen)
        return np.argmax(me.readout @ me.h)


BRAINS: dict[str, tuple[Any, dict[str, Any]]] = {
    "linear Q": (Linear, {}),
    "linear Q, as `seen @ me.w`, with noise": (Transposed, {}),
    "linear Q, with explicit loops": (Loops, {}),
    "table of Q values": (Table, {}),
    "policy gradient with softmax": (Reinforce, {}),
    "recurrent, 8 units": (Elman, {}),
    "recurrent, 8 units, by slices": (Slices, {}),
    "two layers, 16 units": (Layers, {}),
    "two layers, 32 units": (Layers, {"units": 32}),
    "reservoir of 64 units": (Reservoir, {}),
    **{f"`{name}`": (name, {}) for name in ("sarsa", "recurrent", "hebbian")},
}


def living(learner: Any, settings: dict[str, Any]) -> tuple[Callable[[], float], float]:
    """A job that takes more steps, and the CPU seconds until the first step was done."""
    began = time.process_time()
    run = Evolution(ForagingConfig(), learner, seed=1, threads=1, learner_settings=settings)
    run.advance(1)
    wait = time.process_time() - began
    run.advance(400)

    def job() -> float:
        before = run.world.agent_steps
        run.advance(200)
        return run.world.agent_steps - before

    return job, wait


def main(brains: dict[str, tuple[Any, dict[str, Any]]]) -> None:
    jobs, waits = {}, {}
    for name, recipe in {"`perceptron`": ("perceptron", {}), **brains}.items():
        jobs[name], waits[name] = living(*recipe)
    measured = rates(jobs)
    print_table(
        "Brains in the default world",
        ["", "ns an agent-step", "share of the perceptron's speed", "seconds to start"],
        [
            (
                name,
                f"{1e9 / rate:.0f}",
                f"{rate / measured['`perceptron`']:.2f}",
                f"{waits[name]:.1f}",
            )
            for name, rate in measured.items()
        ],
    )


if __name__ == "__main__":
    starts = tuple(sys.argv[1:]) or ("",)
    main({name: recipe for name, recipe in BRAINS.items() if name.strip("`").startswith(starts)})
