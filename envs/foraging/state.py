"""The foraging world as the kernels see it: numbers and plain arrays."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, aligned_zeros, alone, count_bits, lowest_bit
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.compiler.threads import Team, as_task, in_shares, no_team
from handaxe.envs.foraging.config import ACTIONS, EATEN, ForagingConfig
from handaxe.envs.streams import Stream

NORTH, WEST, EAST, SOUTH, EAT = range(len(ACTIONS))

# Places in World.tally.
(
    STEP,
    POPULATION,
    EXTENT,  # nobody lives in this slot or beyond; a multiple of the lane width
    NEXT_ID,
    NEWBORN,  # the used length of Scratch.children and Scratch.parents
    OBITUARIES,  # the used length of World.obituaries
    AGENT_STEPS,
    BIRTHS,
    DEATHS,
    CULLED,
    SEASON,  # the type of food that the next refill brings
    SEASON_AGE,  # steps since the season turned
) = range(12)

_LEAST_SHARE = 4096  # slots: a pass over fewer is not worth handing to another thread
CACHED_SLOTS = 30_000  # the arrays of a larger world come from memory, and are asked for early
APTITUDE_BINS = 50  # of equal width on [0, 1]
HEREDITY = ("rule", "initial", "mutation", "low", "high", "rate", "bounds")
NOBODY = 2**32 - 1  # in a list of slots
UNIFORM = -1  # in place of the rate of a normal mutation
# The rules. LINKED is for the later elements of a vector, which come from the parent of the first.
ACQUIRED, HERITABLE, LINKED, MATERNAL, MATES_ID = range(5)


class Rules(NamedTuple):
    """A checked config, as numbers."""

    size: int
    food_types: int
    food_sources: int
    seasonal_sources: int
    max_food: int
    season_length: int
    fixed_season: int  # -1 while the seasons turn
    view_radius: int
    max_population: int
    min_population: int
    slots: int
    replaced: int
    generation_steps: int
    crowding: int  # -1 hinders, 1 helps
    food_energy: float
    initial_aptitude: float
    max_age: float
    max_energy: float
    aptitude_mutation: float
    skill_gain: float
    success_exponent: float
    immortal: bool
    sexual: bool
    see_agents: bool
    see_distant_food: bool
    types_look_alike: bool
    skill_to_eat: bool
    skill_to_see: bool
    locked_sources: bool
    lamarckian: bool
    neutral_aptitude: bool


class Grid(NamedTuple):
    """Cell `row * size + column`. Row 0 is the northern edge, and column 0 the western."""

    food: NDArray[np.int32]  # [cell] units
    unlocked: NDArray[np.bool_]  # [cell]
    visible: NDArray[np.int64]  # [cell] what can be seen from there; `sight` gives the layout
    in_sight: NDArray[np.uint16]  # [layer, cell, sector] cells that hold food or agents
    crowd: NDArray[np.int32]  # [cell] agents; kept only in the variants that need it
    empty: NDArray[np.uint32]  # starts with the cells that hold no food
    sources: NDArray[np.int64]  # [type] cells that hold it
    consumed: NDArray[np.int64]  # [type] units eaten since the world began


class Agents(NamedTuple):
    """One slot an individual. A dead slot keeps stale values.

    Arrays are padded to whole lanes, and one group more. Its last slot keeps a parent's values
    while hooks look at it beside a child that has taken its place.
    """

    alive: NDArray[np.bool_]
    id: NDArray[np.int64]
    parent: NDArray[np.int64]  # an id; -1 for founders
    row: NDArray[np.int32]
    column: NDArray[np.int32]
    age: NDArray[np.int32]
    energy: NDArray[np.float64]
    aptitude: NDArray[np.float64]
    skill: NDArray[np.float64]
    eaten: NDArray[np.int32]  # [type, slot] units in this life
    gains_skill: NDArray[np.bool_]  # inherited
    observation: NDArray[np.int32]  # bit i is input i
    # The slot's latest transition, which is its predecessor's while the occupant's age is 0.
    last_observation: NDArray[np.int32]
    action: NDArray[np.int32]
    reward: NDArray[np.float32]
    died: NDArray[np.bool_]


class Scratch(NamedTuple):
    """Per-slot arrays that follow from the rest, or last for one step."""

    food_here: NDArray[np.uint8]  # 0 for none, or 1 + the type
    counted_in: NDArray[np.int32]  # the cell whose crowd includes this slot, or -1
    fed: NDArray[np.bool_]
    binned: NDArray[np.int32]  # the bin of aptitude in which this slot was last counted, or 0
    histogram: NDArray[np.int32]  # [bin] the slots counted there, and last how far they reach
    eaters: NDArray[np.uint64]  # a list of slots, each with its cell in the upper half
    queue: NDArray[np.uint32]  # a list of slots
    exhausted: NDArray[np.uint32]  # the cells that ran out
    # These three are empty unless there are generations.
    fitness: NDArray[np.float64]
    wheel: NDArray[np.float64]  # `generations` gives the layout of this and the next
    guide: NDArray[np.int32]
    children: NDArray[np.uint32]  # the slots of this step's newborns
    parents: NDArray[np.uint32]  # and the slots in which their parents acted
    mates: NDArray[np.uint32]  # and those of their other parents, or of the same again


class Parts(NamedTuple):
    """What parts and learners add to a world. Arrays that none of them needs are empty."""

    points: int  # bit i is set if some part hooks into point i of `life_cycle`
    hooks: NDArray[np.int64]  # [point, turn, (function, table)] addresses; 0 ends a point's list
    running: NDArray[np.int64]  # the table of the hook that is under way, or 0
    watcher: NDArray[np.int64]  # the address of `on_census`, or 0; and what it raised
    stream: Stream  # apart from the world's, so that a part's draws change nobody else's luck
    traits: NDArray[np.float64]  # [column, slot]
    heredity: NDArray[np.float64]  # [column, HEREDITY]
    lacking: NDArray[np.bool_]  # [column, kind] the kinds of a mixture that do not have a trait
    kind_column: int  # where each individual's kind is, if `lacking` has any kinds
    counted: NDArray[np.int64]  # [statistic, (column, kind)]; kind -1 takes a mean and an sd
    histograms: NDArray[np.int64]  # [histogram, (column, bins)]
    alleles: NDArray[np.int32]  # `loci` gives the layout of this and the next
    loci: NDArray[np.float64]
    recorded: NDArray[np.float64]  # the numbers of all states that are columns of the history
    followed: NDArray[np.float64]  # `selection` gives the layout of this and the next
    ledger: NDArray[np.float64]  # the end of `recorded`
    true_types: NDArray[np.float64]  # `heredity.breed_true` gives the layout
    cues: NDArray[np.int64]  # [cue, (column, bit of the observation)]
    answers: NDArray[np.float64]  # [slot] a chance or gain, on its way through the hooks
    birth_chances: NDArray[np.float64]  # [slot]
    source: NDArray[np.int64]  # the row, column, type and units of a new source; may it come?
    reward_so_far: NDArray[np.float32]  # [slot] of its occupant; see `hooks/rewards.py`
    # Food that hooks have set, until it is settled.
    placed: NDArray[np.uint8]  # [cell] 0 if unchanged, 1 if removed, or 2 + the type
    changed: NDArray[np.int32]  # how many cells are, and then which
    place_in_empty: NDArray[np.uint32]  # [cell] where it was last seen in `Grid.empty`
    # Lists for hooks that ask for others.
    living: NDArray[np.int32]  # how many there are, and then their slots
    rank: NDArray[np.int32]  # [slot] among those
    order: NDArray[np.int32]  # their slots, cell by cell
    place: NDArray[np.int32]  # [slot] in `order`
    cells: NDArray[np.int32]  # [cell, (first place, count)]
    occupied: NDArray[np.int32]  # how many cells are, and then which
    listings: NDArray[np.int64]  # how often `living` has been made
    by_id: NDArray[np.int32]  # chains of slots; `hooks/loops.py` gives the layout


class World(Pinned):
    rules: Rules
    grid: Grid
    agents: Agents
    scratch: Scratch
    parts: Parts
    tally: NDArray[np.int64]
    stream: Stream
    obituaries: NDArray[np.float64]  # [individual, `obituary_of` and traits]; no rows unless asked
    team: Team


_INLINED = {"_nrt": False, "forceinline": True}


def groups(world: World) -> Iterable[int]:
    """Where each group of lanes starts. Each world of a stack has one slot, and is one lane."""
    raise NotImplementedError("this is for compiled code")


@overload(groups, strict=False, jit_options=_INLINED)
def _groups(world: Any) -> Any:
    if world.stacked:
        return lambda world: (alone(),)
    return lambda world: range(0, world.tally[EXTENT], WIDTH)


def groups_within(world: World, first: int, last: int) -> Iterable[int]:
    """`groups`, for a share of the slots."""
    raise NotImplementedError("this is for compiled code")


@overload(groups_within, strict=False, jit_options=_INLINED)
def _groups_within(world: Any, first: Any, last: Any) -> Any:
    if world.stacked:
        return lambda world, first, last: (alone(),)
    return lambda world, first, last: range(first, last, WIDTH)


def share_slots(world: World, block: Callable[..., None], key: Any) -> None:
    """Have the world's threads call `block(first, last, thread, world, key)` for all slots."""
    raise NotImplementedError("this is for compiled code")


