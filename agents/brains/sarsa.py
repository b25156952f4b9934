"""SARSA(λ) with accumulating traces, and Q linear in the observation (Sutton & Barto, ch. 12)."""

from typing import Annotated, Any

import numpy as np

from handaxe.agents import Brain, Memory, Weights
from handaxe.envs.foraging.parts import Between, Normal


class Sarsa(Brain):
    learning_rate: Annotated[float, Between(0, 1)] = 0.05
    discount: Annotated[float, Between(0, 1)] = 0.5
    trace_decay: Annotated[float, Between(0, 1)] = 0.8  # λ
    epsilon: Annotated[float, Between(0, 1)] = 0.1  # the chance of a uniformly random action
    mutation_size: float = 0.02

    w = Weights(("actions", "inputs"), mutation=Normal("mutation_size"))
    trace = Memory(("actions", "inputs"))
    # The target needs the next action, so `learn` chooses it, and `act` then takes it.
    plan = Memory(initial=-1)
    planned_for = Memory("inputs")

    def act(self, me: Any, seen: Any, rng: Any) -> int:
        plan, me.plan = int(me.plan), -1
        if plan >= 0 and np.all(seen == me.planned_for):
            return plan
        me.trace = 0  # a life or an episode begins
        return self.choose(me.w @ seen, rng)

    def learn(
        self,
        me: Any,
        seen: Any,
        action: int,
        reward: float,
        next_seen: Any,
        terminated: bool,
        rng: Any,
    ) -> None:
        error = reward - me.w[action] @ seen
        if not terminated:
            values = me.w @ next_seen
            plan = self.choose(values, rng)
            error += self.discount * values[plan]
            me.plan, me.planned_for = plan, next_seen
        me.trace *= self.discount * self.trace_decay
        me.trace[action] += seen
        me.w += self.learning_rate * error * me.trace

    def choose(self, values: Any, rng: Any) -> int:
        if rng.random() < self.epsilon:
            return int(rng.integers(len(values)))
        return int(rng.choice(len(values), values == np.max(values)))  # ties are broken by lot
