"""Speed of the Gymnasium, PettingZoo and SB3 views beside their peers. Needs the `bench` extra.

Environments come from `make`, with its wrappers. Actions are drawn beforehand, and resets count.
"""

from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from magent2.environments import gather_v5
from timing import print_table, rate, rates

from handaxe.agents.population import live, populate
from handaxe.agents.sb3 import ForagingVecEnv
from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.tasks import TASK_IDS
from handaxe.experiments.scoring import score

Job = Callable[[], float]

SINGLE_IDS = ["handaxe/Forager-v0", "handaxe/Artifact-v0", "handaxe/ArtifactDiscrete-v0"]
SCORED = ["perceptron", "sarsa"]
# The dead are replaced, so there are always 1,000.
THOUSAND = {"initial_population": 1000, "min_population": 1000, "max_population": 1000}


def single(name: str, steps: int = 30_000, **options: Any) -> Job:
    env = gymnasium.make(name, **options)
    env.reset(seed=1)
    env.action_space.seed(1)
    actions = [env.action_space.sample() for _ in range(steps)]

    def job() -> float:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return job


def vector(name: str, count: int = 1024, steps: int = 200, **options: Any) -> Job:
    """With no time limit, which only a few short rounds would meet. `resets` times the rest."""
    env = gymnasium.make_vec(name, count, "vector_entry_point", max_episode_steps=10**9, **options)
    env.reset(seed=1)
    env.action_space.seed(1)
    actions = [env.action_space.sample() for _ in range(min(steps, 50))]

    def job() -> float:
        for action in islice(cycle(actions), steps):
            env.step(action)
        return count * steps

    return job


def resets(name: str, count: int = 1024, **options: Any) -> Job:
    """The work is the steps of an episode, over which a reset is spread."""
    env = gymnasium.make_vec(name, count, "vector_entry_point", **options)
    env.reset(seed=1)

    def job() -> float:
        env.reset()
        return count * gymnasium.spec(name).max_episode_steps

    return job


def scoring(agent: str) -> Job:
    def job() -> float:
        row = score(agent, "foraging-sparse", seed=1).iloc[0]
        return float(row["episodes"] * row["steps"])

    return job


def evolving(steps: int = 200) -> Job:
    """Perceptrons in the default world, in the compiled loop. The work is agent-steps."""
    world, learner = populate(ForagingConfig(**THOUSAND), "perceptron", 1, 2)
    censuses = world.blank_censuses(steps)

    def job() -> float:
        before = world.agent_steps
        live(learner, world, censuses)
        return world.agent_steps - before

    return job


def compare_vectors() -> None:
    """The cost of a step, with its share of a reset, as a ratio to the row that it is held to."""
    forager, artifact, discrete = SINGLE_IDS
    part, companions = {"parts": {"plasticity": {}}}, {"companions": 20}
    varied = {"vary": {"season_length": (10, 500)}}
    # Each row has an id, the worlds, the steps of a round, keywords, and the row to compare with.
    cases: dict[str, tuple[str, int, int, dict[str, Any], str]] = {
        "CartPole-v1": ("CartPole-v1", 1024, 200, {}, "CartPole-v1"),
        "Forager-v0": (forager, 1024, 200, {}, "CartPole-v1"),
        "Artifact-v0": (artifact, 1024, 200, {}, "CartPole-v1"),
        "ArtifactDiscrete-v0": (discrete, 1024, 200, {}, "CartPole-v1"),
        "Forager-v0 with `plasticity`": (forager, 1024, 200, part, "Forager-v0"),
        "Forager-v0 with `vary`": (forager, 1024, 50, varied, "Forager-v0"),
        "Forager-v0, 16,384 worlds": (forager, 16_384, 20, {}, "Forager-v0"),
        "Artifact-v0, 16,384 worlds": (artifact, 16_384, 20, {}, "Artifact-v0"),
        "artifact-rugged": (TASK_IDS["artifact-rugged"], 1024, 50, {}, "Artifact-v0"),
        "20 companions, for each agent": (forager, 1024, 10, companions, "`evolve`"),
        "20 companions in 64 worlds, likewise": (forager, 64, 160, companions, "`evolve`"),
    }
    jobs = {"`evolve`": evolving()}
    for row, (name, count, steps, options, _) in cases.items():
        jobs[row] = vector(name, count, steps, **options)
    stepping = best_costs(jobs, rounds=21)
    costs, rows = dict(stepping), []
    for row, (name, count, _, options, against) in cases.items():
        resetting = best_costs({row: resets(name, count, **options)}, rounds=1)[row]
        agents = 1 + options.get("companions", 0)
        costs[row] = (stepping[row] + resetting) / agents
        times = [f"{cost:.0f}" for cost in (stepping[row] / agents, costs[row])]
        rows.append([row, *times, f"{costs[against] / costs[row]:.2f} times {against}"])
    for row, cost in best_costs({agent: scoring(agent) for agent in SCORED}, rounds=3).items():
        ratio = f"{costs['CartPole-v1'] / cost:.2f} times CartPole-v1"
        rows.append([f'score("{row}", "foraging-sparse")', "", f"{cost:.0f}", ratio])
    rows.append(["`evolve`", "", f"{costs['`evolve`']:.0f}", ""])
    print_table("Native vectors of 1,024", ["", "ns a step", "with resets", "speed"], rows)