@overload(share_slots, strict=False, jit_options=_INLINED)
def _share_slots(world: Any, block: Any, key: Any) -> Any:
    if world.stacked:
        return lambda world, block, key: block(0, WIDTH, 0, world, key)
    return lambda world, block, key: in_shares(
        world.team, as_task(block, (world, key)), 0, world.tally[EXTENT], _LEAST_SHARE
    )


@inline
def list_slots(slots: NDArray[np.uint32], length: int, start: int | np.int64, bits: int) -> int:
    """Append `start` plus the position of each set bit, and return the new length."""
    end = length + count_bits(bits)
    # Few bits are set. Writing three whether or not they are there saves a mispredicted branch.
    while True:
        for _ in range(3):
            slots[np.uint64(length)] = start + lowest_bit(bits)
            bits &= bits - 1
            length += 1
        if bits == 0:
            return int(end)


def obituary_of(config: ForagingConfig) -> tuple[str, ...]:
    return ("id", "parent", "aptitude", "skill", "age", *config.eaten, "died_at")


def by_slot(world: World) -> dict[str, NDArray[Any]]:
    """The arrays of `Agents`, with one for each type of food eaten."""
    arrays = world.agents._asdict()
    return arrays | dict(zip(EATEN, arrays.pop("eaten"), strict=False))


