import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
PARTS = ("agents", "envs", "experiments", "theory")

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for part in PARTS:
        shutil.copytree(ROOT / part, source / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (built,) = (source / "dist").iterdir()
    return built


def test_the_wheel_holds_every_file_under_one_namespace(wheel):
    expected = {
        f"handaxe/{path.relative_to(ROOT).as_posix()}"
        for part in PARTS
        for path in (ROOT / part).rglob("[!.]*.*")
        if "__pycache__" not in path.parts
    }
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == expected


def test_the_demo_runs_from_the_wheel_beside_a_users_own_envs_and_agents(wheel, tmp_path):
    site, project = tmp_path / "site", tmp_path / "project"
    zipfile.ZipFile(wheel).extractall(site)
    for part in PARTS:
        (project / part).mkdir(parents=True)
        (project / part / "__init__.py").write_text("raise SystemExit('imported the wrong one')")
    script = (
        "import handaxe.envs, handaxe.experiments.cli as cli\n"
        "print(handaxe.envs.__file__)\n"
        "cli.main()"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "demo", "--replicates", "3", "--out", "new/[b]demo.png"],
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"},
        encoding="utf-8",
    )
    assert printed.startswith(str(site))
    rows = [line.split("│")[1:-1] for line in printed.splitlines() if "│" in line]
    specialization = {row[0].strip(): float(row[2].split()[0]) for row in rows}
    assert specialization["Learners"] < 0.25 < specialization["Non-learners"]
    assert "new/[b]demo.png" in printed
    assert len(Image.open(project / "new" / "[b]demo.png").getcolors(2**24)) > 100
