"""Brains as a user writes them."""

import numpy as np

from handaxe.agents import Brain, Memory, Weights
from handaxe.envs.foraging.parts import Normal


class Linear(Brain):
    rate: float = 0.1
    noise: float = 0.01
    w = Weights(("actions", "inputs"), initial=0.0, mutation=Normal("noise", rate=0.5))
    acts = Memory()

    def act(self, me, seen, rng):
        me.acts += 1
        if rng.random() < 0.1:
            return rng.integers(len(me.w))
        return np.argmax(me.w @ seen)

    def learn(self, me, seen, action, reward, next_seen):
        error = reward + 0.5 * np.max(me.w @ next_seen) - me.w[action] @ seen
        me.w[action] += self.rate * error * seen


def size_of_weights(individuals):
    return np.abs(individuals["w"]).mean()
