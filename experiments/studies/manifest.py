"""The record of what a study folder holds, and the rule for which studies may share it.

A folder takes any study that has all of the first one, with as many or more replicates,
conditions and steps. So whatever has been added since can be taken back.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handaxe.envs.core.files import Format
from handaxe.experiments.kinds import Kind, built_in, find_kind
from handaxe.experiments.storage.provenance import environment, timestamp
from handaxe.experiments.studies.migrations import MANIFEST_STEPS
from handaxe.experiments.studies.spec import Study

Manifest = dict[str, Any]
MANIFEST = Format("study", *MANIFEST_STEPS)


def kind_of(manifest: Manifest) -> Kind:
    """A stored study's kind. A user's own is not imported, and gives just its attributes."""
    if manifest["experiment"] in built_in():
        return find_kind(manifest["experiment"])
    kind = Kind()
    vars(kind).update(manifest["kind"])
    return kind


def manifest_for(study: Study) -> Manifest:
    """That of a new folder."""
    conditions = [
        {
            "id": name,
            "varied": study.varied[name],
            "settings": condition.settings | condition.used,
            "asked": {key: condition.settings[key] for key in condition.used},
            "seed_length": condition.settings[study.kind.length],  # which its id and seeds hash
            "first_length": condition.settings[study.kind.length],  # None if it was added later
            "seeds": [study.seed_of(name, replicate) for replicate in range(study.replicates)],
        }
        for name, condition in study.conditions.items()
    ]
    return {
        "created": timestamp(),
        "environments": [environment()],
        "experiment": study.experiment,
        "kind": study.kind.declaration(),
        "seed": study.seed,
        "replicates": study.replicates,
        "first_replicates": study.replicates,
        "next_length": None,  # that of the runs which are being made to replace these
        "keep": study.keep,
        "swept": study.swept,
        "conditions": conditions,
    }


def successors(lengths: Mapping[str, int], study: Study) -> dict[str, str]:
    """For each stored id, given the length that it hashes: the study's id of that condition."""
    if study.kind.length in study.swept:
        return {name: name for name in lengths if name in study.conditions}
    known = {
        study.id_of(condition, length): name
        for length in set(lengths.values())
        for name, condition in study.conditions.items()
    }
    return {name: known[name] for name in lengths if name in known}


def extended(earlier: Manifest, study: Study, folder: Path) -> tuple[Manifest, dict[str, str]]:
    """The manifest of a study that follows a stored one, and the stored conditions' successors."""
    following = successors({old["id"]: old["seed_length"] for old in earlier["conditions"]}, study)
    manifest = manifest_for(study)
    if difference := _difference(earlier, manifest, following):
        raise ValueError(
            f"{folder} holds another study: {difference}. Only more replicates, sweep values or "
            f"{study.kind.length} can be added; use another folder"
        )
    firsts = {following.get(old["id"]): old["first_length"] for old in earlier["conditions"]}
    for condition in manifest["conditions"]:
        condition["first_length"] = firsts.get(condition["id"])
    manifest |= {key: earlier[key] for key in ("created", "environments", "first_replicates")}
    if environment() not in earlier["environments"]:
        manifest["environments"] = [*earlier["environments"], environment()]
    return manifest, following


def _difference(old: Manifest, new: Manifest, following: Mapping[str, str]) -> str | None:
    for key in ("experiment", "seed", "keep"):
        if old[key] != new[key]:
            return f"{key} is {old[key]!r} there, and {new[key]!r} here"
    if old["first_replicates"] > new["replicates"]:
        return f"replicates is {old['first_replicates']} there, and only {new['replicates']} here"
    if set(old["swept"]) != set(new["swept"]):
        return f"its sweep is over {old['swept']}, and this one's over {new['swept']}"
    length = new["kind"]["length"]
    asked = {each["id"]: each["settings"] | each["asked"] for each in new["conditions"]}
    for condition in old["conditions"]:
        there = condition["settings"] | condition["asked"]
        if condition["id"] in following:
            here = asked[following[condition["id"]]]
            # A key on one side alone is a setting that a release has added, at its default.
            keys = [key for key in _differing(there, here) if key in there and key in here]
        elif condition["first_length"]:
            here = min(asked.values(), key=lambda other: len(_differing(there, other)))
            keys = sorted(_differing(there, here), key=lambda key: key not in there)
        else:
            continue  # it was added, and is now taken back
        if length not in new["swept"]:
            if here[length] < (condition["first_length"] or 0):
                return f"{length} is {condition['first_length']} there, and {here[length]} here"
            keys = [key for key in keys if key != length]
        if keys and keys[0] in old["swept"]:
            return f"it has {keys[0]} = {there.get(keys[0])!r}, which this sweep lacks"
        if keys:
            return f"{keys[0]} is {there.get(keys[0])!r} there, and {here.get(keys[0])!r} here"
        if condition["id"] not in following:
            return "its seeds were made under other defaults"
    return None


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in one | other if one.get(key, ...) != other.get(key, ...)]
