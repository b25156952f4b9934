"""Learners play the plain foraging tasks in compiled code, just as they would from Python."""

import pytest

from handaxe.agents import Brain, Memory
from handaxe.experiments import score
from handaxe.experiments.scoring import Task, episodes

TASK = Task(
    name="short",
    env="handaxe/Forager-v0",
    options={"food_sources": 200},
    steps=300,
    unmeasured_share=0.3,
)


@pytest.mark.parametrize(
    ("learner", "count"), [("perceptron", 3), ("rbm", 21), ("sarsa", 21), ("recurrent", 21)]
)
def test_the_score_is_the_same(monkeypatch, learner, count):
    with monkeypatch.context() as patch:
        patch.delattr(episodes, "_measured")
        compiled = score(learner, TASK, seed=1, episodes=count).iloc[0]
    monkeypatch.setattr(episodes.PrivateBrains, "all_at_once", lambda *_: None)
    plain = score(learner, TASK, seed=1, episodes=count).iloc[0]
    assert (compiled.score, compiled.high) == (plain.score, plain.high)
    assert compiled.score > 0


class Tiring(Brain):
    age = Memory()

    def act(self, me, seen, rng):
        me.age += 1
        return 4 if me.age < 100 else 99


def test_a_failure_has_its_step_and_file():
    with pytest.warns(RuntimeWarning, match=r"(?s)step 100: act raised.*test_score_compiled"):
        score(Tiring, TASK, seed=1)


def test_a_learner_that_gains_no_skill_is_not_scored_as_if_it_did():
    no_skill = {"learner_settings": {"gains_skill": False}, "seed": 1}
    with pytest.raises(ValueError, match="cannot have gains_skill=False"):
        score("sarsa", "foraging-dense", **no_skill)
    assert score("sarsa", "reversal-easy", episodes=4, **no_skill).score.notna().all()
