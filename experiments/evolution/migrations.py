"""Turns states and worlds that earlier versions saved into today's."""

import numpy as np

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.files import Content
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import MEANS
from handaxe.envs.foraging.state import STEP
from handaxe.envs.foraging.traits import Trait
from handaxe.experiments.evolution.averages import Totals
from handaxe.experiments.evolution.lineage import Stage
from handaxe.experiments.evolution.saved_state import as_array, lineage_state


def upgraded_state(arrays: Arrays, world: ForagingWorld, first: Stage) -> Arrays:
    """`world` and `first`, a lineage's first stage, are those of the run that takes the state.

    A state does not name its version, which shows in the arrays that it lacks. One that is too
    damaged to upgrade is returned as it is, for the checks to name the fault.
    """
    try:
        if not arrays.keys() & {"records.columns", "records.total_edges", "records.lineage"}:
            arrays = _from_version_1(arrays, first)
        if "records.obituary_columns" not in arrays:
            arrays = _from_version_2(arrays, world)
    except (LookupError, ValueError, TypeError):
        pass
    return arrays


def _from_version_1(arrays: Arrays, first: Stage) -> Arrays:
    """It had no lineage, no row for the last step, no averages, and no column `split`."""
    time, means = int(arrays["world.tally"][STEP]), arrays["records.means"]
    split = means[:, MEANS.index("specialization")] - abs(means[:, 0] - 0.5)
    new = arrays | {"records.means": np.column_stack([means, split.clip(min=0)])}
    for name in ("counts", "means", "histogram"):
        new[f"records.last_{name}"] = new[f"records.{name}"][:0]
    for name, array in Totals.starting(time, 2 + len(MEANS))._asdict().items():
        new[f"records.total_{name}"] = array
    present = {key: value for key, value in first.items() if key != "seed"} | {"step": time}
    return new | {"records.columns": as_array(MEANS)} | lineage_state([first], present)


def _from_version_2(arrays: Arrays, world: ForagingWorld) -> Arrays:
    """Islands kept no sample. The dead had unnamed columns, with parts by `order` and full name."""
    config, of_parts = world.config, []
    for part in sorted(config.parts, key=lambda part: (part.rank[0], str(part))):
        for name, declared in config.parts.declared(part, config).items():
            of_parts += declared.columns(name) if isinstance(declared, Trait) else []
    in_old_order = iter(of_parts)
    columns = [next(in_old_order) if name in of_parts else name for name in world.obituary_columns]
    no_sample = np.zeros((0, 3 + len(world.means)))
    return {"records.sample": no_sample} | arrays | {"records.obituary_columns": as_array(columns)}


def world_from_version_1(old: Content) -> Content:
    """It set the skill_gain of those who did not learn to 0, and forgot what it had been."""
    learned = old["learning"] and old["learner_settings"].get("learning", True)
    skill_gain = old["config"]["skill_gain"] or (0.0 if learned else None)
    first = {key: old[key] for key in ("learner", "learner_settings", "learning", "seed")}
    first |= {"step": 0, "world": old["config"], "schedule": {}}
    arrays = _from_version_1(old["arrays"], first)
    return old | {"skill_gain": skill_gain, "schedule": {}, "arrays": arrays}


def world_from_version_2(old: Content) -> Content:
    """Its config had a skill_gain of 0 for non-learners, and the one asked for stood beside it."""
    asked, used = old["skill_gain"], old["config"]["skill_gain"]
    facts = {"gains_skill": asked == used, "knows_skill_gain": asked is not None}
    if old["learner"] == "deep" and old["learner_settings"].get("device", "cpu") != "cpu":
        old = old | {"learner": "deep-torch"}  # which is what ran
    return old | facts | {"config": old["config"] | {"skill_gain": asked or 0.0}}
