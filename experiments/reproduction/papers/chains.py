"""Sample the stationary distance of artifact learners, and compare it with theory."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, exactly, mean_of
from handaxe.experiments.reproduction.claims import Claim, judge, near
from handaxe.experiments.reproduction.plan import Data, Size, Spec

Keywords = Mapping[str, Any]
CHAINS = 10  # in a batch, which is one run
_SHARES = (0.1, 0.5, 0.9)
_BINS = 18
METHOD = (
    "Each chain starts at twice the predicted distance and runs for over 100 autocorrelation "
    "times. Its first fifth is dropped. Intervals come from the spread between independent chains."
)


class Samples:
    """What each chain of one condition did after its first fifth."""

    def __init__(self, process: theory.Process, shaped: bool) -> None:
        self.process = process
        self.distances: list[float] = []  # the mean of each chain
        self.squares: list[float] = []
        self.below: list[NDArray[np.float64]] = []  # time below the exact law's `_SHARES`
        self.densities: list[NDArray[np.float64]] = []
        self._quantiles = process.exact.ppf(_SHARES) if shaped else None
        self.edges = None
        if shaped:
            low, high = process.exact.interval(0.998)
            self.edges = np.linspace(low, high, _BINS + 1)

    def add(self, chains: NDArray[np.float64]) -> None:
        for chain in chains[:, chains.shape[1] // 5 :]:
            self.distances.append(chain.mean())
            self.squares.append(np.mean(chain**2))
            if self.edges is not None and self._quantiles is not None:
                self.below.append(np.mean(chain[:, None] < self._quantiles, axis=0))
                counts = np.histogram(chain, self.edges)[0]
                self.densities.append(counts / chain.size / np.diff(self.edges))

    @property
    def distance(self) -> Estimate:
        return mean_of(self.distances)

    @property
    def effective_sensitivity(self) -> Estimate:
        """The λe at which Eq. 4 has the simulated mean of z²."""
        return exactly(self.process.dimensions / 2).over(mean_of(self.squares))


def chain_study(
    process: str, conditions: Iterable[Keywords], size: Size, samples: int = 800
) -> Spec:
    """A study in which each chain is worth `samples` or more independent distances."""
    cases = []
    for keywords in conditions:
        predicted = getattr(theory, process)(**keywords)
        # The distance varies most, for its size, in few dimensions.
        worth = samples * max(1, 10 / predicted.dimensions)
        # A power of two, so that round-off in the solver cannot make this another study.
        every = 2 ** math.ceil(math.log2(_memory(process, keywords)))
        records = size.length(1.25 * worth, 5)
        start = float(f"{2 * predicted.diffusion.mean():.2g}")
        cases.append({**keywords, "trials": every * records, "record_every": every, "start": start})
    spec = {"experiment": "improve", "process": process, "chains": CHAINS}
    return spec | {"replicates": size.batches, "cases": cases}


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


def stationary_samples(
    data: Data,
    process: str,
    conditions: Mapping[Any, Keywords],
    shaped: bool = True,
    study: str = "chains",
) -> dict[Any, Samples]:
    """Read the study that `chain_study` made of these conditions."""
    make = getattr(theory, process)
    samples = {key: Samples(make(**keywords), shaped) for key, keywords in conditions.items()}
    in_order = list(samples.values())
    for run in data.runs(study):
        in_order[run.condition].add(run.table["distance"].to_numpy().reshape(CHAINS, -1))
    return samples


def exact_mean(samples: Mapping[str, Samples]) -> Claim:
    return judge(
        "The mean distance matches the exact law.",
        "simulated ÷ exact mean distance",
        near(1, 0.01),
        {
            label: sample.distance.over(sample.process.exact.mean())
            for label, sample in samples.items()
        },
        "ours",
    )


def exact_shape(samples: Mapping[str, Samples]) -> Claim:
    return judge(
        "The spread of the distance matches the exact law.",
        "share of the time below a quantile of the law − the law's share",
        near(0, 0.02),
        {
            f"{label}, {share:.0%} quantile": mean_of(below).minus(exactly(share))
            for label, sample in samples.items()
            for share, below in zip(_SHARES, np.transpose(sample.below), strict=True)
        },
        "ours",
    )


def over_diffusion(samples: Mapping[str, Samples]) -> dict[str, Estimate]:
    return {
        label: sample.distance.over(sample.process.diffusion.mean())
        for label, sample in samples.items()
    }
