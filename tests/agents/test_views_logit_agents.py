import json

import numpy as np
import pytest
from artifact_laws import has_mean
from view_helpers import single

from handaxe import theory
from handaxe.agents.artifact.gym_agents import FictitiousAgent, LogitAgent, TrialAndErrorAgent

every_kind = pytest.mark.parametrize("kind", [TrialAndErrorAgent, FictitiousAgent])


def agent_for(env, kind, seed=1, **settings):
    return kind(env.observation_space, env.action_space, seed, **settings)


@pytest.mark.parametrize(
    ("kind", "law", "settings", "sensitivity", "options"),
    [
        (TrialAndErrorAgent, theory.trial_and_error, {"step_size": 0.5}, 2, {"tier": "hard"}),
        (
            TrialAndErrorAgent,
            theory.trial_and_error,
            {"step_size": 0.3, "insight": 0.3},
            1,
            {"max_step": 3},
        ),
        (FictitiousAgent, theory.fictitious, {"accuracy": 1, "radius": 1}, 0, {"max_step": 1}),
        (FictitiousAgent, theory.fictitious, {"accuracy": 2, "radius": 0.7}, 3, {"max_step": 0.7}),
    ],
)
def test_each_learner_settles_at_its_exact_law(kind, law, settings, sensitivity, options):
    world = {"dimensions": 3, "sensitivity": sensitivity}
    env = single("Artifact", start_distance=1, **{"tier": "easy"} | world | options)
    moments = []
    for seed in range(24):
        agent, (observation, _) = (
            agent_for(env, kind, 1000 + seed, **settings),
            env.reset(seed=seed),
        )
        distances = np.zeros(900)
        for step in range(distances.size):
            observation, _, _, _, info = env.step(agent.act(observation))
            distances[step] = info["distance"]
        moments.append([distances[100:].mean(), np.mean(distances[100:] ** 2)])
    exact, (means, squares) = law(**world | settings).exact, np.transpose(moments)
    assert has_mean(means, exact.mean())
    assert has_mean(squares, exact.var() + exact.mean() ** 2)
    assert not has_mean(means, 1.1 * exact.mean())


@every_kind
@pytest.mark.parametrize("dimensions", [1, 50])
def test_actions_lie_in_their_space_and_follow_the_seed(kind, dimensions):
    env = single("Artifact", tier="easy", dimensions=dimensions, max_step=0.1)
    observation, _ = env.reset(seed=1)
    agents = [agent_for(env, kind, seed) for seed in (1, 1, 2)]
    first, again, other = ([agent.act(observation) for _ in range(50)] for agent in agents)
    assert all(action in env.action_space for action in first)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@every_kind
def test_a_saved_agent_has_the_same_future(kind, tmp_path):
    env = single("Artifact", tier="easy")
    settings = {"insight": 0.25} if kind is TrialAndErrorAgent else {"accuracy": 3, "radius": 0.2}
    agent, (observation, _) = agent_for(env, kind, **settings), env.reset(seed=1)
    agent.act(observation)
    agent.save(tmp_path / "agent.json")
    loaded = [opener.load(str(tmp_path / "agent.json")) for opener in (kind, LogitAgent)]
    future = [agent.act(observation) for _ in range(5)]
    for twin in loaded:
        assert np.array_equal(future, [twin.act(observation) for _ in range(5)])


VERSION_1 = {
    "format": "handaxe logit agent",
    "version": 1,
    "learner": "Fictitious",
    "dimensions": 2,
    "inputs": 8,
    "max_step": 0.5,
    "settings": {"accuracy": 2.0, "radius": 0.25},
    "stream": "0xfedcba9876543210",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_version_1_opens_whole(encoding, tmp_path):
    path = tmp_path / "agent.json"
    path.write_text(json.dumps(VERSION_1), encoding)
    FictitiousAgent.load(path).save(path)
    assert json.loads(path.read_text()) == VERSION_1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a handaxe logit agent"),
        ("[1]", "is not a handaxe logit agent"),
        (json.dumps(VERSION_1 | {"version": 2}), "holds version 2"),
        (json.dumps(VERSION_1 | {"settings": {"accuracy": -1}}), "accuracy"),
        (json.dumps(VERSION_1), "holds a FictitiousAgent, not a TrialAndErrorAgent"),
    ],
)
def test_a_wrong_file_is_named(text, message, tmp_path):
    (tmp_path / "agent.json").write_text(text)
    with pytest.raises(ValueError, match=f"agent.json.*{message}"):
        TrialAndErrorAgent.load(tmp_path / "agent.json")


@pytest.mark.parametrize(
    ("env", "kind", "settings", "message"),
    [
        ("artifact", FictitiousAgent, {}, "tier='easy'"),
        ("artifact", TrialAndErrorAgent, {"insight": 0.1}, "tier='easy'"),
        ("artifact", FictitiousAgent, {"accuracy": 0, "radius": 0.6}, "at most the env's max_step"),
        ("artifact", TrialAndErrorAgent, {"stepsize": 0.6}, "did you mean 'step_size'"),
        ("discrete", TrialAndErrorAgent, {}, "Box spaces of Artifact-v0"),
    ],
)
def test_an_unfit_environment_or_setting_is_refused(env, kind, settings, message):
    with pytest.raises(ValueError, match=message):
        agent_for(single(env), kind, **settings)
