"""Agent-steps per CPU second of every learner, on one core, in a world of 2,000 agents.

Words on the command line pick the rows that start with them.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from timing import print_table, rates

from handaxe.agents import AUTHORS_RECIPES
from handaxe.agents.sb3 import ForagingVecEnv
from handaxe.envs import ForagingConfig
from handaxe.experiments.evolution import Evolution

AGENTS = 2000
SETTLING_STEPS = 100

HERITABLE = {"heritable": {"epsilon": 0.02, "learning_rate": 0.001, "discount": 0.02}}
SEX = {"parts": {"sex": {}}}
SEEING = {"see_agents": True}


def eating_ppo() -> PPO:
    """An untrained model that mostly eats, so that it fills the world as the learners do."""
    model = PPO("MlpPolicy", ForagingVecEnv(initial_population=2, max_population=2), seed=1)
    with torch.no_grad():
        model.policy.action_net.bias[-1] = 4
    return model


def eat_if_there_is_food(observations: np.ndarray) -> np.ndarray:
    return np.where(observations[:, :2].any(axis=1), 4, 0)


def halves(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {"shares": {"a": 0.5, "b": 0.5}, "members": {"a": first, "b": second}}


FUNCTION = {"policy": eat_if_there_is_food, "epsilon": 0.1}
PERCEPTRON = {"learner": "perceptron"}

# The learner, its settings, and the steps in one round.
LEARNERS: dict[str, tuple[str, dict[str, Any], int]] = {
    "perceptron": ("perceptron", {}, 1500),
    "tabular": ("tabular", {}, 1000),
    "rbm": ("rbm", {}, 100),
    "rbm, the authors' recipe": ("rbm", AUTHORS_RECIPES["rbm"], 100),
    "deep": ("deep", {}, 15),
    "deep, the authors' recipe": ("deep", AUTHORS_RECIPES["deep"], 100),
    "deep-torch": ("deep-torch", {}, 10),
    "frozen PPO": ("frozen", {"policy": eating_ppo()}, 300),
    "frozen function": ("frozen", FUNCTION, 300),
    "frozen function, stateless": ("frozen", FUNCTION | {"stateless": True}, 1500),
    "sb3-dqn": ("sb3-dqn", {}, 1),
    "sb3-dqn-shared": ("sb3-dqn-shared", {}, 100),
}
# The learner, its settings, the world's, and the plain learner to compare with.
EXTENSIONS: dict[str, tuple[str, dict[str, Any], dict[str, Any], str]] = {
    "perceptron, three heritable settings": ("perceptron", HERITABLE, {}, "perceptron"),
    "deep, three heritable settings": ("deep", HERITABLE, {}, "deep"),
    "perceptron with sex": ("perceptron", {}, SEX, "perceptron"),
    "tabular with sex": ("tabular", {}, SEX, "tabular"),
    "perceptron with see_agents": ("perceptron", {}, SEEING, "perceptron"),
    "tabular with see_agents": ("tabular", {}, SEEING, "tabular"),
    "deep with sex": ("deep", {}, SEX, "deep"),
    "mixture of reactive and perceptron": (
        ("mixture", halves({"learner": "reactive"}, PERCEPTRON), {}, "perceptron")
    ),
    "mixture of two perceptrons": ("mixture", halves(PERCEPTRON, PERCEPTRON), {}, "perceptron"),
    "mixture of frozen and perceptron": (
        "mixture",
        halves({"learner": "frozen", "stateless": True} | FUNCTION, PERCEPTRON),
        {},
        "perceptron",
    ),
}


def started(learner: str, settings: dict[str, Any], world: dict[str, Any]) -> Evolution:
    config = ForagingConfig(initial_population=AGENTS, max_population=AGENTS, **world)
    run = Evolution(config, learner, seed=1, threads=1, learner_settings=settings)
    if learner == "sb3-dqn":  # it would take minutes to settle, so it takes over from `deep`
        run.set_state(started("deep", {}, world).get_state())
    else:
        run.advance(SETTLING_STEPS)
    return run


def job(run: Evolution, steps: int) -> Callable[[], float]:
    def advance() -> float:
        before = run.world.agent_steps
        run.advance(steps)
        return run.world.agent_steps - before

    return advance


def mixed_job(learner: str, settings: dict[str, Any], steps: int) -> Callable[[], float]:
    """Each round draws the kinds anew, since a mixture is slowest while both are common."""
    run, generator = started(learner, settings, {}), np.random.default_rng(1)
    advance = job(run, 100)

    def advance_mixed() -> float:
        work = 0.0
        for _ in range(steps // 100):
            run.world.trait_array("kind")[:AGENTS] = generator.integers(2, size=AGENTS)
            work += advance()
        return work

    return advance_mixed


def main(words: list[str]) -> None:
    torch.set_num_threads(1)
    start = tuple(words) or ""
    extensions = {label: own for label, own in EXTENSIONS.items() if label.startswith(start)}
    needed = {"perceptron", *(own[3] for own in extensions.values())}
    learners = {k: own for k, own in LEARNERS.items() if k.startswith(start) or k in needed}
    runs = {label: started(*own[:2], {}) for label, own in learners.items()}
    jobs = {label: job(run, learners[label][2]) for label, run in runs.items()}
    for label, (learner, settings, world, plain) in extensions.items():
        steps = LEARNERS[plain][2]
        if learner == "mixture":
            jobs[label] = mixed_job(learner, settings, steps)
        else:
            jobs[label] = job(started(learner, settings, world), steps)
    speeds = rates(jobs, rounds=11)

    rows = []
    for label, run in runs.items():
        speed = speeds[label]
        state = sum(array.nbytes for array in run.portable().get_state().values())
        ratio = speed / speeds["perceptron"]
        rows.append([label, f"{speed:,.0f}", f"{ratio:.3g}", f"{state / AGENTS:,.0f}"])
    header = ["learner", "agent-steps/s", "times perceptron", "bytes of state an agent"]
    print_table("Learners", header, rows)
    print_table(
        "Heritable settings, sex, sight and mixtures",
        ["", "agent-steps/s", "times the plain learner"],
        [
            (label, f"{speeds[label]:,.0f}", f"{speeds[label] / speeds[own[3]]:.2f}")
            for label, own in extensions.items()
        ],
    )


if __name__ == "__main__":
    main(sys.argv[1:])
