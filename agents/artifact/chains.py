"""The loop that runs any artifact learner over many independent chains."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import Parameters, drift, failed, payoff, squared_distance
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.streams import Stream

DISTANCE, PAYOFF = range(2)  # places in Chains.late_sums


class Chains(NamedTuple):
    """All the state of a run. Where only distances are simulated, the last axis has size 1.

    Moving a whole population with its optimum would cost N times as much as a trial. So there an
    artifact's offset is its position plus the chain's shift. Wherever the optimum drifts, `payoffs`
    are worked out when they are needed, and mean nothing between trials.
    """

    streams: Stream  # [chain, 1]
    positions: Floats  # [chain, individual, trait]
    payoffs: Floats  # [chain, individual]
    shifts: Floats  # [chain, trait], with no traits unless a population's optimum drifts
    trials: NDArray[np.int64]  # [chain] how many are done
    adoptions: NDArray[np.int64]  # [chain]
    distance_records: Floats  # [chain, record] the mean over individuals
    payoff_records: Floats  # [chain, record]
    late_sums: Floats  # [chain, DISTANCE or PAYOFF] of those means, late in the run
    late_counts: NDArray[np.int64]  # [chain] how many went into the sums


class Chain(NamedTuple):
    """What a learner's trial acts on."""

    positions: Floats  # [individual, trait]
    payoffs: Floats  # [individual]
    shift: Floats
    trial: Floats  # [trait] scratch space


class Timetable(NamedTuple):
    """The trials at which a run pauses, records, and samples its late means."""

    stop: int  # pause after this trial
    record_every: int
    last: int  # the run's final trial, which is recorded too
    first_late: int  # the first trial that goes into the late sums
    late_every: int


class ArtifactProcess:
    """What `improve` asks of a process. Its settings are the fields of a subclass."""

    @property
    def individuals(self) -> int:
        """How many artifacts one chain holds."""
        return 1

    def needs_traits(self, config: ArtifactConfig) -> str | None:
        """Why distances alone would not do, even on a spherical landscape."""
        return None

    def check(self, config: ArtifactConfig, distance: float) -> None:
        """Refuse a world, or a start at this distance, that the learner cannot simulate."""
        if config.max_payoff is not None:
            raise ValueError("max_payoff applies only to the process 'fictitious'")

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        """Bring every chain to `timetable.stop`."""
        raise NotImplementedError


def chain_kernel(
    update: Callable[..., int], allocates: bool = False
) -> Callable[[Landscape, Any, Chains, Timetable], int]:
    """Compile the loop round one learner's trial.

    `update(stream, parameters, learner, chain)` returns 1 for an adoption, 0 for none, or a
    negative code, which stops the loop and is its result. A trial that fails leaves no trace, so
    the run can still be resumed.
    """

    loops = {drifting: kernel(_loop(update, drifting), allocates) for drifting in (False, True)}

    def run(landscape: Landscape, learner: Any, chains: Chains, timetable: Timetable) -> int:
        trial = np.empty(chains.positions.shape[-1])
        loop = loops[landscape.config.optimum_drift > 0]
        outcome = loop(landscape.parameters, learner, chains, timetable, trial)
        landscape.check()
        return outcome

    return run


def _loop(update: Callable[..., int], drifting: bool) -> Callable[..., int]:
    """A loop without drift holds none of its code, and so compiles and runs faster."""

    def loop(
        parameters: Parameters, learner: Any, chains: Chains, timetable: Timetable, trial: Floats
    ) -> int:
        for index in range(chains.trials.size):
            stream, done = chains.streams[index], chains.trials[index]
            chain = Chain(
                chains.positions[index], chains.payoffs[index], chains.shifts[index], trial
            )
            record = -(-done // timetable.record_every)
            late = timetable.first_late + chains.late_counts[index] * timetable.late_every
            while True:
                due = min(record * timetable.record_every, timetable.last)
                if done == min(due, late):
                    distance, value = (
                        _present_means(parameters, chain) if drifting else _means(chain)
                    )
                    if failed(parameters):
                        return 0
                    if done == due:
                        chains.distance_records[index, record] = distance
                        chains.payoff_records[index, record] = value
                        record += 1
                    if done == late:
                        chains.late_sums[index, DISTANCE] += distance
                        chains.late_sums[index, PAYOFF] += value
                        chains.late_counts[index] += 1
                        late += timetable.late_every
                if done >= timetable.stop:
                    break
                pause = min(record * timetable.record_every, late, timetable.stop)
                while done < pause:
                    before = stream[0]
                    if drifting and not chain.shift.size:
                        chain.payoffs[0] = payoff(parameters, chain.positions[0])
                    outcome = update(stream, parameters, learner, chain)
                    if outcome < 0 or failed(parameters):
                        stream[0] = before
                        return outcome
                    if drifting:
                        moved = chain.shift if chain.shift.size else chain.positions[0]
                        drift(stream, parameters, moved)
                    done += 1
                    chains.trials[index] = done
                    chains.adoptions[index] += outcome
        return 0

    return loop


@inline
def offset_of(chain: Chain, individual: int, offset: Floats) -> None:
    """Fill `offset` with an individual's offset from the optimum, as that is now."""
    for trait in range(offset.size):
        offset[trait] = chain.positions[individual, trait]
    for trait in range(chain.shift.size):
        offset[trait] += chain.shift[trait]


@inline
def _means(chain: Chain) -> tuple[float, float]:
    distances, payoffs = 0.0, 0.0
    for individual in range(chain.payoffs.size):
        distances += math.sqrt(squared_distance(chain.positions[individual]))
        payoffs += chain.payoffs[individual]
    return distances / chain.payoffs.size, payoffs / chain.payoffs.size


@inline
def _present_means(parameters: Parameters, chain: Chain) -> tuple[float, float]:
    """`_means` for a drifting optimum, where stored payoffs are out of date."""
    distances, payoffs = 0.0, 0.0
    for individual in range(chain.payoffs.size):
        offset_of(chain, individual, chain.trial)
        distances += math.sqrt(squared_distance(chain.trial))
        payoffs += payoff(parameters, chain.trial)
    return distances / chain.payoffs.size, payoffs / chain.payoffs.size
