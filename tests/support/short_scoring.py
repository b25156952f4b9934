"""Short versions of the scorecard's tasks."""

from dataclasses import replace

import pytest

from handaxe.experiments.scoring import TASKS, scales


@pytest.fixture
def short_tasks(monkeypatch):
    """Every task takes 3 episodes of 20 steps."""
    for name, task in TASKS.items():
        monkeypatch.setitem(TASKS, name, replace(task, steps=20, episodes=3))
    monkeypatch.setattr(scales, "REFERENCE_EPISODES", 64)
