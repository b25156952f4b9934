"""An Elman network that only evolves. Its hidden units are all that changes within a life."""

from typing import Any

import numpy as np

from handaxe.agents import Brain, Memory, Weights
from handaxe.envs.foraging.parts import Normal


class Recurrent(Brain):
    units: int = 8
    initial_size: float = 0.5  # the deviation of the founders' weights
    mutation_size: float = 0.3
    mutation_rate: float = 0.1  # the chance of each weight to mutate

    _founders, _mutation = Normal("initial_size"), Normal("mutation_size", "mutation_rate")
    w_in = Weights(("units", "inputs"), _founders, _mutation)
    w_hidden = Weights(("units", "units"), _founders, _mutation)
    bias = Weights("units", _founders, _mutation)
    w_out = Weights(("actions", "units"), _founders, _mutation)
    hidden = Memory("units")

    def act(self, me: Any, seen: Any, rng: Any) -> int:
        me.hidden = np.tanh(me.w_in @ seen + me.w_hidden @ me.hidden + me.bias)
        return int(np.argmax(me.w_out @ me.hidden))
