"""Trials per second of `improve`, beside the same learner in plain vectorised NumPy."""

import tracemalloc
from functools import partial

import numpy as np
from scipy.special import expit
from timing import print_table, rates

from handaxe.experiments import improve

CHAINS, STEP_SIZE = 1024, 0.1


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