def best_costs(jobs: dict[str, Job], rounds: int) -> dict[str, float]:
    """Nanoseconds for a unit of work, in the best of some rounds that follow one to warm up."""
    samples = [{name: 1e9 / rate(job) for name, job in jobs.items()} for _ in range(rounds + 1)]
    return {name: min(sample[name] for sample in samples[1:]) for name in jobs}


def drawn(choices: int, agents: int = 1000, steps: int = 250) -> np.ndarray:
    return np.random.default_rng(1).integers(choices, size=(steps, agents))


def parallel(env: Any) -> Job:
    env.reset(seed=1)
    rows = drawn(env.action_space(env.agents[0]).n).tolist()

    def job() -> float:
        work = 0
        for row in rows:
            if not env.agents:
                env.reset()
            work += len(env.agents)
            env.step(dict(zip(env.agents, row, strict=False)))
        return work

    return job


def turn_by_turn(env: Any) -> Job:
    env.reset(seed=1)
    actions = drawn(5, steps=100).ravel().tolist()

    def job() -> float:
        work = 0
        for action in actions:
            if not env.agents:
                env.reset()
            _, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else action)
            work += not (terminated or truncated)
        return work

    return job


def arrays(step: Callable[[np.ndarray], object]) -> Job:
    rows = drawn(5)

    def job() -> float:
        for row in rows:
            step(row)
        return rows.size

    return job


def compare(title: str, unit: str, jobs: dict[str, Job]) -> None:
    """The first job is the peer."""
    measured = rates(jobs, rounds=21)
    peer = next(iter(measured))
    rows = [
        [name, f"{rate:,.0f}", f"{rate / measured[peer]:.2f}"] for name, rate in measured.items()
    ]
    print_table(title, ["environment", f"{unit} per CPU second", f"times {peer}"], rows)


def main() -> None:
    ids = ["CartPole-v1", *SINGLE_IDS]
    among = {
        "handaxe/Forager-v0, 50 companions": single(SINGLE_IDS[0], companions=50),
        "handaxe/Forager-v0, with `plasticity`": single(SINGLE_IDS[0], parts={"plasticity": {}}),
    }
    compare("Single environments", "steps", {name: single(name) for name in ids} | among)
    compare_vectors()

    def make(name: str, interface: str = "parallel", **options: Any) -> Any:
        return pettingzoo.make(interface, f"handaxe/{name}-v0", **options)

    population = ForagingVecEnv(**THOUSAND)
    population.seed(1)
    population.reset()
    jobs = {
        "MAgent2 gather, 495 agents": parallel(gather_v5.parallel_env()),
        "Foraging-v0": parallel(make("Foraging", **THOUSAND)),
        "Foraging-v0, AEC": turn_by_turn(make("Foraging", "aec", **THOUSAND)),
        "ForagingSlots-v0": parallel(make("ForagingSlots", **THOUSAND)),
        "ArtifactPopulation-v0": parallel(make("ArtifactPopulation", population=1000)),
        "ForagingVecEnv": arrays(population.step),
        "ForagingWorld": arrays(ForagingWorld(ForagingConfig(**THOUSAND), 1).step),
    }
    compare("Populations of 1,000", "agent-steps", jobs)


if __name__ == "__main__":
    main()
