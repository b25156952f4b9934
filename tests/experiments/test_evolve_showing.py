"""What a run shows of itself: a line of text, and its progress."""

import io
import sys

import pytest
from runs import SMALL

from handaxe.envs.core import progress
from handaxe.experiments import Evolution, evolve
from handaxe.experiments.forks import SavedWorld


def test_reprs_tell_how_things_stand():
    evolution = Evolution(SMALL.changed({"immortal": True}), "reactive", seed=1)
    evolution.advance(1200)
    saved = SavedWorld.of(evolution)
    assert repr(evolution) == "<Evolution of 'reactive' at step 1,200, with 30 alive>"
    assert repr(saved) == "<SavedWorld of 'reactive', with 30 alive>"
    fork = saved.fork(seed=2)
    fork.advance(10)
    assert repr(fork.result()).startswith(
        "<Run of 'reactive', forked at 1,200: 30 alive after 1,210 steps, late specialization 0."
    )


@pytest.mark.parametrize(
    ("terminal", "module", "shown"),
    [(True, "io", True), (False, "io", False), (False, "ipykernel.iostream", True)],
)
def test_progress_shows_only_where_someone_watches(terminal, module, shown, monkeypatch):
    evolve(SMALL, steps=50, seed=1)  # which may compile, and would say so
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: terminal, "__module__": module})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY", 0)
    counted = []
    evolve(SMALL, steps=50, seed=1, progress=counted.append)
    with progress.progress_bar("outer", 1):
        evolve(SMALL, steps=50, seed=1)
    assert (sum(counted), stream.getvalue()) == (50, "")
    evolve(SMALL, steps=50, seed=1)
    assert ("evolving, 1 of 50" in stream.getvalue()) == stream.getvalue().endswith(" \r") == shown
