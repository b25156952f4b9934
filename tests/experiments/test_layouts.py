"""Each shape of study gets the figure that suits it."""

import itertools
import math

import numpy as np
import pytest

from handaxe.experiments.studies.layouts import Design


def crossed(**keys):
    return [dict(zip(keys, row, strict=True)) for row in itertools.product(*keys.values())]


def channels(layout):
    positions = list(dict.fromkeys(panel.position.title for panel in layout.panels))
    return layout.style, positions, layout.colour.title, [panel.title for panel in layout.panels]


def test_each_swept_key_has_one_channel():
    design = Design(crossed(learner=["a", "b"], season=[500, 10, 50], cost=[0, 1], fixed=[3]))
    layout = design.against_keys()
    assert channels(layout) == ("lines", ["season"], "learner", ["cost=0", "cost=1"])
    assert layout.panels[0].position.numbers.tolist() == [10, 50, 500]
    assert design.over_time().colour is layout.colour
    assert len(design.against_keys(one_panel=True).colour) == 4


def test_two_numeric_keys_are_a_map_unless_a_theory_must_be_drawn():
    design = Design(crossed(a=range(5), b=range(4)))
    assert channels(design.against_keys()) == ("map", ["a"], "b", [""])
    assert channels(design.against_keys(maps=False)) == ("lines", ["a"], "b", [""])


def test_keys_that_vary_together_are_one_axis():
    cases = [{"size": size, "food": size**2} for size in range(5, 25)]
    assert channels(Design(cases).against_keys()) == ("lines", ["size (with food)"], "", [""])


def test_sampled_cases_are_a_scatter_for_each_key():
    sample = np.random.default_rng(1).random((30, 2)).tolist()
    cases = [{"a": a, "b": b, "learner": "xy"[n % 2]} for n, (a, b) in enumerate(sample)]
    assert channels(Design(cases).against_keys()) == ("scatter", ["a", "b"], "learner", ["", ""])


def test_cases_are_named_by_the_keys_that_they_have():
    design = Design([{"process": "a", "step": 0.1}, {"process": "b", "radius": 2}, {}])
    names = [design.name(condition) for condition in range(3)]
    assert names == ["process=a, step=0.1", "process=b, radius=2", "defaults"]


@pytest.mark.parametrize(
    ("key", "values", "names"),
    [
        ("world.parts.botero:Botero.R", [1 / 3, math.inf], ["Botero.R=0.3333", "Botero.R=inf"]),
        ("world.x", [1.00001, 1.00002], ["x=1.00001", "x=1.00002"]),
        ("learner", ["mine:A", "mine:B"], ["learner=A", "learner=B"]),
        ("learner", ["mine:A", "yours:A"], ["learner=mine:A", "learner=yours:A"]),
        ("world.parts", [{}, {"mixing": {}}], ["parts=none", "parts=mixing"]),
        ("x", [1, "1", None], ["x=1", 'x="1"', "x=null"]),
    ],
)
def test_labels_are_short_but_never_alike(key, values, names):
    design = Design([{key: value} for value in values])
    assert [design.name(condition) for condition in range(len(values))] == names


def test_keys_that_would_be_alike_keep_their_whole_names():
    keys = {"world.rate": [1, 2], "learner_settings.rate": [1, 2]}
    assert [key.title for key in Design(crossed(**keys)).keys] == list(keys)


@pytest.mark.parametrize("seed", range(40))
def test_no_two_conditions_share_a_place_and_none_is_left_out(seed):
    generator = np.random.default_rng(seed)
    counts = generator.integers(1, [10, 6, 4, 3])
    keys = {
        name: list(map(generator.choice([int, str]), range(count)))
        for name, count in zip("wxyz", counts, strict=True)
    }
    share = generator.choice([0.3, 1])
    cases = [case for case in crossed(**keys) if generator.random() < share] or [{}]
    for one_panel in (False, True):
        layout = Design(cases).against_keys(one_panel=one_panel)
        places = [
            (number, panel.position.levels[at], layout.colour.levels[at])
            for number, panel in enumerate(layout.panels)
            for at in panel.conditions
        ]
        assert {at for panel in layout.panels for at in panel.conditions} == set(range(len(cases)))
        assert layout.style == "scatter" or len(set(places)) == len(cases)
        assert len(layout.panels) == 1 or not one_panel
