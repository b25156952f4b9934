"""Speed and memory of `improve`, and the speed of the `tools` part."""

import tracemalloc
from functools import partial

import numpy as np
from scipy.special import expit
from timing import print_table, rates

from handaxe.envs import ForagingConfig
from handaxe.envs.artifact.transmission import links_of
from handaxe.experiments import evolve, improve

CHAINS, STEP_SIZE = 1024, 0.1
POPULATIONS = (50, 100_000)


def with_numpy(dimensions, trials):
    random = np.random.default_rng(1)
    positions = random.standard_normal((CHAINS, dimensions))
    losses = np.einsum("ij,ij->i", positions, positions)
    for _ in range(trials):
        tried = positions + STEP_SIZE * random.standard_normal(positions.shape)
        tried_losses = np.einsum("ij,ij->i", tried, tried)
        accepted = random.random(CHAINS) < expit(losses - tried_losses)
        np.copyto(positions, tried, where=accepted[:, None])
        np.copyto(losses, tried_losses, where=accepted)
    return CHAINS * trials


def with_improve(process, trials, **settings):
    improve(process, trials=trials, chains=CHAINS, seed=1, record_every=100, **settings)
    return CHAINS * trials


def against_numpy():
    for dimensions in (10, 100, 1000):
        ours = partial(with_improve, "trial_and_error", dimensions=dimensions, step_size=STEP_SIZE)
        trials = 30_000 // dimensions
        jobs = {
            "numpy": partial(with_numpy, dimensions, trials),
            "full": partial(ours, 2 * trials, radial=False),
            "radial": partial(ours, 5000),
        }
        numpy, full, radial = rates(jobs).values()
        yield (
            f"{dimensions:,}",
            f"{numpy / 1e6:.2f}",
            f"{full / 1e6:.2f} ({full / numpy:.1f}×)",
            f"{radial / 1e6:.1f} ({radial / numpy:,.1f}×)",
        )


def other_learners():
    learners = {
        "fictitious": ("fictitious", 500, {}),
        "substitution chain, N = 50": ("social", 2000, {"population": 50}),
        "Moran, N = 50, μ = 0.01": ("social", 5000, {"population": 50, "innovation_rate": 0.01}),
    }
    for name, (process, trials, settings) in learners.items():
        jobs = {
            str(size): partial(with_improve, process, trials, dimensions=size, **settings)
            for size in (10, 1000, 100_000)
        }
        yield name, *(f"{rate / 1e6:.1f}" for rate in rates(jobs).values())


def memory():
    for trials, records in [(1000, 100), (1_000_000, 100), (1_000_000, 10_000)]:
        tracemalloc.start()
        run = improve("social", trials=trials, record_every=trials // records, dimensions=1000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        recorded = run.distances.nbytes + run.payoffs.nbytes
        yield f"{trials:,}", f"{records:,}", f"{recorded / 1024:,.0f}", f"{peak / 1024:,.0f}"


def moran(population, **settings):
    trials, chains = 2_000_000, 2
    settings |= {"population": population, "innovation_rate": 0.01, "record_every": trials}
    improve("social", trials=trials, chains=chains, seed=1, **settings)
    return trials * chains


def transmission():
    """A named network is built once, in the round that warms up."""
    variants = [
        {"network": name} for name in ("complete", "ring", "lattice", "star", "small_world")
    ]
    for settings in [*variants, {"models": 3}, {"copy_error": 0.01}, {"optimum_drift": 0.001}]:
        jobs = {str(size): partial(moran, size, **settings) for size in POPULATIONS}
        [(name, value)] = settings.items()
        yield f"`{name}={value!r}`", *(f"{rate / 1e6:.1f}" for rate in rates(jobs).values())


def network_memory():
    for population in (10_001, 100_001):  # sizes that were not built before
        tracemalloc.start()
        run = improve(
            "social", trials=1, chains=1, population=population, innovation_rate=0, network="ring"
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        kept = sum(array.nbytes for array in links_of(run.plan.learner.weights))
        yield f"{population:,}", f"{kept / population:.0f}", f"{peak / population:,.0f}"


def gaussian(position, rng, step_size=STEP_SIZE):
    return position + rng.normal(0.0, step_size, position.size)


def own_process():
    jobs = {
        "built in, every trait": partial(with_improve, "trial_and_error", 1000, radial=False),
        "a user's function": partial(with_improve, gaussian, 500),
    }
    return ([name, f"{rate / 1e6:.1f}"] for name, rate in rates(jobs).items())


def tools():
    def job(parts):
        return evolve(ForagingConfig(parts=parts), "perceptron", steps=2000, seed=1).agent_steps

    both = {"tools": {"dimensions": 10, "innovation_rate": 0.1, "copying_rate": 0.1}}
    plain, with_tools = rates({"plain": partial(job, {}), "tools": partial(job, both)}).values()
    yield f"{plain / 1e6:.1f}", f"{with_tools / 1e6:.1f}", f"{with_tools / plain:.2f}"


if __name__ == "__main__":
    print_table(
        f"Trial and error over {CHAINS:,} chains, in millions of trials a second",
        ["dimensions", "NumPy", "`improve`, every trait", "`improve`, distance alone"],
        against_numpy(),
    )
    print_table(
        "Other learners, distance alone, in millions of trials a second",
        ["learner", "10 dimensions", "1,000", "100,000"],
        other_learners(),
    )
    print_table(
        "Memory of `improve` for 32 chains in 1,000 dimensions",
        ["trials", "records", "recorded (KiB)", "peak (KiB)"],
        memory(),
    )
    print_table(
        "The Moran process at μ = 0.01, in millions of trials a second",
        ["setting", *(f"N = {size:,}" for size in POPULATIONS)],
        transmission(),
    )
    print_table(
        "Memory of a ring, in bytes for each edge",
        ["edges", "kept", "peak, while NetworkX builds it"],
        network_memory(),
    )
    print_table("Gaussian trials in 10 dimensions", ["process", "millions a second"], own_process())
    print_table(
        "Perceptrons with `tools` at n = 10 and rates of 0.1, in millions of agent-steps a second",
        ["plain", "with tools", "ratio"],
        tools(),
    )
