"""Parts: further rules of the foraging world. Each built-in one is a file here, as yours is."""

from typing import Any

from handaxe.envs.core.settings import Between
from handaxe.envs.foraging.part import Part, PartError
from handaxe.envs.foraging.part_table import find_part
from handaxe.envs.foraging.traits import Action, Cue, Locus, Normal, State, Trait

# For annotating hooks. What these objects have depends on the parts, so no checker can know.
Individual = Any
World = Any

__all__ = [
    "Action",
    "Between",
    "Cue",
    "Individual",
    "Locus",
    "Normal",
    "Part",
    "PartError",
    "State",
    "Trait",
    "World",
    "find_part",
]
