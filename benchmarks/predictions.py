"""CPU seconds for each kind of prediction of the foraging theory, beside one simulated run."""

import io

from timing import print_table, rates

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.experiments import evolve

STEPS = 2000
BLIND = {"policy": [0.02, 0.02, 0.02, 0.02, 0.92]}


def once(work):
    def job():
        work()
        return 1

    return job


def main():
    learners, non_learners = theory.foraging(), theory.foraging(skill_gain=0)
    plastic = theory.foraging(parts={"plasticity": {"cost": 3}})
    run = evolve(seed=1)
    jobs = {
        "one simulated run": lambda: evolve(
            ForagingConfig(), "frozen", learner_settings=BLIND, steps=STEPS, seed=1
        ),
        "`run.plot()`, drawn": lambda: run.plot().figure.savefig(io.BytesIO()),
        "`course`, non-learners": lambda: non_learners.course(STEPS),
        "`course`, learners": lambda: learners.course(STEPS),
        "`course`, evolving plasticity": lambda: plastic.course(STEPS),
        "`invasion_fitness`": lambda: learners.invasion_fitness(0.3, 0.5),
        "`singular_aptitudes`": learners.singular_aptitudes,
        "`pairwise_invasibility`": learners.pairwise_invasibility,
        "`critical_cost`": learners.critical_cost,
    }
    found = rates({name: once(work) for name, work in jobs.items()}, rounds=1)
    usual = found["one simulated run"]
    rows = [(name, f"{1 / rate:.2g}", f"{usual / rate:.0f}") for name, rate in found.items()]
    print_table(f"Foraging theory, {STEPS:,} steps", ["work", "CPU seconds", "runs"], rows)


if __name__ == "__main__":
    main()
