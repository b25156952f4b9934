"""A part of a stored world. Version 2 put it after `plasticity`, by the name of this file."""

from handaxe.envs.foraging.parts import Part, Trait


class Badge(Part):
    badge = Trait(initial=7)
