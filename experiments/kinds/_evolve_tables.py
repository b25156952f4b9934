"""The tables of a study of `evolve`: of one world, of several islands, and after extinction."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from handaxe.agents.protocol import traits_of
from handaxe.envs.foraging.census import MIDDLES, RUNNING_TOTALS
from handaxe.envs.foraging.traits import KIND, Trait
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.evolution import Evolution, genealogy, trees
from handaxe.experiments.evolution.averages import Columns, column_means, emptied
from handaxe.experiments.evolution.islands import Island
from handaxe.experiments.evolution.lives import with_children
from handaxe.experiments.evolution.records import Records
from handaxe.experiments.evolution.results import averaged, recorded
from handaxe.experiments.evolution.selection import pooled_price, price_tables, without_ledger
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.kinds import Job, Tables
from handaxe.experiments.storage.keys import section

Frames = dict[str, Any]  # DataFrames, or dicts of columns
Lacking = dict[str, list[str]]


def tables_of(evolution: Evolution, job: Job) -> Tables:
    """Those of a whole run, or of one island on its way to `joined_tables`."""
    world = evolution.world
    frames = _frames_of(evolution.records, job.settings["steps"], isinstance(evolution, Island))
    if job.keep or evolution.spec.genealogy:
        run = evolution.result()
        frames |= {
            name: getattr(run, name) for name in ("individuals", "diets") if name in job.keep
        }
        if run.genealogy is not None:
            frames |= {"genealogy": run.genealogy, "individuals": run.individuals}
    summary: dict[str, Any] = {"population": world.population, "agent_steps": world.agent_steps}
    if isinstance(evolution, Island):
        summary |= {"steps": evolution.inhabited_steps, "migrants": evolution.immigrants}
        summary["lacking"] = _shares_lacking(traits_of(evolution.learner))
        records = evolution.records
        sample = dict(zip(records.sampled, records.sample().T, strict=True))
        frames["sample"] = without_ledger(sample)
        return Tables(summary, frames)
    files = {}
    if "worlds" in job.keep:
        files["worlds"] = SavedWorld.of(evolution, job.settings["learner"], {}).to_bytes()
    return _finished(job, summary | {"steps": world.time, "migrants": 0}, frames, files)


def joined_tables(job: Job, islands: Sequence[Tables]) -> Tables:
    summary = {"steps": max(island.summary["steps"] for island in islands)} | {
        name: sum(island.summary[name] for island in islands)
        for name in ("population", "agent_steps", "migrants")
    }
    measures, lacking = section(job.settings, "measures"), islands[0].summary["lacking"]
    frames = _joined_frames([island.frames for island in islands], measures, lacking)
    if "genealogy" in frames:
        frames["genealogy"] = genealogy.joined(frames["genealogy"].drop(columns="island"))
    return _finished(job, summary, frames, {})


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
    late = _late_means(frames["averages"], job.settings["steps"])
    return Tables(ending | summary | late, frames, files)


def _frames_of(records: Records, steps: int, on_island: bool) -> Frames:
    """Those that every run gives. It was meant to take `steps` steps."""
    history, agents = recorded(records)
    histogram = {
        "step": np.repeat(history["step"], MIDDLES.size),
        "aptitude": np.tile(MIDDLES, history["step"].size),
        "agents": agents.pop("aptitude").ravel(),
    }
    further = [
        pd.DataFrame(counts, history["step"], records.histograms[trait]).stack()
        for trait, counts in agents.items()
    ]
    blocks = without_ledger(records.totals.means(averaged(records)))
    frames: Frames = {
        "history": without_ledger(history),
        "aptitude_histogram": histogram,
        "averages": emptied(blocks, steps, ["population"]),
        "late_aptitudes": _shares(_late_agents(records, "aptitude", steps).to_numpy()),
    }
    if further:
        stacked = pd.concat(further, keys=list(agents), names=["trait", "step", "value"])
        frames["histograms"] = stacked.reset_index().rename(columns={0: "agents"})
        late = {trait: _late_agents(records, trait, steps) for trait in agents}
        frames["late_shares"] = _trait_shares(pd.concat(late, names=["trait", "value"]))
    if followed := price_tables(history, on_island):
        frames["selection"] = _by_trait(followed)
    return frames


def _late_agents(records: Records, trait: str, steps: int) -> "pd.Series[float]":
    """The mean number in each bin of a trait, over every step of the last fifth."""
    middles = records.histograms[trait].tolist()
    bins = emptied(records.totals.bins(records.histograms, trait), steps, middles)
    return pd.Series(list(column_means(bins, late_start(steps), steps).values()), middles)


def _trait_shares(agents: "pd.Series[float]") -> pd.DataFrame:
    """`agents` is indexed by trait and value."""
    shares = agents / agents.groupby("trait").transform("sum")
    return pd.DataFrame({"agents": agents, "share": shares}).reset_index()


def _late_means(averages: Columns | pd.DataFrame, steps: int) -> dict[str, float]:
    blocks = {name: np.asarray(column) for name, column in averages.items()}
    means = column_means(blocks, late_start(steps), steps)
    return {f"late_{name}": mean for name, mean in means.items()}


def _shares_lacking(traits: Mapping[str, Trait]) -> Lacking:
    """For the columns of a mixture's traits, the columns of the shares of kinds that lack them."""
    return {
        f"{statistic}_{column}": [f"share_{traits[KIND].kinds[kind]}" for kind in trait.lacked_by]
        for name, trait in traits.items()
        if trait.lacked_by
        for column in trait.resolved(name, {}).columns(name)
        for statistic in ("mean", "sd")
    }


