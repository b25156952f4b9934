"""How parts are declared, found, named and ordered. Nothing here compiles a hook."""

import copy
import dataclasses
import functools
import math
import pickle
import sys
import types
from typing import Annotated, ClassVar

import cloudpickle
import numba
import pytest

from handaxe.envs import ForagingConfig
from handaxe.envs.core.declaring import settings_of
from handaxe.envs.core.identity import digest
from handaxe.envs.foraging.part import hooks_of, of_the_start
from handaxe.envs.foraging.parts import Between, Part, PartError, Trait
from handaxe.envs.foraging.schedule import Schedule


def settings_in_a_config(kind, **given):
    (settings,) = ForagingConfig(parts={kind: given}).parts.values()
    return settings


def classes_in(config):
    return [type(part) for part in config.parts.made.values()]


class Toll(Part):
    rate: Annotated[float, Between(0, 1)] = 0.5
    LIMIT: ClassVar[int] = 3

    def each_step(self, me, world):
        me.energy -= self.rate


class Ageing:
    order = 2
    pace: float = 0.25
    wear = Trait()

    def after_step(self, me, world):
        me.wear += self.pace

    def check(self, config):
        if config.size < 8:
            raise ValueError("too small")


@pytest.mark.parametrize("bases", [(Ageing, Toll), (Toll, Ageing)])
def test_a_mixin_counts_on_either_side(bases):
    kind = type("Both", bases, {})
    config = ForagingConfig(parts={kind: {}, "mixing": {}})
    first, name = config.parts
    assert first == "mixing"
    assert config.parts[name] == {"rate": 0.5, "pace": 0.25}
    assert list(hooks_of(kind)) == ["each_step", "after_step"]
    assert list(config.parts.declared(name, config)) == ["wear"]
    with pytest.raises(ValueError, match="too small"):
        config.changed({"size": 7, "food_sources": 1})


def passing_on(method):
    @functools.wraps(method)
    def wrapper(*arguments):
        return method(*arguments)

    return wrapper


@pytest.mark.parametrize("decorator", [numba.njit, passing_on, classmethod])
def test_a_decorated_method_is_a_hook_or_is_refused_at_its_line(decorator):
    class Right(Part):
        @decorator
        def each_step(self, me, world): ...

    class Mistyped(Part):
        @decorator
        def each_steps(self, me, world): ...

    class Short(Part):
        @decorator
        def each_step(self, me): ...

    assert settings_in_a_config(Right) == {}
    assert list(hooks_of(Right)) == ["each_step"]
    for kind, words in [(Mistyped, "did you mean 'each_step'"), (Short, "must take")]:
        with pytest.raises(PartError, match=rf"declarations.py\", line \d+, .*{words}"):
            settings_in_a_config(kind)


def test_other_ways_to_give_a_hook_or_take_one_away():
    class Partial(Part):
        def pay(self, amount, me, world): ...

        each_step = functools.partialmethod(pay, 1.0)

        @staticmethod
        def after_step(me, world): ...

    class Free(Toll):
        each_step = None

    class Number(Part):
        observe = True

    class Built(Part):
        def __post_init__(self): ...

    assert settings_in_a_config(Partial) == {}
    assert (list(hooks_of(Partial)), hooks_of(Free)) == (["each_step", "after_step"], {})
    for kind, words in [(Number, "observe: a hook must be a method"), (Built, "__post_init__")]:
        with pytest.raises(PartError, match=words):
            settings_in_a_config(kind)


def test_a_base_may_have_a_method_that_only_its_subclasses_call():
    class Base(Part):
        bonus: float = 1.0

        def doubled(self):
            return 2 * self.bonus

    class Derived(Base):
        def at_start(self, world):
            self.doubled()

        def before_step(self, world):
            self.doubled()

    assert of_the_start(*ForagingConfig(parts={Derived: {}}).parts.made.values()) == set()


@pytest.mark.parametrize("annotations", [{}, {"rate": float}])
def test_a_new_default_keeps_the_range_and_must_lie_in_it(annotations):
    def with_default(rate):
        return type("Other", (Toll,), {"rate": rate, "__annotations__": annotations})

    assert settings_in_a_config(with_default(1), rate=0.75) == {"rate": 0.75}
    for kind, given in [(with_default(1), {"rate": 2}), (with_default(2.0), {})]:
        with pytest.raises(ValueError, match=r"Other.rate must be .* from 0 to 1, got 2"):
            settings_in_a_config(kind, **given)


