"""How a user's code and files reach the workers, which must run just what the driver holds."""

import importlib
import io
import pickle
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, chdir, suppress
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from handaxe.envs.core.names import UnknownName, resolve
from handaxe.experiments.storage import code

MAX_SHIPPED_BYTES = 64 * 2**20
_installed = ExitStack()  # in a worker: what undoes the last `install`


class Bundle(NamedTuple):
    """What a worker needs to run the driver's code."""

    software: Mapping[str, str]
    libraries: Mapping[str, str]  # the versions of those that the user's code refers to
    paths: list[str]  # for a worker on this disk: the working folder, and `sys.path`
    files: Mapping[str, bytes]  # for any other
    modules: list[str]  # the user's, of which the next study may bring other versions
    # By `module:name`: the code as it is loaded, for a worker that cannot import the same.
    copies: Mapping[str, bytes]


def bundle(software: Mapping[str, str], same_disk: bool) -> Bundle:
    names = code.named("code", software)
    files = {file: path for name in names for file, path in code.source_files(name).items()}
    sources = [file.removesuffix(".py") for file in files if file.endswith(".py")]
    modules = [source.removesuffix("/__init__").replace("/", ".") for source in sources]
    copies = {name: copy for name in names if (copy := _copy(name, modules))}
    # DataFrames cross between the processes as pickles, which another pandas may not read.
    software = code.software((), ["pandas"]) | dict(software)
    libraries = code.library_versions(names)
    if same_disk:
        paths = [str(Path(path).absolute()) for path in (".", *sys.path)]
        return Bundle(software, libraries, paths, {}, modules, copies)
    for name in code.named("file", software):
        path = Path(name)
        if path.is_file() and not (path.is_absolute() or ".." in path.parts):
            files[name] = path
    if (size := sum(path.stat().st_size for path in files.values())) > MAX_SHIPPED_BYTES:
        raise ValueError(
            f"the files of this study take {size >> 20} MiB, past the limit of "
            f"{MAX_SHIPPED_BYTES >> 20} MiB; put them on the cluster's nodes, as an installed "
            "package or under an absolute path"
        )
    contents = {name: path.read_bytes() for name, path in files.items()}
    return Bundle(software, libraries, [], contents, modules, copies)


def install(state: object, bundle: Bundle | None) -> str:
    """Take on a bundle in place of the last. Returns what keeps this worker from running it."""
    _installed.close()
    if bundle is None:
        return ""
    paths = bundle.paths
    if bundle.files:
        paths = [_installed.enter_context(tempfile.TemporaryDirectory(prefix="handaxe-code-"))]
        for name, content in bundle.files.items():
            Path(paths[0], name).parent.mkdir(parents=True, exist_ok=True)
            Path(paths[0], name).write_bytes(content)
    if paths:
        _installed.enter_context(chdir(paths[0]))
    _installed.callback(setattr, sys, "path", sys.path)
    for module in bundle.modules:
        _installed.callback(sys.modules.pop, module, None)
    sys.path = list(dict.fromkeys([*paths, *sys.path]))
    importlib.invalidate_caches()

    for key, here in code.software((), bundle.software).items():
        needed = bundle.software.get(key, here)
        if needed != here and not (key == code.OUR_SOURCE and "edited" in needed):
            return f"it has {key} {here}, but the driver has {needed}"
    names = code.named("code", bundle.software)
    for name in names:
        if problem := _load(name, bundle):
            return problem
    for library, here in code.library_versions(names).items():
        if (needed := bundle.libraries.get(library, here)) != here:
            return f"it has {library} {here}, but the driver has {needed}"
    code.clear_caches(names)
    return ""


def _load(name: str, bundle: Bundle) -> str:
    """Import a `module:name`, or put the driver's copy in its place. Returns what prevents both."""
    module, _, path = name.partition(":")
    problem = "it was changed after the driver imported it"
    try:
        if module != "__main__" and code.loaded_digest(name) == bundle.software[f"code {name}"]:
            return ""
    except UnknownName as error:
        problem = str(error)
    with suppress(Exception):
        owner, _, attribute = path.rpartition(".")
        setattr(resolve("code", f"{module}:{owner}"), attribute, unpacked(bundle.copies[name]))
        return ""
    return f"it cannot load {name} as the driver has it: {problem}"


def _copy(name: str, modules: list[str]) -> bytes | None:
    """Only a script's or notebook's code cannot do without one."""
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, modules)):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        if not name.startswith("__main__:"):
            stack.enter_context(suppress(ValueError))
        return sendable(name, resolve("code", name))
    return None


def sendable(name: str, thing: object) -> bytes:
    """`packed`, or an error that says what cannot be."""
    try:
        return packed(thing)
    except Exception as error:  # whatever the user's objects raise
        raise ValueError(
            f"{name} cannot be sent to workers ({error}); move it into a module, or use one worker"
        ) from error


def packed(thing: object) -> bytes:
    """A pickle that can hold a script's functions and classes."""
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.dump(thing)
    if pickler.copied:
        pickler.dump([(cls, list(vars(cls)), _annotation_names(cls)) for cls in pickler.copied])
    return buffer.getvalue()


def unpacked(content: bytes) -> Any:
    reader = pickle.Unpickler(buffer := io.BytesIO(content))
    thing = reader.load()
    for cls, attributes, names in reader.load() if buffer.tell() < len(content) else ():
        vars(sys.modules["__main__"]).update(names)
        # cloudpickle sorts a class's attributes, but a part's traits mutate in the order written.
        for name in attributes:
            if not name.startswith("_") and name in vars(cls):
                value = vars(cls)[name]
                delattr(cls, name)
                setattr(cls, name, value)
    return thing


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It notes the classes that it copies, as opposed to those that it names."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.copied: list[type] = []

    def reducer_override(self, thing: object) -> Any:
        reduced = super().reducer_override(thing)
        if not isinstance(thing, type) or reduced is NotImplemented:
            return reduced
        if thing.__module__ != "builtins" and not issubclass(thing, Enum):
            self.copied.append(thing)
        return reduced


def _annotation_names(cls: type) -> dict[str, Any]:
    """What a script's postponed annotations refer to, which cloudpickle leaves behind."""
    if cls.__module__ != "__main__":
        return {}
    script, annotations = vars(sys.modules["__main__"]), vars(cls).get("__annotations__", {})
    text = " ".join(hint for hint in annotations.values() if isinstance(hint, str))
    return {name: script[name] for name in re.findall(r"\w+", text) if name in script}
