"""What a study is: settings, a sweep over them, and replicates."""

import itertools
import math
import re
import tomllib
from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike
from typing import Any, Self

from handaxe.envs.core.checks import choice, real, user_path, whole
from handaxe.envs.core.files import fingerprint
from handaxe.envs.core.names import canonical
from handaxe.experiments.kinds import Condition, built_in, find_kind
from handaxe.experiments.storage.code import code_names, importable_name, same_code
from handaxe.experiments.storage.keys import Settings, describe, flatten, plain, unknown_key
from handaxe.experiments.storage.opened import OpenedFiles, watching
from handaxe.experiments.studies.sweeps import MAX_CONDITIONS, Range, listed, read_cases, read_sweep

MAX_RUNS, MAX_FILE_BYTES = 100_000, 2**22
OF_STUDY = ("experiment", "seed", "replicates", "keep", "checkpoint_seconds", "sweep.*", "cases")


class Study:
    """A checked study, made from the tables of a study file as a dict.

    A run is one replicate of one of its `conditions`. `swept` lists the keys that vary.
    A setting that has no effect is refused, but not in a study that has already `begun`.
    """

    def __init__(self, spec: Mapping[str, Any], *, begun: bool = False) -> None:
        if not isinstance(spec, Mapping):
            raise ValueError(f"a study must be a dict of settings, got {spec!r}")
        given = flatten(_with_names(spec))
        name = given.pop("experiment", "evolve")
        self.experiment = canonical("experiment", str(name), built_in())
        self.kind = find_kind(self.experiment)
        self.seed = whole("seed", given.pop("seed", 0))
        self.replicates = whole("replicates", given.pop("replicates", 1), 1, MAX_RUNS)
        self.checkpoint_seconds = real("checkpoint_seconds", given.pop("checkpoint_seconds", 60))
        keep = listed("keep", given.pop("keep", []))
        self.keep = sorted({choice("keep", name, self.kind.extras) for name in keep})

        if "sweep" in given:
            fault = "is empty" if given["sweep"] == {} else "must be a table of lists"
            raise ValueError(f"sweep {fault}; list some values, as in sweep.steps = [100, 200]")
        cases = read_cases(given.pop("cases")) if "cases" in given else [{}]
        paths = [key for key in given if key.startswith("sweep.")]
        sweep = read_sweep({path.removeprefix("sweep."): given.pop(path) for path in paths})
        of_cases = list(dict.fromkeys(key for case in cases for key in case))
        if both := [key for key in of_cases if key in sweep]:
            raise ValueError(f"{both[0]} is in both cases and sweep; give it in one")
        self.swept = [*of_cases, *sweep]
        if fixed := [key for key in self.swept if key in OF_STUDY]:
            raise ValueError(f"{fixed[0]} cannot be swept; it belongs at the top of the study")

        sizes = (axis.count if isinstance(axis, Range) else len(axis) for axis in sweep.values())
        count = len(cases) * math.prod(sizes)
        if count > MAX_CONDITIONS:
            raise ValueError(f"sweep gives {count:,} conditions; the limit is {MAX_CONDITIONS:,}")
        self.runs = count * self.replicates
        if self.runs > MAX_RUNS:
            raise ValueError(
                f"replicates={self.replicates:,} of {count:,} conditions are {self.runs:,} runs; "
                f"the limit is {MAX_RUNS:,}"
            )
        self.conditions: dict[str, Condition] = {}  # by id
        self.varied: dict[str, Settings] = {}  # the values of the swept keys, by id
        self._keys = dict.fromkeys(self.kind.keys())
        names = code_names([given, cases, sweep, self.experiment])
        opened: OpenedFiles = {}
        with same_code(names, opened), watching(opened) if names else nullcontext():
            lists = self._lists(sweep, given | cases[0])
            for case, *values in itertools.product(cases, *lists):
                self._add(given, case | dict(zip(sweep, values, strict=True)))
        if not begun:
            self._refuse_unused()

    def __repr__(self) -> str:
        size = f"{len(self.conditions):,} conditions x {self.replicates:,} replicates"
        return f"<Study of {self.experiment}: {size}>"

    @classmethod
    def read(cls, path: str | PathLike[str], *, begun: bool = False) -> Self:
        """The study in a TOML file."""
        if (file := user_path(path)).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is past the {MAX_FILE_BYTES >> 20} MiB limit of a study file")
        try:
            spec = tomllib.loads(text := file.read_text("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"{path} is not valid TOML: {error}{_quoted(text, error)}") from error
        if not spec:
            raise ValueError(f"{path} holds no settings")
        return cls(spec, begun=begun)

    def seed_of(self, condition: str, replicate: int, length: int | None = None) -> int:
        """A run's seed, as its condition stands or with another `length`.

        It has 53 bits, so it survives being read as a float.
        """
        acting, _ = self._chosen(self.conditions[condition], length)
        return int(fingerprint([self.seed, self.experiment, acting, replicate])[:16], 16) >> 11

    def id_of(self, condition: Condition, length: int | None = None) -> str:
        """The hash after which a condition's runs are named."""
        acting, recording = self._chosen(condition, length)
        recording.pop("record_every", None)
        identity = [self.experiment, acting, condition.settings.get("record_every")]
        return fingerprint(identity + [recording] * bool(recording))[:12]

    def _chosen(self, condition: Condition, length: int | None) -> tuple[Settings, Settings]:
        """The settings that differ from their defaults: those that act, and those that record."""
        acting: Settings = {}
        recording: Settings = {}
        settings = condition.settings | ({self.kind.length: length} if length else {})
        for key, value in settings.items():
            if key not in condition.defaults or value != condition.defaults[key]:
                (recording if key.partition(".")[0] in self.kind.recording else acting)[key] = value
        return acting, recording

    def _lists(self, sweep: Mapping[str, list[Any] | Range], given: Settings) -> list[list[Any]]:
        """Each key's values. A range is rounded only where its setting refuses fractions."""
        ranges = {key: axis.values() for key, axis in sweep.items() if isinstance(axis, Range)}
        lists = {
            key: axis if isinstance(axis, list) else ranges[key] for key, axis in sweep.items()
        }
        first = given | {key: values[0] for key, values in lists.items()}
        for key, values in ranges.items():
            fractions = [value for value in values if value % 1]
            if fractions and self._takes_only_whole(first, key, fractions[0]):
                lists[key] = [round(value) for value in values]
                if len(set(lists[key])) < len(values):
                    raise ValueError(
                        f"the range sweep.{key} has under {len(values):,} whole numbers; lower "
                        "its count"
                    )
        return list(lists.values())

    def _takes_only_whole(self, given: Settings, key: str, fraction: float) -> bool:
        try:
            self._condition(given | {key: fraction})
        except ValueError:
            return type(self._condition(given).settings.get(key)) is int
        return False

    def _add(self, given: Settings, varied: Settings) -> None:
        condition = self._condition(given | varied)
        if (name := self.id_of(condition)) in self.conditions:
            raise ValueError(f"sweep repeats the condition {describe(varied)}; use replicates")
        self.conditions[name] = condition
        self.varied[name] = {
            key: plain(
                key, value if isinstance(value, Mapping) else condition.settings.get(key, value)
            )
            for key, value in varied.items()
        }

    def _condition(self, given: Settings) -> Condition:
        flat: Settings = {}
        for key, value in given.items():  # a table that is swept adds to the study's own
            flat |= flatten({key: plain(key, value)})
        for key, value in list(flat.items()):
            if key in self._keys or self._is_in_open_table(key):
                continue
            if key in (further := self.kind.further_keys(flat)):
                continue
            if value == {} and any(known.startswith(f"{key}.") for known in self._keys):
                del flat[key]
            elif key in self.kind.aliases:
                raise ValueError(f"unknown key {key!r}; did you mean {self.kind.aliases[key]!r}?")
            elif others := [name for name in built_in() if key in find_kind(name).keys()]:  # noqa: SIM118
                raise ValueError(f"unknown key {key!r}; it needs experiment = {others[0]!r}")
            else:
                raise unknown_key(key, [*self._keys, *further, *OF_STUDY])
        return self.kind.condition(flat, self.keep)

    def _is_in_open_table(self, key: str) -> bool:
        return any(f"{key[:end]}.*" in self._keys for end, sign in enumerate(key) if sign == ".")

    def _refuse_unused(self) -> None:
        """A setting that is idle in some conditions only, as beside a swept switch, is fair."""
        conditions = self.conditions.values()
        unused = {key: why for each in conditions for key, why in each.unused.items()}
        for key, reason in unused.items():
            used = [each for each in conditions if key in each.settings and key not in each.unused]
            if all(each.settings[key] == each.defaults.get(key, ...) for each in used):
                raise ValueError(f"{key} has no effect: {reason}")
        idle = {key: why for each in conditions for key, why in each.idle.items()}
        for key, reason in idle.items():
            having = [each for each in conditions if key in each.settings]
            varies = any(each.settings[key] != having[0].settings[key] for each in having)
            if varies and all(key in each.idle for each in having):
                raise ValueError(f"{key} has no effect: {reason}")


def _quoted(text: str, error: Exception) -> str:
    """The line at fault, spelt so that a pasted no-break space or curly quote can be seen."""
    place = re.search(r"\(at line (\d+)", str(error))
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    return f": {line[:200]!a}"


def _with_names(value: Any) -> Any:
    """Classes and functions become their `module:name`, as values and as keys."""
    if isinstance(value, Mapping):
        return {_with_names(key): _with_names(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_names(item) for item in value]
    return importable_name(value) if callable(value) else value
