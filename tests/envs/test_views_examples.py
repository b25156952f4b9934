"""The examples run, and show what they claim."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("example", "smaller", "larger", "factor"),
    [
        ("own_forager", "at_random", "learned", 10),
        ("own_maker", "reached", "barrier", 2),
        ("births", "at_first", "at_last", 1.4),
        ("sb3_ppo", "before", "after", 4),
        ("sb3_dqn", "at_random", "learned", 4),
    ],
)
def test_an_example_shows_what_it_claims(example, smaller, larger, factor):
    names = runpy.run_path(str(ROOT / "examples" / f"{example}.py"))
    assert names[larger] > factor * abs(names[smaller])
