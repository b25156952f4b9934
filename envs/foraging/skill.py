"""What skill does, and how it changes. Each rule takes one agent or a group of lanes.

The types of food lie evenly on the line of skill, from type 0 at 1 to the last at 0. Two types are
at its ends, which needs less arithmetic.
"""

import numpy as np

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import Lanes, convert, log, maximum, minimum, power, where
from handaxe.envs.foraging.config import HIGHEST_SKILL, LOWEST_SKILL
from handaxe.envs.foraging.state import Rules


@inline
def clipped(skill: Lanes) -> Lanes:
    return minimum(maximum(skill, LOWEST_SKILL), HIGHEST_SKILL)


@inline
def success_chance(rules: Rules, skill_for_type: Lanes, crowd: Lanes) -> Lanes:
    """The probability of eating, or of seeing, a type of food among `crowd` agents."""
    base = skill_for_type
    if rules.crowding != 0:
        divisor = maximum(log(convert(maximum(crowd, 1), np.float64)), 1.0)
        base = base / divisor if rules.crowding < 0 else 1.0 - (1.0 - base) / divisor
    if rules.success_exponent == 2.0:
        return base * base
    if rules.success_exponent == 1.0:
        return base
    return power(base, rules.success_exponent)


@inline
def _position(rules: Rules, food_type: Lanes) -> Lanes:
    return 1.0 - convert(food_type, np.float64) * (1 / (rules.food_types - 1))


@inline
def competence(rules: Rules, skill: Lanes, food_type: Lanes) -> Lanes:
    """1 less the distance between the skill and the type."""
    if rules.food_types <= 2:
        return where(food_type == 0, skill, 1.0 - skill)
    gap = skill - _position(rules, food_type)
    return 1.0 - maximum(gap, 0.0 - gap)


@inline
def practised(rules: Rules, skill: Lanes, gain: Lanes, food_type: Lanes) -> Lanes:
    """Skill after eating one unit. It moves toward the type, and does not pass it."""
    if rules.food_types <= 2:
        return clipped(skill + where(food_type == 0, gain, 0.0 - gain))
    aim = _position(rules, food_type)
    return clipped(where(skill < aim, minimum(skill + gain, aim), maximum(skill - gain, aim)))
