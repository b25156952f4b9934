"""Long waits, and long jobs, are not silent."""

import threading
from dataclasses import replace

import pytest

from handaxe.envs.core import progress
from handaxe.experiments import score
from handaxe.experiments.scoring import TASKS


@pytest.fixture(autouse=True)
def _watched(monkeypatch):
    monkeypatch.setattr(progress, "_watched", lambda: True)
    monkeypatch.setenv("COLUMNS", "100")


def test_only_a_long_wait_says_what_it_is_for(monkeypatch, capsys):
    with progress.waiting("Short"):
        pass
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_LONG_WAIT", 0)
    before = set(threading.enumerate())
    with progress.waiting("Long"), progress.waiting("Inner"):
        for timer in set(threading.enumerate()) - before:
            timer.join()
    assert capsys.readouterr().err == "\rLong\r    \r"


def test_a_batch_of_episodes_shows_how_far_it_is(monkeypatch, capsys):
    for name in ("_DELAY", "_INTERVAL"):
        monkeypatch.setattr(progress, name, 0)
    score("random", replace(TASKS["artifact-2"], name="short", steps=80, episodes=8), seed=1)
    shown = capsys.readouterr().err
    assert all(f"episodes, {done} of 8" in shown for done in (2, 4, 6, 8))