def test_defaults_that_are_absent_or_missing():
    class Open(Toll):
        order: float = 1
        rate: Annotated[float, Between(0, 9)] = 7
        cap: float = math.inf
        needed: int

    assert settings_in_a_config(Open, needed=2) == {"rate": 7, "cap": math.inf, "needed": 2}
    with pytest.raises(ValueError, match="needed has no default"):
        settings_in_a_config(Open)


def test_a_default_is_read_when_the_config_is_made_and_not_again(monkeypatch):
    before = ForagingConfig(parts={Toll: {}})
    monkeypatch.setattr(Toll, "rate", 0.125)
    assert settings_in_a_config(Toll) == {"rate": 0.125}
    assert list(before.changed({"parts.mixing": {}}).parts.values()) == [{"rate": 0.5}, {}]


def module_with(monkeypatch, name, source):
    module = types.ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec("from handaxe.envs.foraging.parts import *\n" + source, vars(module))
    return module


def test_postponed_annotations_hold_where_their_module_is_not(monkeypatch):
    source = "class Mixin:\n rate: 'Annotated[float, Between(0, 1)]' = 0.5\nclass A(Mixin, Part): 0"
    kind = module_with(monkeypatch, "gone", "from typing import Annotated\n" + source).A
    del sys.modules["gone"]
    assert settings_of(kind)["rate"].annotation == Annotated[float, Between(0, 1)]
    with pytest.raises(ValueError, match=r"annotation of Mixin.rate .* 'Annotated'"):
        module_with(monkeypatch, "careless", source)


def made_by_a_function():
    class Made(Part):
        rate: float = 0.5

    return Made


def test_every_copy_of_a_config_keeps_the_very_class():
    kind, sibling = made_by_a_function(), made_by_a_function()
    config = ForagingConfig(parts={kind: {}})
    (name,) = config.parts
    for other in [
        copy.deepcopy(config),
        pickle.loads(cloudpickle.dumps(config)),
        ForagingConfig(**dataclasses.asdict(config)),
        ForagingConfig(parts={**config.parts}),
        ForagingConfig(parts=config.parts.rebound({str(name): {}})),
        config.changed({f"parts.{name}.rate": 0.1}).changed({"parts": {kind: {"rate": 0.5}}}),
        Schedule(config, {3: {"parts": {kind: {"rate": 0.5}}}}).config_at(3),
    ]:
        assert classes_in(other) == [kind]
        assert other == config != ForagingConfig(parts={sibling: {}})
    with pytest.raises(ValueError, match="two different classes"):
        config.changed({"parts": {sibling: {}}})
    with pytest.raises(ValueError, match="two different classes"):
        ForagingConfig(parts={kind: {}, sibling: {}})
    assert classes_in(config.changed({"parts": {kind: None, sibling: {}}})) == [sibling]


def test_a_redefinition_leaves_earlier_configs_alone(monkeypatch):
    old = module_with(monkeypatch, "cell", "class Body(Part): rate = 0.5").Body
    config = ForagingConfig(parts={"cell:Body": {}})
    module_with(monkeypatch, "cell", "class Body(Part): rate = 0.5")
    assert classes_in(config.changed({"parts.cell:Body.rate": 0.1})) == [old]


@pytest.mark.parametrize("modules", [("aaa", "zzz"), ("zzz", "aaa")])
def test_the_order_of_parts_depends_on_no_modules_name_and_no_tables_order(modules, monkeypatch):
    for module in modules:
        module_with(monkeypatch, module, "class Early(Part): 0\nclass Wide(Part): 0")
    names = [f"{modules[0]}:Early", f"{modules[1]}:Wide", "mixing", "sex"]
    for given in (names, names[::-1]):
        assert list(ForagingConfig(parts={name: {} for name in given}).parts) == names
    with pytest.raises(ValueError, match="give one of them an order"):
        ForagingConfig(parts={"aaa:Early": {}, "zzz:Early": {}})


def test_a_global_that_is_named_like_an_attribute_is_no_part_of_the_code():
    scope = {"rate": 1, "energy": 1}
    exec("def each_step(self, me, world): me.energy -= rate", scope)
    before = digest(scope["each_step"])
    scope["energy"] = 2
    assert digest(scope["each_step"]) == before
    scope["rate"] = 2
    assert digest(scope["each_step"]) != before
