"""One layer of Hebbian synapses, each with two inherited rates of learning.

One output fires, drawn by softmax, and is the action. Each of its synapses then changes by its
input times `reward_rate * reward + habit_rate`. Evolution sets the rates, and so what is learned.
"""

from typing import Annotated, Any

import numpy as np

from handaxe.agents import Brain, Weights
from handaxe.envs.foraging.parts import Between, Normal


class Hebbian(Brain):
    initial_reward_rate: float = 0.05  # of the founders
    initial_habit_rate: float = -0.2  # below 0, what brings no reward is given up
    rate_mutation: float = 0.01
    mutation_size: float = 0.1  # of the weights at birth
    weight_limit: Annotated[float, Between(0)] = 10.0  # learning stops at ±this

    w = Weights(("actions", "inputs"), 0.0, Normal("mutation_size"))
    reward_rate = Weights(("actions", "inputs"), "initial_reward_rate", Normal("rate_mutation"))
    habit_rate = Weights(("actions", "inputs"), "initial_habit_rate", Normal("rate_mutation"))

    def act(self, me: Any, seen: Any, rng: Any) -> int:
        drive = me.w @ seen
        return int(rng.choice(len(drive), np.exp(drive - np.max(drive))))

    def learn(self, me: Any, seen: Any, action: int, reward: float, next_seen: Any) -> None:
        change = (me.reward_rate[action] * reward + me.habit_rate[action]) * seen
        me.w[action] = np.clip(me.w[action] + change, -self.weight_limit, self.weight_limit)
