"""Sample the stationary distance of artifact learners, and compare it with theory."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, exactly, mean_of
from handaxe.experiments.reproduction.claims import near
from handaxe.experiments.reproduction.plan import Lab, Size, Specs

Keywords = Mapping[str, Any]
CHAINS = 10  # in a batch, which is one run
_SHARES = (0.1, 0.5, 0.9)
METHOD = (
    "Each chain starts at twice the predicted distance and runs for over 100 autocorrelation "
    "times. Its first fifth is dropped. Intervals come from the spread between independent chains."
)


class Samples:
    """What each chain of one condition did after its first fifth."""

    def __init__(self, process: theory.Process) -> None:
        self.process = process
        self.chains: list[NDArray[np.float64]] = []  # the distances of each

    @property
    def distance(self) -> Estimate:
        return mean_of([chain.mean() for chain in self.chains])

    @property
    def effective_sensitivity(self) -> Estimate:
        """The λe at which Eq. 4 has the simulated mean of z²."""
        squares = mean_of([np.mean(chain**2) for chain in self.chains])
        return exactly(self.process.dimensions / 2).over(squares)


class ChainStudy(NamedTuple):
    """Chains of one process under several conditions."""

    process: str
    conditions: Mapping[Any, Keywords]  # by their labels
    samples: int = 800  # each chain is worth at least this many independent distances
    name: str = "chains"

    def specs(self, size: Size) -> Specs:
        cases = [self._case(keywords, size) for keywords in self.conditions.values()]
        spec = {"experiment": "improve", "process": self.process, "chains": CHAINS}
        return {self.name: spec | {"replicates": size.batches, "cases": cases}}

    def read(self, lab: Lab) -> dict[Any, Samples]:
        predict = getattr(theory, self.process)
        samples = [Samples(predict(**keywords)) for keywords in self.conditions.values()]
        for run in lab.runs(self.name):
            chains = run.table["distance"].to_numpy().reshape(CHAINS, -1)
            samples[run.condition].chains.extend(chains[:, chains.shape[1] // 5 :])
        return dict(zip(self.conditions, samples, strict=True))

    def _case(self, keywords: Keywords, size: Size) -> Keywords:
        predicted = getattr(theory, self.process)(**keywords)
        # The distance varies most, for its size, in few dimensions.
        worth = self.samples * max(1, 10 / predicted.dimensions)
        # A power of two, so that round-off in the solver cannot make this another study.
        every = 2 ** math.ceil(math.log2(_memory(self.process, keywords)))
        records = size.length(1.25 * worth, 5)
        start = float(f"{2 * predicted.diffusion.mean():.2g}")
        return {**keywords, "trials": every * records, "record_every": every, "start": start}


def _memory(process: str, keywords: Keywords) -> float:
    """About how many trials are worth one independent distance."""

    def time(**settings: Any) -> float:
        return theory.RadialSolver(getattr(theory, process)(**settings)).autocorrelation_time()

    if (rate := keywords.get("innovation_rate")) is None:
        return time(**keywords)
    # A Moran population forgets no faster than its substitution chain, or than its lone members.
    chain = {**keywords, "innovation_rate": None}
    alone = time(**chain | {"population": 1})
    return float(max(time(**chain) / rate, alone * keywords["population"]))


def judge_mean(lab: Lab, samples: Mapping[str, Samples]) -> None:
    lab.judge(
        "The mean distance matches the exact law.",
        "simulated ÷ exact mean distance",
        near(1, 0.01),
        {label: each.distance.over(each.process.exact.mean()) for label, each in samples.items()},
        "ours",
    )


def judge_spread(lab: Lab, samples: Mapping[str, Samples]) -> None:
    errors = {}
    for label, sample in samples.items():
        for share, quantile in zip(_SHARES, sample.process.exact.ppf(_SHARES), strict=True):
            below = mean_of([np.mean(chain < quantile) for chain in sample.chains])
            errors[f"{label}, {share:.0%} quantile"] = below.minus(exactly(share))
    lab.judge(
        "The spread of the distance matches the exact law.",
        "share of the time below a quantile of the law − the law's share",
        near(0, 0.02),
        errors,
        "ours",
    )


def over_diffusion(samples: Mapping[str, Samples]) -> dict[str, Estimate]:
    return {
        label: sample.distance.over(sample.process.diffusion.mean())
        for label, sample in samples.items()
    }
