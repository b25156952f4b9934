"""A native vector environment, as Stable-Baselines3 wants it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn


class NativeVecEnv(VecEnv):
    """`n_envs` worlds of one of our Gymnasium ids, which take one compiled call to step.

    The keywords are those of `gymnasium.make_vec`. `envs` is the vector environment underneath.
    """

    def __init__(self, env_id: str | EnvSpec, n_envs: int = 1, **keywords: Any) -> None:
        self.envs: VectorEnv[Any, Any, Any] = gymnasium.make_vec(
            env_id, n_envs, "vector_entry_point", autoreset_mode=AutoresetMode.SAME_STEP, **keywords
        )
        super().__init__(n_envs, self.envs.single_observation_space, self.envs.single_action_space)
        self._returns, self._lengths = np.zeros(n_envs), np.zeros(n_envs, np.int64)

    def reset(self) -> Any:
        options, *others = self._options
        if any(other != options for other in others):
            raise ValueError("the worlds share their settings, so set_options needs one dict")
        seeds: Any = self._seeds
        observations, infos = self.envs.reset(seed=seeds, options=options)
        self.reset_infos = self._rows(infos)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, truncated, infos = self.envs.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        last, endings = infos.pop("final_obs", None), infos.pop("final_info", {})
        rows = self._rows(infos)
        if last is not None:
            final_rows = self._rows(endings)
            for index in np.flatnonzero(truncated).tolist():
                rows[index] = final_rows[index] | {
                    "terminal_observation": last[index],
                    "TimeLimit.truncated": True,  # our episodes end in no other way
                    "episode": {"r": self._returns.item(index), "l": self._lengths.item(index)},
                }
            self._returns[truncated] = self._lengths[truncated] = 0
        return observations, rewards.astype(np.float32), truncated, rows

    def get_images(self) -> Any:
        return self.envs.render()

    def close(self) -> None:
        self.envs.close()

    # The worlds share their settings, so an attribute or a method of one is that of all.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self.env_method("set_attr", attr_name, value, indices=indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"the worlds share their settings, so {method_name} must be for all")
        return [getattr(self.envs, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type[Any], indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]  # for info["episode"]

    def _rows(self, infos: dict[str, Any]) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for name, column in infos.items():
            if not name.startswith("_"):
                for row, value in zip(rows, column.tolist(), strict=True):
                    row[name] = value
        return rows
