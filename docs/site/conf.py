"""The manual as a site. Its source is the repository, so the pages' links also work as Markdown."""

import importlib
import importlib.metadata
import inspect
import re
from pathlib import Path
from typing import Any

project = "handaxe"
release = importlib.metadata.version("handaxe")
copyright = "handaxe contributors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md"]
myst_heading_anchors = 4
default_role = "literal"
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
html_theme = "furo"
html_title = f"handaxe {release}"
html_copy_source = False

CONTENTS = {
    "Learn": ["tutorials/biologist", "tutorials/rl", "recipes"],
    "Foraging": [
        "foraging",
        "evolution",
        "parts",
        "generations",
        "learners",
        "why",
        "foraging-theory",
    ],
    "Artifacts": ["artifact", "theory"],
    "Agents": ["environments", "scorecard", "tasks"],
    "Results": ["studies", "reports", "reproductions", "results"],
    "Reference": ["glossary", "api", "performance", "architecture", "../CHANGELOG"],
}


def contents(caption: str, pages: list[str]) -> str:
    options = f":hidden:\n:caption: {caption}\n"
    return f"\n```{{toctree}}\n{options}\n" + "\n".join(pages) + "\n```\n"


def reference(package: str) -> str:
    """Everything that a package exports, from its docstrings."""
    module, entries = importlib.import_module(package), []
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isclass(thing):
            entries.append(f".. autoclass:: {package}.{name}\n   :members:\n   :undoc-members:")
        elif callable(thing):
            entries.append(f".. autofunction:: {package}.{name}")
        else:
            entries.append(f".. py:data:: {package}.{name}\n\n   {', '.join(thing)}")
    return f"\n## `{package}`\n\n```{{eval-rst}}\n" + "\n\n".join(entries) + "\n```\n"


def add_what_markdown_lacks(app: Any, page: str, source: list[str]) -> None:
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            source[0] += contents(caption, [f"docs/{own}" for own in pages])
    elif page == "docs/api":
        source[0] += "".join(map(reference, re.findall(r"^\| `(handaxe\S*)`", source[0], re.M)))


def add_front_page(app: Any, error: Exception | None) -> None:
    if error is None:
        Path(app.outdir, "index.html").write_bytes(Path(app.outdir, "README.html").read_bytes())


def setup(app: Any) -> None:
    app.connect("source-read", add_what_markdown_lacks)
    app.connect("build-finished", add_front_page)
