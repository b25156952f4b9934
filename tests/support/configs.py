"""Random small foraging worlds, with every variant and heavy turnover."""

from hypothesis import strategies as st

from handaxe.envs import ForagingConfig


@st.composite
def foraging_configs(draw, **fixed):
    size, cap = draw(st.integers(1, 9)), draw(st.integers(1, 70))
    founders = draw(st.integers(1, cap))
    needed_to = draw(st.sampled_from(["eat", "see", "both"]))
    switches = ["see_agents", "see_distant_food", "types_look_alike", "lamarckian"]
    fields = {name: draw(st.booleans()) for name in [*switches, "neutral_aptitude"]} | {
        "size": size,
        "food_types": draw(st.sampled_from([2, 2, 1, 3, 4, 8])),
        "food_sources": draw(st.integers(0, size**2)),
        "max_food": draw(st.integers(1, 6)),
        "seasonal_share": draw(st.sampled_from([1.0, 0.7, 0.0])),
        "season_length": draw(st.integers(1, 9)),
        "view_radius": draw(st.integers(0, (size - 1) // 2)),
        "initial_population": founders,
        "max_population": cap,
        "min_population": draw(st.sampled_from([0, 0, 1, founders])),
        "max_age": draw(st.sampled_from([2, 10, 60, 1000])),
        "max_energy": draw(st.sampled_from([5, 40, 300])),
        "success_exponent": draw(st.sampled_from([0.5, 1, 2])),
        "skill_needed_to": needed_to,
        "locked_sources": needed_to != "see" and draw(st.booleans()),
        "crowding": draw(st.sampled_from(["none", "hinders", "helps"])),
    }
    return ForagingConfig(**fields | fixed)
