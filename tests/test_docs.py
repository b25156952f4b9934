"""The Python in the README and the docs runs, and their links lead somewhere."""

import ast
import importlib
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
programs, pictures = map(
    runpy.run_path(ROOT / "docs/site/pictures.py").get, ("programs", "pictures")
)
PROGRAMS = {name: found for name in PAGES if (found := programs(ROOT / name))}
# One process for a page, to pay for imports once. Each program starts with no names defined.
# What is printed comes back with the program and the line that printed it.
RUNNER = """
def run(names):
    import json, sys
    fresh, printed = {k: v for k, v in names.items() if k.startswith("__")}, []
    def keep(*values, **options):
        printed.append((number, sys._getframe(1).f_lineno, " ".join(map(str, values))))
    for number, program in enumerate(sys.argv[1:]):
        names.clear()
        names.update(fresh, print=keep)
        exec(program, names)
    with open("printed.json", "w") as file:
        json.dump(printed, file)
run(globals())
"""
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def claim_holds(comment, printed):
    """As in `# about 0.37 and 1.02: why`, `# above 0` or `# below 0`, of the first numbers printed.

    "About" allows one unit in the last digit that is stated.
    """
    word, _, stated = comment.partition(":")[0].partition(" ")
    stated, found = re.findall(NUMBER, stated), list(map(float, re.findall(NUMBER, printed)))
    tests = {
        "about": lambda text, value: abs(value - float(text)) <= 0.1 ** len(text.partition(".")[2]),
        "above": lambda text, value: value > float(text),
        "below": lambda text, value: value < float(text),
    }
    assert word in tests, f"a number after print must begin with about, above or below: {comment}"
    return 0 < len(stated) <= len(found) and all(map(tests[word], stated, found))


def test_a_wrong_number_would_be_noticed():
    assert claim_holds("about 0.37 and 12: two kinds", "0.374 Fit(low=11.6)")
    assert not claim_holds("about 0.37 and 12", "0.374 14.1")
    assert not claim_holds("below 0", "2e-05")


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_code_on_a_page_runs_and_prints_what_it_says(page, tmp_path):
    command = [sys.executable, "-c", RUNNER, *PROGRAMS[page]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for program, line, printed in json.loads((tmp_path / "printed.json").read_text()):
        comment = PROGRAMS[page][program].splitlines()[line - 1].partition("  # ")[2]
        if re.search(NUMBER, comment):
            assert claim_holds(comment, printed), f"{comment!r}, but it printed {printed}"
    if "recipes" in page or "tutorials" in page:
        assert all((tmp_path / shown.name).exists() for shown in pictures(ROOT / page))


def test_each_recipe_is_short_and_has_its_picture():
    recipes = PROGRAMS["docs/recipes.md"]
    assert len(recipes) == len(pictures(ROOT / "docs/recipes.md")) >= 10
    assert max(len(recipe.splitlines()) for recipe in recipes) < 30


def test_the_docs_and_examples_import_only_public_names():
    public = re.findall(r"^\| `(handaxe\S*)`", PAGES["docs/api.md"], re.MULTILINE)
    sources = [program for page in PROGRAMS.values() for program in page]
    sources += [path.read_text("utf-8") for path in (ROOT / "examples").glob("*.py")]
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("handaxe."):
            assert node.module in public
            exported = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= set(exported), node.module


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https://)(.*?)\)", prose):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
