"""How everything is stored: whole or not at all, versioned, checksummed, and free of pickles."""

import hashlib
import io
import json
import math
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import user_path

UNFINISHED = ".*.unfinished"  # what a killed writer leaves behind
IMPORTED_AT = time.time()  # source that was written later may not be what Python has loaded

Content = dict[str, Any]
PathLike = str | os.PathLike[str]


class DamagedFile(ValueError):
    """A stored file is not as it was written."""


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write to. After a crash or an error, `path` holds all of the old or the new."""
    target = user_path(path).resolve()  # so that a link stays a link
    if target.is_char_device() or target.is_fifo():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{secrets.token_hex(8)}.unfinished")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from error


def write_atomically(path: PathLike, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(value: object) -> str:
    """A digest of plain data, in which neither the order of keys nor 1 against 1.0 matters."""

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    same = json.loads(json.dumps(value), parse_float=number)
    return sha256(json.dumps(same, sort_keys=True).encode())


class Format:
    """A kind of stored file: strict JSON, or an .npz file with such JSON as its header.

    Each file names its format and version, and carries its own checksum. The first of `migrations`
    turns the content of version 1 into that of version 2, and so on, so adding one makes a new
    version. The content's "version" stays as it was stored, and its "arrays" are the file's.
    """

    def __init__(self, name: str, *migrations: Callable[[Content], Content]) -> None:
        self.name, self._migrations = f"handaxe {name}", migrations
        self.version = len(migrations) + 1

    def write(self, path: PathLike, content: Mapping[str, Any]) -> None:
        write_atomically(path, self.seal(content))

    def read(self, path: PathLike) -> Content:
        return self.unseal(user_path(path).read_bytes(), path)

    def write_arrays(self, path: PathLike, header: Mapping[str, Any], arrays: Arrays) -> None:
        write_atomically(path, self.pack(header, arrays))

    def read_arrays(self, path: PathLike) -> tuple[Content, Arrays]:
        return self.unpack(user_path(path).read_bytes(), path)

    def seal(self, content: Mapping[str, Any]) -> bytes:
        body = {"format": "", "version": 0, **_tagged(content)}
        body |= {"format": self.name, "version": self.version}
        return json.dumps(body | {"sha256": fingerprint(body)}, indent=1, allow_nan=False).encode()

    def unseal(self, text: bytes, source: object) -> Content:
        """`source` names the file in errors."""
        return self._migrated(self._checked(text, source))

    def pack(self, header: Mapping[str, Any], arrays: Arrays) -> bytes:
        for name, array in arrays.items():
            if not isinstance(array, np.ndarray) or array.dtype.hasobject:
                raise ValueError(f"the state {name!r} must be a NumPy array that holds no objects")
        sealed = self.seal({**header, "arrays_sha256": _digest(arrays)})
        members: dict[str, Any] = {"header": np.frombuffer(sealed, np.uint8), **arrays}
        buffer = io.BytesIO()
        np.savez(buffer, **members)
        return buffer.getvalue()

    def unpack(self, content: bytes, source: object) -> tuple[Content, Arrays]:
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                arrays = dict(archive)
            sealed = arrays.pop("header").tobytes()
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy answer damage with a dozen kinds of error
            raise DamagedFile(f"{source} is damaged, or is no {self.name}") from error
        header = self._checked(sealed, source)
        if header.pop("arrays_sha256", None) != _digest(arrays):
            raise DamagedFile(f"{source} is damaged: its checksum does not match")
        header = self._migrated(header | {"arrays": arrays})
        return header, header.pop("arrays")

    def _checked(self, text: bytes, source: object) -> Content:
        try:
            body = json.loads(text)
            found, version, checksum = body["format"], int(body["version"]), body.pop("sha256", "")
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedFile(f"{source} is damaged, or is no {self.name}") from error
        if found != self.name:
            raise DamagedFile(f"{source} is no {self.name}: its format is {found!r}")
        if version > self.version:
            raise ValueError(
                f"{source} has format version {version}, and this handaxe reads up to "
                f"{self.version}; upgrade handaxe to open it"
            )
        if checksum != fingerprint(body):
            raise DamagedFile(f"{source} is damaged: its checksum does not match")
        return dict(json.loads(json.dumps(body), object_hook=_untagged) if b"$" in text else body)

    def _migrated(self, content: Content) -> Content:
        for migrate in self._migrations[content["version"] - 1 :]:
            content = migrate(content)
        return content


def _digest(arrays: Arrays) -> str:
    return fingerprint({k: [a.dtype.str, a.shape, sha256(a.tobytes())] for k, a in arrays.items()})


def _tagged(value: Any) -> Any:
    """JSON has no infinity, so that is written {"$float": "inf"}."""
    if isinstance(value, Mapping):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    return value


def _untagged(table: dict[str, Any]) -> Any:
    return float(table["$float"]) if list(table) == ["$float"] else table
