"""Agent-steps per CPU second of every learner, on one core, in a world of 2,000 agents."""

from collections.abc import Callable

import torch
from timing import print_table, rates

from handaxe.envs import ForagingConfig
from handaxe.experiments.evolution import Evolution

AGENTS = 2000
WORLD = ForagingConfig(initial_population=AGENTS, max_population=AGENTS)
SETTLING_STEPS = 100
AS_SB3 = {"loss": "huber", "max_gradient_norm": 10.0}

# The learner, its settings, and the steps in one round.
CONTENDERS = {
    "perceptron": ("perceptron", {}, 2000),
    "tabular": ("tabular", {}, 1000),
    "rbm": ("rbm", {}, 200),
    "deep": ("deep", {}, 20),
    "deep, with SB3's loss and clipping": ("deep", AS_SB3, 20),
    "sb3-dqn": ("sb3-dqn", {}, 1),
    "sb3-dqn-shared": ("sb3-dqn-shared", {}, 100),
}


def job(evolution: Evolution, steps: int) -> Callable[[], float]:
    def advance() -> float:
        before = evolution.world.agent_steps
        evolution.advance(steps)
        return evolution.world.agent_steps - before

    return advance


def main() -> None:
    torch.set_num_threads(1)
    runs = {}
    for label, (learner, settings, _) in CONTENDERS.items():
        runs[label] = Evolution(WORLD, learner, seed=1, learner_settings=settings)
        if learner == "sb3-dqn":
            # It would take minutes to settle, so it takes over from its batched twin.
            runs[label].set_state(runs["deep, with SB3's loss and clipping"].get_state())
        else:
            runs[label].advance(SETTLING_STEPS)
    speeds = rates({label: job(runs[label], CONTENDERS[label][2]) for label in runs})
    rows = []
    for label, speed in speeds.items():
        state = sum(array.nbytes for array in runs[label].portable().get_state().values())
        ratio = speed / speeds["sb3-dqn"]
        population = runs[label].world.population
        rows.append([label, population, f"{speed:,.0f}", f"{ratio:,.0f}", f"{state / AGENTS:,.0f}"])
    header = ["learner", "agents", "agent-steps/s", "times sb3-dqn", "bytes of state an agent"]
    print_table("Learners", header, rows)


if __name__ == "__main__":
    main()