def _joined_frames(
    islands: Sequence[Frames], measures: Collection[str], lacking: Lacking
) -> Frames:
    """Those of the whole population. Nothing tells how to pool `measures`: they stay by island."""
    each = {
        name: pd.concat(
            [pd.DataFrame(frames[name]).assign(island=n) for n, frames in enumerate(islands)],
            ignore_index=True,
        )
        for name in islands[0]
    }
    sample = each.pop("sample").astype({"step": "int64"})
    counts = each["aptitude_histogram"].groupby(["step", "aptitude"], as_index=False)
    agents = each["late_aptitudes"].groupby("aptitude")["agents"].sum()
    if "histograms" in each:
        bins = each["histograms"].groupby(["trait", "step", "value"], as_index=False)
        each["histograms"] = bins[["agents"]].sum()
        late = each["late_shares"].groupby(["trait", "value"], sort=False)["agents"].sum()
        each["late_shares"] = _trait_shares(late)
    if "diets" in each:  # a migrant may have children on several islands
        each["diets"] = with_children(each["diets"])
    unpooled = [*measures, "island"]
    history = _pooled(each["history"].drop(columns=unpooled), lacking)
    if "selection" in each:
        each["island_selection"] = each["selection"]
        each["selection"] = _pooled_selection(each["selection"], each["history"], history, lacking)
    return each | {
        "islands": each["history"],
        "history": history,
        "averages": _pooled_averages(each["averages"].drop(columns=unpooled), sample, lacking),
        "aptitude_histogram": counts[["agents"]].sum(),
        "late_aptitudes": _shares(agents.to_numpy()),
    }


def after_extinction(
    name: str, table: pd.DataFrame, steps: int, every: int, summary: Mapping[str, Any]
) -> pd.DataFrame:
    """With the same steps as a run that survived, so that a mean over runs counts this one."""
    if name == "islands" and "island" in table:
        islands = [
            after_extinction(
                "history", rows, steps, every, {**summary, "agent_steps": np.nan}
            ).assign(island=number)
            for number, rows in table.groupby("island")
        ]
        return pd.concat(islands, ignore_index=True)
    if name not in ("history", "islands", "aptitude_histogram", "histograms"):
        return table
    due = np.union1d(np.arange(0, steps, every), steps - 1)
    last = table.iloc[-1]
    later = due[due > last["step"]]
    if "histogram" in name:
        bins = table[table["step"] == last["step"]].drop(columns="step")
        rows = pd.DataFrame({"step": later}).merge(bins, "cross").to_dict("series")
        rows["agents"] *= 0
    else:
        rows = {"step": later, "population": 0, "agent_steps": summary["agent_steps"]}
        if last["step"] >= summary["extinct_at"]:  # the last row counts those who died last
            rows |= {total: int(last[total]) for total in RUNNING_TOTALS if total in last}
            rows["deaths"] += int(last["population"])
    kept = table[table["step"].isin(due)]
    return pd.concat([kept, pd.DataFrame(rows)] if later.size else [kept], ignore_index=True)