def rules_of(config: ForagingConfig) -> Rules:
    derived = {
        "seasonal_sources": round(config.seasonal_share * config.food_sources),
        "fixed_season": -1 if config.fixed_season is None else config.fixed_season,
        "crowding": {"hinders": -1, "none": 0, "helps": 1}[config.crowding],
        "max_age": float(config.max_age),
        "max_energy": float(config.max_energy or config.max_age),
        "min_population": 0 if config.replaced else config.min_population,
        "skill_to_eat": config.skill_needed_to != "see",
        "skill_to_see": config.skill_needed_to != "eat",
    }
    return Rules._make(
        derived[name] if name in derived else getattr(config, name) for name in Rules._fields
    )


def empty_grid(config: ForagingConfig) -> Grid:
    cells = config.size**2
    layers = 1 + config.food_types if config.skill_needed_to != "eat" else 1 + config.see_agents
    return Grid(
        food=np.zeros(cells, np.int32),
        unlocked=np.zeros(cells, np.bool_),
        visible=np.zeros(cells, np.int64),
        in_sight=np.zeros((layers, cells, 4), np.uint16),
        crowd=np.zeros(cells, np.int32),
        empty=np.arange(cells, dtype=np.uint32),
        sources=np.zeros(config.food_types, np.int64),
        consumed=np.zeros(config.food_types, np.int64),
    )


