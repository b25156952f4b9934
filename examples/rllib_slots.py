"""Train one PPO policy, shared by all foragers, with RLlib. `make rllib` runs this.

RLlib needs a fixed set of agents, so this uses the slot view. Ray stays on this machine.
"""

import os

# Read as Ray is imported: listen on loopback alone, report no usage, and keep this venv.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"

import pettingzoo
import ray
from ray._private.node import Node
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

ITERATIONS = 12


def make_env(options):
    import handaxe.envs  # noqa: F401  (here, so that remote workers register the ids too)

    return ParallelPettingZooEnv(pettingzoo.make("parallel", "handaxe/ForagingSlots-v0", **options))


# Two founders with short lives: at first most worlds die out, and good foragers fill theirs.
world = {
    "size": 10,
    "food_sources": 30,
    "initial_population": 2,
    "max_population": 12,
    "max_age": 60,
    "max_energy": 300,
    "max_cycles": 50,
}

# Ray's API server asks cloud metadata hosts where it runs, and no setting turns that off.
Node.start_api_server = lambda *args, **kwargs: None
ray.init(address="local", num_cpus=1, num_gpus=0, include_dashboard=False, resources={"TPU": 0})
register_env("foraging_slots", make_env)
algorithm = (
    PPOConfig()
    .environment("foraging_slots", env_config=world)
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *args, **kwargs: "shared")
    .env_runners(num_env_runners=0)
    .rl_module(model_config={"fcnet_hiddens": [32, 32]})
    .training(
        train_batch_size_per_learner=600, minibatch_size=512, num_epochs=4, lr=3e-3, gamma=0.8
    )
    .reporting(metrics_num_episodes_for_smoothing=30)
    .debugging(seed=1)
    .build_algo()
)
returns = []
for iteration in range(1, ITERATIONS + 1):
    episodes = algorithm.train()["env_runners"]
    returns.append(episodes["episode_return_mean"])
    print(
        f"iteration {iteration}: a world gathers {returns[-1]:.0f} energy "
        f"and lasts {episodes['episode_len_mean']:.0f} steps"
    )
algorithm.stop()
ray.shutdown()
if not returns[-1] > 2 * returns[0]:
    raise SystemExit("the policy did not learn")
