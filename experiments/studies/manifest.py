"""The record of what a study folder holds, and the rule for what may be added to it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handaxe.experiments.studies.sources import environment, timestamp

if TYPE_CHECKING:
    from handaxe.experiments.studies.spec import Study

Manifest = dict[str, Any]


def manifest_for(study: "Study", earlier: Manifest | None = None) -> Manifest:
    here = environment()
    environments = list(earlier["environments"]) if earlier else []
    conditions = [
        {
            "id": name,
            "settings": condition.settings,
            "seeds": [study.seed_of(name, replicate) for replicate in range(study.replicates)],
        }
        for name, condition in study.conditions.items()
    ]
    return {
        "created": earlier["created"] if earlier else timestamp(),
        "environments": environments + [here] * (here not in environments),
        "experiment": study.experiment,
        "seed": study.seed,
        "replicates": study.replicates,
        "keep": study.keep,
        "swept": study.swept,
        "conditions": conditions,
    }


def run_name(condition: str, replicate: int) -> str:
    return f"{condition}-{replicate}"


def planned_runs(manifest: Manifest) -> Iterator[tuple[int, int, str, int]]:
    """Each run's condition, replicate, name and seed."""
    for number, condition in enumerate(manifest["conditions"]):
        for replicate, seed in enumerate(condition["seeds"]):
            yield number, replicate, run_name(condition["id"], replicate), seed


def check_extends(old: Manifest, new: Manifest, folder: Path) -> None:
    """Refuse any change but more replicates and more swept values."""
    if change := _change(old, new):
        raise ValueError(
            f"{folder} holds another study: {change}. Only more replicates or sweep values can be "
            "added; use another folder"
        )


def _change(old: Manifest, new: Manifest) -> str | None:
    for key in ("experiment", "seed", "keep"):
        if old[key] != new[key]:
            return f"{key} is {old[key]!r} there, and {new[key]!r} here"
    if old["replicates"] > new["replicates"]:
        return f"replicates is {old['replicates']} there, and only {new['replicates']} here"
    if set(old["swept"]) != set(new["swept"]):
        return f"its sweep is over {old['swept']}, and this one's over {new['swept']}"
    now = {condition["id"]: condition for condition in new["conditions"]}
    for condition in old["conditions"]:
        then = condition["settings"]
        if same := now.get(condition["id"]):
            # A key on one side alone is a setting that a release has added, at its default.
            keys = [key for key in _differing(then, same["settings"]) if key in then]
        else:
            same = min(now.values(), key=lambda other: len(_differing(then, other["settings"])))
            keys = _differing(then, same["settings"])
        if keys:
            there, here = then.get(keys[0]), same["settings"].get(keys[0])
            if keys[0] in old["swept"]:
                return f"it has {keys[0]} = {there!r}, which this sweep lacks"
            return f"{keys[0]} is {there!r} there, and {here!r} here"
        if (same["id"], same["seeds"][0]) != (condition["id"], condition["seeds"][0]):
            return "its seeds were made by another release"
    return None


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in one | other if one.get(key) != other.get(key)]
