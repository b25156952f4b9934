import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "theory": {"envs"},
    "envs": set(),
    "agents": {"envs"},
    "experiments": {"theory", "envs", "agents"},
}
MODULES = {
    ".".join(["handaxe", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(
        ".__init__"
    ): path
    for part in MAY_IMPORT
    for path in (ROOT / part).rglob("*.py")
}
# Theory judges the simulations, so it may read their settings and must share none of their rules.
THEORY_MAY_IMPORT = {
    *(
        f"handaxe.envs.core.{name}"
        for name in ("checks", "names", "networks", "progress", "settings")
    ),
    "handaxe.envs.compiler.kernels",
    "handaxe.envs.compiler.lanes",
    "handaxe.envs.artifact.config",
    "handaxe.envs.foraging.config",
}


def modules_imported(source):
    """Ours, wherever the import stands: in a function, or under TYPE_CHECKING."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            members = {f"{node.module}.{alias.name}" for alias in node.names}
            names |= {member if member in MODULES else node.module for member in members}
    assert not {name.split(".")[0] for name in names} & set(MAY_IMPORT), "import through handaxe"
    return {name for name in names if name.startswith("handaxe.")}


@pytest.fixture(scope="module")
def imports():
    return {name: modules_imported(path.read_bytes()) for name, path in MODULES.items()}


def test_every_form_of_import_is_seen():
    source = "import handaxe.envs.a\nfrom handaxe import theory\n"
    source += "def f(): from handaxe.agents import b"
    assert modules_imported(source) == {"handaxe.envs.a", "handaxe.theory", "handaxe.agents"}


def test_imports_go_one_way(imports):
    for module, imported in imports.items():
        part = module.split(".")[1]
        assert {name.split(".")[1] for name in imported} <= MAY_IMPORT[part] | {part}, module


def test_theory_imports_settings_and_never_dynamics(imports):
    for module, imported in imports.items():
        if module.startswith("handaxe.theory"):
            outside = {name for name in imported if not name.startswith("handaxe.theory")}
            assert outside <= THEORY_MAY_IMPORT, module


def test_no_modules_import_each_other_in_a_circle(imports):
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which lists the circle


# Inside experiments, each line imports only from itself and the lines above.
LAYERS = [
    {"storage"},
    {"analysis", "measures"},
    {"evolution", "improvement", "learning_curves", "forks"},
    {"invasion"},
    {"kinds"},
    {"studies"},
    {"scoring", "reproduction", "animation", "veering", "pairwise"},
    {"reporting"},
    {"cli"},
]


def test_experiments_import_in_layers():
    depth = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "experiments").rglob("*.py"):
        name = path.relative_to(ROOT / "experiments").parts[0].removesuffix(".py")
        for used in re.findall(
            r"^ *from handaxe\.experiments\.(\w+)", path.read_text("utf-8"), re.M
        ):
            assert depth[used] <= depth[name], f"{path} imports {used}"


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("handaxe.envs", {"torch", "ray", "pandas", "matplotlib"}),
        ("handaxe.agents", {"torch", "ray", "pandas", "matplotlib"}),
        ("handaxe.experiments.evolution", {"torch", "ray", "matplotlib"}),
        ("handaxe.experiments.cli", {"numpy"}),
    ],
)
def test_imports_stay_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert not unwanted & set(loaded)
