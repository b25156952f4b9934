"""Which code made a result, and from which files? Results of different code must not be mixed.

The answer is a table of versions and digests, which is called a result's software. Its keys are
packages, "code MODULE:NAME" for a user's code as it is loaded, "module MODULE" for the source
files behind that, and "file PATH" for data.
"""

import ast
import copyreg
import dis
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import handaxe.agents
import handaxe.envs
from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import IMPORTED_AT, fingerprint, sha256
from handaxe.envs.core.identity import CodeWalk
from handaxe.envs.core.names import UnknownName, name_of, resolve
from handaxe.experiments.storage.keys import split
from handaxe.experiments.storage.modules import allow_imports_from_here, user_files
from handaxe.experiments.storage.opened import OpenedFiles, file_digest
from handaxe.experiments.storage.provenance import packages

OUR_SOURCE = "handaxe's source"
_DECISIVE = ("handaxe", "numpy", "numba")  # another version can change a seed's trajectory
# These parts of `experiments` arrange and show runs, and have no say in what happens in one.
_AROUND_RUNS = {"analysis", "cli", "reporting", "reproduction", "scoring", "storage", "studies"}
_CODE = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_PATH = re.compile(r"[./\\]")
_EXPERIMENTS = Path(__file__).parents[1]
_ROOTS = [Path(*handaxe.envs.__path__), Path(*handaxe.agents.__path__), _EXPERIMENTS]
_THIS_PROCESS = secrets.token_hex(4)
# Code that fills a cache changes its own digest, though nobody has edited it. This maps the new
# digest to the first one, and to the files that were read meanwhile.
_filled: dict[str, tuple[str, dict[str, str]]] = {}


def software(settings: object, libraries: Iterable[str] = ()) -> dict[str, str]:
    """All that must stay the same for two results to be comparable.

    That is handaxe, NumPy, numba and `libraries`, and whatever `user_code` finds in `settings`.
    """
    names = [name for name in (*_DECISIVE, *libraries) if name in packages()]
    # The part after a plus names a build, such as torch's for the CPU.
    versions = {name: packages()[name].partition("+")[0] for name in names}
    return versions | {OUR_SOURCE: our_source()} | user_code(settings)


def user_code(settings: object) -> dict[str, str]:
    """A digest for each class, function, `module:name` and path in `settings`, at any depth."""
    found = {}
    for name in code_names(settings):
        # What is loaded is what runs, whatever the files say by now. But only the files tell of
        # what a module imports inside a function.
        walk = _walk(name)
        found[f"code {name}"], files_read = _unfilled(walk)
        found |= {f"file {file}": digest for file, digest in files_read.items()}
        if files := source_files(name):
            programs = {file: _program(path) for file, path in files.items() if file[-3:] == ".py"}
            module = f"behind {name}" if name.startswith("__main__:") else name.partition(":")[0]
            found[f"module {module}"] = fingerprint(programs)[:12]
    return found | {f"file {name}": file_digest(name) for name in file_names(settings)}


def named(what: str, software: Mapping[str, str]) -> list[str]:
    """The names of the "code", or the "file" paths, in a table of software."""
    return [key.removeprefix(f"{what} ") for key in software if key.startswith(f"{what} ")]


def code_names(settings: object) -> list[str]:
    """Each `module:name` that can be imported, among the keys and values of `settings`."""
    texts = {importable_name(leaf) if callable(leaf) else str(leaf) for leaf in _leaves(settings)}
    found = []
    for name in sorted(filter(_CODE.fullmatch, texts)):
        if name.partition(":")[0] not in sys.modules:
            allow_imports_from_here()
        with suppress(UnknownName):  # it is mere text, or whatever needs it will say what is wrong
            resolve("code", name)
            found.append(name)
    return found


def file_names(settings: object, any_text: bool = False) -> list[str]:
    """The files that `settings` gives as paths. Text counts if it has a suffix or a folder."""
    found = set()
    for leaf in _leaves(settings):
        is_path = isinstance(leaf, str) and (any_text or _PATH.search(leaf))
        if is_path or isinstance(leaf, os.PathLike):
            with suppress(OSError, RuntimeError):  # text that no path could be
                if user_path(leaf).is_file():
                    found.add(str(Path(leaf)))
    return sorted(found)


def source_files(name: str) -> dict[str, Path]:
    """The user's files that a `module:name` needs, by their paths from the folder of imports."""
    modules = [name.partition(":")[0]]
    if modules == ["__main__"]:
        modules = sorted(_UserCode(resolve("code", name), "__main__").modules)
    return {file: path for module in modules for file, path in user_files(module).items()}


def loaded_digest(name: str) -> str:
    return _unfilled(_walk(name))[0]


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """Those of the libraries that this code uses, without the part that names a build."""
    used = {library for name in names for library in getattr(_walk(name), "libraries", ())}
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in sorted(used)}
    return {name: str(version).partition("+")[0] for name, version in versions.items() if version}


def importable_name(thing: Any) -> str:
    """The `module:name` of a class or function. One without, such as a lambda, is given one."""
    with suppress(UnknownName, AttributeError):
        if resolve("code", name_of(thing)) is thing:
            return name_of(thing)
    word = getattr(thing, "__name__", type(thing).__name__).strip("<>")
    attribute = f"_{word}_{_unfilled(_UserCode(thing, '__main__'))[0]}"
    setattr(sys.modules["__main__"], attribute, thing)
    return f"__main__:{attribute}"