def _shares(agents: Any) -> Columns:
    return {"aptitude": MIDDLES, "agents": agents, "share": agents / (np.nansum(agents) or np.nan)}


def _pooled_averages(each: pd.DataFrame, sample: pd.DataFrame, lacking: Lacking) -> pd.DataFrame:
    """The means over time of the whole population's columns, from those of its islands.

    To pool the islands' means over a block is not to average the pooled steps: islands that swing
    out of step are split in every step, and not on average. The gap is measured on the sample of
    steps, and added. It is exact while the sample has every step.
    """
    pooled = _pooled(each, lacking).set_index("step")
    edges = pooled.index.to_numpy()

    def by_block(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(step=edges[np.searchsorted(edges, table["step"], "right") - 1])

    if pooled["steps"].max() > 1 and len(sample):
        right = by_block(_pooled(sample.drop(columns="island"), lacking)).groupby("step").mean()
        means = by_block(sample).groupby(["step", "island"], as_index=False).mean()
        gap = right - _pooled(means.drop(columns="island"), lacking).set_index("step")
        gap = gap.drop(columns=["population", "season"]).reindex(edges).fillna(0)
        pooled[gap.columns] += gap
    return pooled.reset_index()


def _pooled_selection(
    terms: pd.DataFrame, islands: pd.DataFrame, whole: pd.DataFrame, lacking: Lacking
) -> pd.DataFrame:
    tables = {}
    for trait, of_trait in terms.groupby("trait", sort=False):
        column = f"mean_{trait}" if f"mean_{trait}" in whole else f"share_{trait}"
        carriers = islands.assign(count=_carriers(islands, column, lacking))
        counts = carriers.pivot(index="step", columns="island", values="count")
        tables[trait] = pooled_price(of_trait, counts, whole.set_index("step")[column])
    return _by_trait(tables)


def _by_trait(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    joined: pd.DataFrame = pd.concat(tables, names=["trait"])
    return joined.reset_index("trait").reset_index(drop=True)


def _carriers(each: pd.DataFrame, column: str, lacking: Lacking) -> "pd.Series[float]":
    """How many individuals a mean is taken over."""
    return each["population"] * (1 - each[lacking.get(column, [])].sum(axis=1))


def _pooled(each: pd.DataFrame, lacking: Lacking) -> pd.DataFrame:
    """One row a step, from one for each island. An empty island has no means and no weight."""
    by_step = each.groupby("step")
    whole = by_step.sum()

    def mean(values: "pd.Series[float]", column: str = "") -> "pd.Series[float]":
        weights = _carriers(each, column, lacking).where(values.notna())
        return (values * weights).groupby(each["step"]).sum() / weights.groupby(each["step"]).sum()

    for name in each.columns.difference(["step", "steps", "population", "season", *RUNNING_TOTALS]):
        if (
            name.startswith("sd_") and f"mean_{name[3:]}" in each
        ):  # the variance within islands, and that between them
            centres = each[f"mean_{name[3:]}"]
            between = (centres - each["step"].map(mean(centres, name))) ** 2
            whole[name] = mean(each[name] ** 2 + between, name) ** 0.5
        else:
            whole[name] = mean(each[name], name)
    # Islands that have shifted in opposite ways are a split of the whole.
    shift = mean((each["mean_aptitude"] - 0.5).abs()) - (whole["mean_aptitude"] - 0.5).abs()
    whole["split"] += shift.clip(lower=0)
    season = by_step["season"].mean()  # the share of islands in season 1, where they differ
    whole["season"] = season.astype(each["season"].dtype) if (season % 1 == 0).all() else season
    if "steps" in whole:
        whole["steps"] = by_step["steps"].first()
    return whole.reset_index()
