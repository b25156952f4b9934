"""Hooks in a user's script: tracebacks, the debugger, `print`, and copies of the file."""

import subprocess
import sys
import traceback

import pytest
from worlds import still

from handaxe.envs.foraging.parts import Part, Trait
from handaxe.experiments import evolve


class Logging(Part):
    def each_step(self, me, world):
        LOG.append({"id": me.id})
        me.energy = 1 / (2 - world.time)


LOG = []


def test_as_python_any_code_runs_and_an_error_has_its_traceback():
    with pytest.raises(ZeroDivisionError) as caught:
        evolve(still(Logging), steps=3, compiled=False)
    assert traceback.extract_tb(caught.tb)[-1].line == "me.energy = 1 / (2 - world.time)"
    assert [entry["id"] for entry in LOG] == [0, 1, 2, 3] * 2 + [0]


def test_a_breakpoint_stops_in_the_hook(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)  # which Ray sets, in other tests
    (tmp_path / "mine.py").write_text(
        "from handaxe.envs import *\nfrom handaxe.envs.foraging.parts import Part\n"
        "class Mine(Part):\n"
        "    def at_start(self, world):\n        breakpoint()\n        pass\n"
        "ForagingWorld(ForagingConfig(parts={Mine: {}}), compiled=False)\n"
    )
    typed = "p world.size * 1000\ncontinue\n"
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "mine.py"], input=typed, text=True
    )
    assert "20000" in printed


CHATTY = """\
from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Part
class Mine(Part):
    def at_start(self, world):
        print("size", world.size, world.size / 8, None)
print(__name__)
ForagingWorld(ForagingConfig(parts={Mine: {}}))
"""


def printed_by(code, folder):
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, text=True)


def test_cached_code_neither_needs_nor_runs_the_file_that_it_came_from(tmp_path):
    for name in ("first", "copied"):
        (tmp_path / f"{name}.py").write_text(CHATTY)
        assert printed_by(f"import {name}", tmp_path) == f"{name}\nsize 20 2.5 None\n"
    (tmp_path / "first.py").rename(tmp_path / "renamed.py")
    assert printed_by("import renamed", tmp_path) == "renamed\nsize 20 2.5 None\n"


class Printing(Part):
    v = Trait(initial=1.5, size=2)

    def each_step(self, me, world):
        absent = None if me.id == 0 else 1
        print("a", f"b{me.id}", me.id > 0, 2**me.id / 4, absent, (1, "c"), [me.id], me.v, me.v * 2)


@pytest.mark.parametrize("compiled", [True, False])
def test_print_writes_what_python_would(compiled, capsys):
    evolve(still(Printing, count=1), steps=1, compiled=compiled)
    assert capsys.readouterr().out == "a b0 False 0.25 None (1, 'c') [0] [1.5 1.5] [3. 3.]\n"


def test_print_works_when_ray_has_replaced_it(tmp_path):
    (tmp_path / "mine.py").write_text(CHATTY)
    code = "from ray.experimental import tqdm_ray; tqdm_ray.instance(); import mine; print(print)"
    assert printed_by(code, tmp_path).startswith("mine\nsize 20 2.5 None\n<function safe_print")