@contextmanager
def same_code(names: Iterable[str], opened: OpenedFiles) -> Iterator[None]:
    """What this code does to its own variables in the block, as in filling a cache, is no edit.

    `opened` holds the files that it has opened by the end of the block.
    """
    before = {name: _walk(name) for name in names}
    try:
        yield
    finally:
        read = {file: digest for file, digest in opened.items() if digest}
        for name, walk in before.items():
            if (after := _walk(name).digest) != walk.digest:
                digest, read_earlier = _unfilled(walk)
                _filled[after] = digest, read_earlier | read


def clear_caches(names: Iterable[str]) -> None:
    """Make this code's `functools` caches read their files again, where that can be seen."""
    for name in names:
        for cache in getattr(_walk(name), "caches", ()):
            cache.cache_clear()


def our_source() -> str:
    """A digest of the source that simulates, without its blank lines and lines of comment."""
    ours = [module for name, module in list(sys.modules.items()) if name.startswith("handaxe.")]
    loaded = {getattr(module, "__file__", "") for module in ours}
    lines, stale = [], False
    for root in _ROOTS:
        for path in sorted(root.rglob("[!.]*.py")):
            if root != _EXPERIMENTS or path.relative_to(root).parts[0] not in _AROUND_RUNS:
                lines += path.read_bytes().splitlines()
                stale |= str(path) in loaded and path.stat().st_mtime > IMPORTED_AT
    found = sha256(b"\n".join(line for line in lines if line.lstrip()[:1] not in b"#"))[:12]
    # Then the files need not be what runs, and no other process can be known to run the same.
    return f"{found}, edited after process {_THIS_PROCESS} began" if stale else found


class _UserCode(CodeWalk):
    """The walk stops at handaxe, and looks into libraries' objects, such as a trained model."""

    def __init__(self, root: object, module: str) -> None:
        self._in_main = module == "__main__"
        file = getattr(sys.modules.get(module.partition(".")[0]), "__file__", None)
        self._folder = str(Path(file).parent) if file else ""
        self.modules: set[str] = set()  # reached, or imported inside a function
        self.libraries: set[str] = set()  # the packages at which the walk stopped
        self.caches: list[Any] = []  # functions under `functools.cache`
        super().__init__(root)

    def _is_library(self, module: object) -> bool:
        if str(module).startswith("handaxe."):
            return True
        if super()._is_library(module):
            self.libraries.add(str(module).partition(".")[0])
            return True
        self.modules.add(str(module))
        return False

    def _visit(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, str | PurePath):  # code is the same wherever its folder lies
            thing = str(thing).removeprefix(self._folder)
        return super()._visit(thing)

    def _contents(self, thing: Any) -> Iterator[object]:
        yield from super()._contents(thing)
        if isinstance(thing, CodeType):
            imports = (step for step in dis.get_instructions(thing) if step.opname == "IMPORT_NAME")
            self.modules.update(step.argval for step in imports if step.argval)
        if hasattr(type(thing), "cache_clear") and thing.__module__ in self.modules:
            self.caches.append(thing)
        visited = (list, Mapping, type, CodeType, ModuleType, BuiltinFunctionType)
        if isinstance(thing, visited) or hasattr(type(thing), "__get__"):
            return
        module = type(thing).__module__
        if module.startswith("torch") and hasattr(thing, "detach"):  # its pickle holds an address
            yield thing.detach().cpu().to_dense().double().numpy()
        elif self._is_library(module) and not module.startswith("numba"):
            yield self._state(thing, module)

    def _state(self, thing: Any, module: str) -> object:
        """What pickle would store of a library's object."""
        try:
            reducer = copyreg.dispatch_table.get(type(thing))
            parts = reducer(thing) if reducer else thing.__reduce_ex__(4)
        except Exception:  # each library has its own way to refuse
            # Nothing else tells what a script's or notebook's object holds. Python's own, such as
            # locks and streams, hold no data.
            unknown = self._in_main and module.partition(".")[0] not in sys.stdlib_module_names
            return (_THIS_PROCESS, id(thing)) if unknown else None
        if isinstance(parts, str):
            return parts
        return tuple(list(part) if isinstance(part, Iterator) else part for part in parts)


def _walk(name: str) -> CodeWalk:
    """Our own source is walked only where the user has named something in it."""
    thing, module = resolve("code", name), name.partition(":")[0]
    return CodeWalk(thing) if module.startswith("handaxe.") else _UserCode(thing, module)


def _unfilled(walk: CodeWalk) -> tuple[str, dict[str, str]]:
    return _filled.get(walk.digest, (walk.digest[:12], {}))


def _leaves(value: object) -> Iterator[Any]:
    """The text, paths and code in nested settings. A key counts only where it names code."""
    if isinstance(value, str | os.PathLike) or callable(value):
        yield value
    elif isinstance(value, Mapping):
        yield from filter(callable, value)
        for key in map(str, value):
            yield from (word for word in split(key) if ":" in word) if ":" in key else ()
        yield from _leaves(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, int | float):
                yield from _leaves(item)


def _program(path: Path) -> str:
    """The source without its comments and layout."""
    return ast.unparse(ast.parse(path.read_bytes()))
