"""What skill does, and how it changes. Each rule takes one agent or a group of lanes."""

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
def practised(skill: Lanes, gain: Lanes, ate_type_0: Lanes) -> Lanes:
    """Skill after eating one unit."""
    return clipped(skill + where(ate_type_0, gain, 0.0 - gain))
