"""Rewrites the marked tables of docs/results.md."""

import re
from pathlib import Path

from handaxe.envs.core.files import write_atomically

DOCS = Path(__file__).parents[1] / "docs"


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def rewrite(tables):
    page = DOCS / "results.md"
    text = page.read_text("utf-8")
    for name, table in tables.items():
        found = re.search(f"(?s)<!-- {name} -->\n(.*?)<!-- end -->", text)
        text = text[: found.start(1)] + table + text[found.end(1) :]
    write_atomically(page, text.encode())
