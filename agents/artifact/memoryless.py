"""The best policy without memory that we have found for the artifact."""

from typing import Any

import numpy as np

from handaxe.agents.artifact.batches import BatchAgent, Trials, lengths
from handaxe.envs.artifact.config import Floats

_HOPELESS = -6.0  # a way back that seems to lose this much is given up


class RetracingAgent(BatchAgent):
    """Probes with a step of full length, and goes back to keep at most the share `keep` of it.

    It acts on the present observation alone. The artifact serves as its estimate of the optimum,
    and the length of the last proposal tells it whether that was a probe or a way back.
    """

    def __init__(self, *arguments: Any, keep: float, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.keep = keep

    def propose(self, trials: Trials) -> Floats:
        change, adopted = trials.change, trials.adopted[:, None]
        size = lengths(change) / self.max_step
        evidence, again = 2 * adopted - 1, (adopted == 0) & (size > 0)
        if trials.perceived_gain is not None:
            perceived = trials.perceived_gain[:, None]
            evidence = np.tanh((perceived + self.max_step**2) / 2)  # from the optimum it loses that
            again &= perceived > _HOPELESS
        back = change * np.clip(self.keep * evidence - adopted, -0.999, 0.999)
        probe = self.max_step * self.directions()
        return np.where(size > 0.9995, back, np.where(again, change, probe))
