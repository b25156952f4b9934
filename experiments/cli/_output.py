"""Where commands write, and how they print where the encoding lacks some of our signs."""

import codecs
import io
import sys
import unicodedata
from itertools import chain, count
from pathlib import Path
from typing import Annotated

from typer import Option

Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file of that name.")]

_PLAIN = {
    **dict.fromkeys("−–—", "-"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("‘’", "'"),
    **{"±": "+/-", "×": "x", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "≈": "~", "≠": "!="},
    **{"²": "^2", "³": "^3", "√": "sqrt ", "∞": "inf", "→": "->", "…": "...", "\u00a0": " "},
}


def unused_name(name: str, overwrite: bool) -> Path:
    """A command's default file, with a number added if an earlier call has left one."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    free = (file for file in chain([path], numbered) if not any(Path().glob(f"{file}*")))
    return path if overwrite else next(free)


def print_in_any_encoding() -> None:
    """From here on, a character that cannot be printed is spelt out."""
    codecs.register_error("handaxe", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="handaxe")


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelling, error.object[error.start : error.end])), error.end


def _spelling(character: str) -> str:
    name = unicodedata.name(character, "")
    if name.startswith("GREEK"):
        letter = name.split()[-1].replace("LAMDA", "LAMBDA")
        return letter.title() if "CAPITAL" in name else letter.lower()
    return _PLAIN.get(character) or character.encode("ascii", "backslashreplace").decode()
