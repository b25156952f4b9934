"""What parts cost: their speed beside the plain world's, and the wait for a new one."""

import os
import sys
import tempfile
from pathlib import Path

from evolution import settled
from timing import print_table, rates, run_python

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Action, Individual, Part, World

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES))


class Toil(Part):
    def each_step(self, me: Individual, world: World) -> None:
        if me.action < 4:
            me.reward -= 0.1


class Bandit(Part):
    arm = Action(size=2)

    def each_step(self, me: Individual, world: World) -> None:
        if me.action >= self.arm:
            me.reward += world.random() < 0.5


class Neighbours(Part):
    def each_step(self, me: Individual, world: World) -> None:
        near = world.near(me, 1)
        if near:
            world.choice(near).energy += 0.1


class Admirers(Part):
    def each_step(self, me: Individual, world: World) -> None:
        me.skill = world.choice(world.all_others(me), "energy").skill


PARTS = {
    "`plasticity`, at a cost of 3": {"plasticity": {"cost": 3}},
    "`seasons`, random": {"seasons": {"random": True}},
    "`mixing`": {"mixing": {}},
    "`sex`, at random": {"sex": {}},
    "`sex`, strictly assorted": {"sex": {"assortment": 1}},
    "`regrowth`, reseeded at 0.1": {"regrowth": {"reseeding": 0.1}},
    "`patches`, with a gap of 1": {"patches": {"gap": 1}},
    "a cost of moving in the reward": {Toil: {}},
    "a bandit with two arms": {Bandit: {}},
    "a gift to a neighbour, by all in each step": {Neighbours: {}},
    "copying anyone by energy, likewise": {Admirers: {}},
    "`examples/disease.py`": {"disease:Disease": {}},
}
WORLDS = {"no parts": {}, "three foods": {"food_types": 3}}
WORLDS |= {name: {"parts": parts} for name, parts in PARTS.items()}
START = "from handaxe.envs import *; ForagingWorld(ForagingConfig(parts={}))"


def speeds() -> None:
    measured = rates({name: settled(ForagingConfig(**fields)) for name, fields in WORLDS.items()})
    print_table(
        "Perceptrons in the default world, with parts",
        ["", "million agent-steps a second", "times no parts"],
        [
            (name, f"{rate / 1e6:.1f}", f"{rate / measured['no parts']:.2f}")
            for name, rate in measured.items()
        ],
    )


def waits() -> None:
    """A comment that no earlier run has used makes the example a new part."""
    with tempfile.TemporaryDirectory() as folder:
        source = (EXAMPLES / "disease.py").read_text("utf-8")
        Path(folder, "disease.py").write_text(f"# {os.urandom(8).hex()}\n{source}", "utf-8")
        starts = {"no parts": {}, "first start": {"disease:Disease": {}}}
        starts["second start"] = starts["first start"]
        seconds = {
            name: run_python("-c", START.format(parts), PYTHONPATH=folder)[1]
            for name, parts in starts.items()
        }
    print_table(
        "A new process, until it has a world with the example part",
        ["", "seconds", "times no parts"],
        [(name, f"{own:.1f}", f"{own / seconds['no parts']:.1f}") for name, own in seconds.items()],
    )


if __name__ == "__main__":
    speeds()
    waits()