def empty_world(config: ForagingConfig, slots: int) -> World:
    """A world with no food, nobody in it, no parts and no luck."""
    listed = slots + (WIDTH if slots > 1 else 1)  # lists are filled a little past their end
    counts = ("row", "column", "age", "observation", "last_observation")
    agents = Agents(
        **{name: aligned_zeros(slots, np.int32) for name in (*counts, "action")},
        **{name: aligned_zeros(slots, np.float64) for name in ("energy", "aptitude", "skill")},
        **{name: aligned_zeros(slots, np.bool_) for name in ("alive", "died")},
        eaten=aligned_zeros((config.food_types, slots), np.int32),
        id=np.full(slots, -1, np.int64),
        parent=np.full(slots, -1, np.int64),
        gains_skill=np.ones(slots, np.bool_),
        reward=aligned_zeros(slots, np.float32),
    )
    parents, in_generations = np.zeros(listed, np.uint32), slots if config.replaced else 0
    scratch = Scratch(
        food_here=aligned_zeros(slots, np.uint8),
        counted_in=np.full(slots, -1, np.int32),
        fed=aligned_zeros(slots, np.bool_),
        binned=aligned_zeros(slots, np.int32),
        histogram=np.zeros(APTITUDE_BINS + 1, np.int32),
        eaters=np.zeros(listed, np.uint64),
        queue=np.zeros(listed, np.uint32),
        exhausted=np.zeros(listed, np.uint32),
        children=np.zeros(listed, np.uint32),
        fitness=aligned_zeros(in_generations, np.float64),
        wheel=np.zeros(in_generations),
        guide=np.zeros(in_generations, np.int32),
        parents=parents,
        mates=np.zeros(listed, np.uint32) if config.sexual else parents,
    )
    none = np.zeros(0, np.int32)
    parts = Parts(
        points=0,
        hooks=np.zeros((0, 0, 2), np.int64),
        running=np.zeros(1, np.int64),
        watcher=np.zeros(4, np.int64),
        stream=np.zeros(1, np.uint64),
        traits=np.zeros((0, slots)),
        heredity=np.zeros((0, len(HEREDITY))),
        lacking=np.zeros((0, 0), np.bool_),
        kind_column=0,
        counted=np.zeros((0, 2), np.int64),
        histograms=np.zeros((0, 2), np.int64),
        alleles=none,
        loci=np.zeros((0, 0)),
        recorded=np.zeros(0),
        followed=np.zeros((0, 0)),
        ledger=np.zeros((0, 0)),
        true_types=np.zeros((0, 0)),
        cues=np.zeros((0, 2), np.int64),
        answers=np.zeros(0),
        birth_chances=np.zeros(0),
        source=np.zeros(5, np.int64),
        reward_so_far=aligned_zeros(slots, np.float32),
        placed=np.zeros(0, np.uint8),
        changed=none,
        place_in_empty=np.zeros(0, np.uint32),
        living=none,
        rank=none,
        order=none,
        place=none,
        cells=np.zeros((0, 2), np.int32),
        occupied=none,
        listings=np.zeros(1, np.int64),
        by_id=none,
    )
    world = World(
        rules=rules_of(config),
        grid=empty_grid(config),
        agents=agents,
        scratch=scratch,
        parts=parts,
        tally=np.zeros(SEASON_AGE + 1, np.int64),
        stream=np.zeros(1, np.uint64),
        obituaries=np.zeros((0, len(obituary_of(config)))),
        team=no_team(),
    )
    world.tally[SEASON] = config.fixed_season or 0
    return world
