"""Studies of `evolve`."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from handaxe.agents.engine.settings import QSettings
from handaxe.agents.protocol import Portable, traits_of
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging.census import RUNNING_TOTALS
from handaxe.experiments.evolution import Evolution, genealogy, trees
from handaxe.experiments.evolution.islands import Island, Migrants
from handaxe.experiments.evolution.plots import LABELS
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.kinds import Condition, Job, Kind, Simulation, Tables
from handaxe.experiments.kinds._evolve_conditions import (
    DEFAULTS,
    KnownFacts,
    checked_condition,
    spec_of,
)
from handaxe.experiments.kinds._evolve_tables import (
    Frames,
    after_extinction,
    frames_of,
    joined_frames,
    late_means,
    late_shares,
    shares_lacking,
)
from handaxe.experiments.storage.keys import Settings, defaults_of, section


class Evolve(Kind):
    unit = "agent-steps"
    labels = MappingProxyType(LABELS)
    undrawn = ("season", *RUNNING_TOTALS)
    distributed = "inherited aptitude for food type 0"
    tables = (
        "history",
        "aptitude_histogram",
        "averages",
        "late_aptitudes",
        "histograms",
        "islands",
    )
    extras = ("individuals", "diets", "genealogy", "worlds")
    suffixes = MappingProxyType({"worlds": "npz", "trees": "trees"})
    recording = ("record_every", "measures", "genealogy", "compiled")

    def __init__(self) -> None:
        self._known: KnownFacts = {}

    def keys(self) -> list[str]:
        named = [key for key in DEFAULTS if key != "world.parts"]
        named += defaults_of(QSettings, "learner_settings.")
        return [*named, "learner_settings.*", "world.parts.*", "measures.*", "schedule.*"]

    def condition(self, given: Settings, keep: list[str]) -> Condition:
        return checked_condition(given, keep, self._known)

    def start(self, job: Job, island: int) -> Simulation:
        return Evolving(job, island)

    def join(self, job: Job, islands: Sequence[Tables]) -> Tables:
        summary = {"steps": max(island.summary["steps"] for island in islands)} | {
            name: sum(island.summary[name] for island in islands)
            for name in ("population", "agent_steps", "migrants")
        }
        measures, lacking = section(job.settings, "measures"), islands[0].summary["lacking"]
        frames = joined_frames([island.frames for island in islands], measures, lacking)
        if "genealogy" in frames:
            frames["genealogy"] = genealogy.joined(frames["genealogy"].drop(columns="island"))
        return _finished(job, summary, frames, {})

    def completed(
        self, name: str, table: pd.DataFrame, settings: Settings, summary: Mapping[str, Any]
    ) -> pd.DataFrame:
        return after_extinction(name, table, settings["steps"], settings["record_every"], summary)

    def predict(self, settings: Settings, times: NDArray[Any]) -> pd.DataFrame | None:
        from handaxe.experiments.analysis.predictions import predict_foraging

        return predict_foraging(settings, times)

    def prediction_seconds(self, settings: Settings) -> float:
        from handaxe.experiments.analysis.predictions import LONGEST_PREDICTION

        if settings["learner"] != "frozen":
            return 0.0
        plastic = "world.parts.plasticity.cost" in settings
        return float(min(settings["steps"], LONGEST_PREDICTION) * (3e-3 if plastic else 8e-4))

    def distribution(self, read: Callable[[str], Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
        return late_shares(read)

    def limits(self, column: str) -> tuple[float, float]:
        if column in ("mean_aptitude", "mean_skill") or column.startswith("share_"):
            return 0, 1
        if column in ("specialization", "split"):
            return 0, 0.5
        return 0 if column in LABELS or column.startswith("sd_") else -math.inf, math.inf

    def cycle(self, settings: Settings) -> int | None:
        seasons = section(settings, "world.parts.seasons")
        changing = any("season" in key for key in settings if key.startswith("schedule."))
        if changing or seasons.get("random") or settings["world.fixed_season"] is not None:
            return None
        equal = [settings["world.season_length"]] * settings.get("world.food_types", 2)
        return int(sum(seasons.get("lengths") or equal))


class Evolving(Simulation):
    def __init__(self, job: Job, island: int) -> None:
        # To check the defaults again would take as long as a short run.
        chosen = {k: value for k, value in job.settings.items() if DEFAULTS.get(k, ...) != value}
        self._job, spec = job, spec_of(chosen, job.keep)
        self.run: Evolution
        if spec.islands.count > 1:
            self.run = self._island = Island(spec, job.seed, island)
        else:
            self.run = Evolution.as_stored(spec, job.seed)

    @property
    def done(self) -> int:
        return self.run.world.time

    @property
    def died_out(self) -> bool:
        return not self.run.world.population

    def advance(self, steps: int) -> None:
        self.run.advance(steps, progress=lambda steps: None)  # the study shows its own

    def get_state(self) -> Arrays | None:
        return self.run.get_state() if isinstance(self.run.learner, Portable) else None

    def set_state(self, arrays: Arrays) -> None:
        self.run.set_state(arrays)

    def emigrate(self) -> Mapping[int, Migrants]:
        return self._island.emigrate()

    def immigrate(self, arrivals: Sequence[Migrants]) -> None:
        self._island.immigrate(arrivals)

    def tables(self) -> Tables:
        job, world = self._job, self.run.world
        frames = frames_of(self.run.records, job.settings["steps"])
        if job.keep or self.run.spec.genealogy:
            run = self.run.result()
            frames |= {
                name: getattr(run, name) for name in ("individuals", "diets") if name in job.keep
            }
            if run.genealogy is not None:
                frames |= {"genealogy": run.genealogy, "individuals": run.individuals}
        summary: dict[str, Any] = {"population": world.population, "agent_steps": world.agent_steps}
        if isinstance(self.run, Island):
            summary |= {"steps": self.run.inhabited_steps, "migrants": self.run.immigrants}
            summary["lacking"] = shares_lacking(traits_of(self.run.learner))
            records = self.run.records
            frames["sample"] = pd.DataFrame(records.sample(), columns=list(records.sampled))
            return Tables(summary, frames)
        files = {}
        if "worlds" in job.keep:
            files["worlds"] = SavedWorld.of(self.run, job.settings["learner"], {}).to_bytes()
        return _finished(job, summary | {"steps": world.time, "migrants": 0}, frames, files)


def _finished(job: Job, summary: dict[str, Any], frames: Frames, files: dict[str, bytes]) -> Tables:
    steps = summary["steps"]
    if "genealogy" in frames:
        table, living = (
            frames[name] if name in job.keep else frames.pop(name)
            for name in ("genealogy", "individuals")
        )
        made_from, islands = {"seed": job.seed, **job.settings}, job.settings["islands.count"]
        files["trees"] = trees.to_bytes(
            trees.tree_sequence(table, living, steps, made_from, islands)
        )
    ending = {"steps": steps, "extinct_at": None if summary["population"] else steps - 1}
    late = late_means(frames["averages"], job.settings["steps"])
    return Tables(ending | summary | late, frames, files)
