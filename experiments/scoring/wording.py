"""What the scales of scores mean, and how a score is put into words."""

import math
from typing import Any, NamedTuple

_NEAR = 0.15  # an interval that holds a mark but reaches further from it than this shows nothing


class Scale(NamedTuple):
    axis: str
    meaning: str
    marks: dict[float, str]  # the first is the floor


SCALES = {
    "barrier": Scale(
        "effective sensitivity ÷ the environment's",
        "Artifact: 1 is the exact barrier for blind learners.",
        {1: "barrier for blind learners"},
    ),
    "script": Scale(
        "intake, from the random policy's (0) to the scripted one's (1)",
        "Foraging: 0 is a random policy, and 1 the best script.",
        {0: "random", 1: "scripted"},
    ),
    "peak": Scale(
        "payoff, from the random policy's (0) to the highest peak (1)",
        "Rugged: 0 is a random policy, and 1 the highest peak.",
        {0: "random"},
    ),
    "told": Scale(
        "intake, as a share of that of a forager who is told which food pays",
        "Reversal: 0 is a random policy, and 1 a forager who is told which food pays.",
        {0: "random"},
    ),
    "yield": Scale(
        "intake, in equal shares of the greatest sustainable yield",
        "Commons: 0 is ruin, and 1 an equal share of the greatest sustainable yield.",
        {0: "ruin", 1: "an equal share"},
    ),
    "share": Scale(
        "share of the descendants",
        "Invasion: the resident scores 0.5 against itself. A world that dies out scores 0.",
        {0.5: "the resident"},
    ),
    "own": Scale("score", "", {}),
}


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:z.{3 if abs(value) < 2 else 2 if abs(value) < 100 else 0}f}"


def interval(row: Any) -> str:
    return f"{number(row.low)} to {number(row.high)}"


def verdict(row: Any) -> str:
    """What the whole interval supports."""
    marks = SCALES[row.scale].marks
    for mark, name in marks.items():
        if row.low <= mark <= row.high:
            if max(mark - row.low, row.high - mark) > _NEAR:
                return "unclear"
            return "at the barrier" if row.scale == "barrier" else f"as {name}"
    if row.scale == "barrier":
        spread = math.sqrt(row.high / row.low) - 1
        times = f"{row.score:.3g}× the barrier ±{spread:.1%}"
        return "short of the barrier" if row.high < 1 else times
    if passed := [name for mark, name in marks.items() if row.low > mark]:
        return f"above {passed[-1]}"
    return f"below {marks[min(marks)]}" if marks else ""
