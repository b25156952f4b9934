"""What the torch learners share: Q-networks, optimiser state and replay memories, a row a brain."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine.networks import DIVERGED, Architecture, NetworkSettings
from handaxe.agents.engine.states import SavedArrays, Slots, writable
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.sampling import draw_noise
from handaxe.envs.core.arrays import Arrays, checked_births, checked_slots
from handaxe.envs.streams import new_stream

Layer = tuple[torch.Tensor, torch.Tensor]  # weights [brain, out, in] and biases [brain, out, 1]

_CHUNK_BYTES = 2**22  # brains are worked on in chunks, whose temporaries stay in the cache


class TorchLearner(SavedArrays):
    """All of the protocol but `act` and `learn`, with a brain for each slot unless `brains` is set.

    `tensors` holds the rows of parameters. `arrays` holds the replay memories, which stay in main
    memory whatever the device.
    """

    settings_type: ClassVar[type[NetworkSettings]] = NetworkSettings
    brains: ClassVar[int | None] = None
    other_bytes_per_brain: ClassVar[int] = 0

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked, count = self.settings_type(**settings), self.brains or spec.slots
        if checked.heritable:
            raise ValueError("heritable settings need a compiled learner, such as 'deep'")
        self.spec, self.settings = spec, checked
        self.network = network = Architecture(spec, checked, count, self.other_bytes_per_brain)
        self._chunk = max(_CHUNK_BYTES // network.working, 1) if checked.device == "cpu" else 4096
        self.stream, self.ranges = new_stream(spec.seed), network.ranges
        genome = self.tensor(network.founders(count))
        self.tensors = {
            name: torch.zeros_like(genome) if name.startswith("exp_avg") else genome.clone()
            for name in checked.rows
        }
        self.arrays = network.memories(count, checked.memory)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(writable(state))

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Q as [slot, action], given one observation for each slot."""
        return self._values(self.network.observations(observations), np.arange(self.spec.slots))

    def inherit(self, children: Slots, parents: Slots) -> None:
        self.recombine(children, parents, parents)

    def recombine(self, children: Slots, parents: Slots, mates: Slots) -> None:
        children, parents = checked_births(children, parents, self.spec.slots)
        mates = checked_births(children, mates, self.spec.slots)[1]
        source = self.tensors["weights" if self.spec.lamarckian else "genome"]
        genomes = source.index_select(0, self.tensor(parents))
        shape = children.size, self.network.parameters
        if (mates != parents).any():
            coins = self.tensor(draw_noise(self.stream, shape) < 0)
            genomes = torch.where(coins, source.index_select(0, self.tensor(mates)), genomes)
        if self.settings.mutation_size:
            genomes += self.tensor(draw_noise(self.stream, shape) * self.settings.mutation_size)
        self.tensors["genome"].index_copy_(0, self.tensor(children), genomes)
        self.arrays["largest_reward"][children] = self.arrays["largest_reward"][parents]
        self.forget(children)

    def forget(self, slots: Slots) -> None:
        slots = checked_slots("slots", slots, self.spec.slots)
        rows = self.tensor(slots)
        genomes = self.tensors["genome"].index_select(0, rows)
        for name, tensor in self.tensors.items():
            if name in ("weights", "target"):
                tensor.index_copy_(0, rows, genomes)
            elif name != "genome":
                tensor.index_fill_(0, rows, 0)
        for name, array in self.arrays.items():
            if name != "largest_reward":
                array[slots] = 0

    def tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self.settings.device)

    def layers(self, rows: torch.Tensor) -> list[Layer]:
        """Views of [brain, parameter]."""
        parts = rows.split(self.network.counts, dim=1)  # type: ignore[no-untyped-call]
        return [
            (weights.unflatten(1, (biases.shape[1], -1)), biases.unsqueeze(2))
            for weights, biases in zip(parts[::2], parts[1::2], strict=True)
        ]

    def forward(self, layers: list[Layer], inputs: torch.Tensor) -> list[torch.Tensor]:
        """The inputs and each layer's outputs, as [brain, unit, example]. The last are Q values."""
        activate = torch.relu_ if self.settings.activation == "relu" else torch.sigmoid_
        outputs = [inputs]
        for weights, biases in layers:
            drive = torch.baddbmm(biases, weights, outputs[-1])
            outputs.append(drive if len(outputs) == len(layers) else activate(drive))
        return outputs

    def _values(self, observations: NDArray[np.float32], slots: Slots) -> NDArray[np.float32]:
        values = [np.zeros((0, self.spec.actions), np.float32)]
        for chunk in self._chunks(slots):
            layers = self.layers(self.tensors["weights"].index_select(0, self.tensor(chunk)))
            outputs = self.forward(layers, self.tensor(observations[chunk, :, None]))
            values.append(outputs[-1][:, :, 0].cpu().numpy())
        return np.concatenate(values)

    def _check(self, values: NDArray[Any], observations: NDArray[Any], brains: Slots | int) -> None:
        """Stop at values that are not finite, or absurd: a network can blow up and stay finite."""
        scale = np.maximum(self.arrays["largest_reward"][brains], np.abs(observations).max(axis=1))
        if not (np.abs(values) <= DIVERGED * self.settings.largest_return(scale)[:, None]).all():
            raise self.settings.divergence(self)

    def _count_update(self, brains: Slots) -> NDArray[np.int64]:
        """Refresh the target networks that are due, and return the number of the coming update."""
        self.arrays["updates"][brains] += 1
        updates: NDArray[np.int64] = self.arrays["updates"][brains]
        if "target" in self.tensors:
            due = self.tensor(brains[updates % self.settings.target_interval == 0])
            self.tensors["target"][due] = self.tensors["weights"][due]
        return updates

    def _chunks(self, slots: Slots) -> Iterator[Slots]:
        return (slots[start : start + self._chunk] for start in range(0, slots.size, self._chunk))

    def _read_all(self) -> Arrays:
        return self._read(np.arange(self.brains or self.spec.slots))

    def _write_all(self, brains: Arrays) -> None:
        self._write(np.arange(self.brains or self.spec.slots), brains)

    def _read(self, slots: Slots) -> Arrays:
        rows = self.tensor(slots)
        networks = {name: tensor[rows].cpu().numpy() for name, tensor in self.tensors.items()}
        return networks | {name: array[slots] for name, array in self.arrays.items()}

    def _write(self, slots: Slots, brains: Arrays) -> None:
        for name, tensor in self.tensors.items():
            tensor[self.tensor(slots)] = self.tensor(brains[name])
        for name, array in self.arrays.items():
            array[slots] = brains[name]

    def _transitions(self, experience: Experience, shared: bool = False) -> tuple[Slots, Arrays]:
        slots, fields = self.network.transitions(experience, shared)
        brains = np.zeros_like(slots) if shared else slots
        np.maximum.at(self.arrays["largest_reward"], brains, np.abs(fields["rewards"]))
        return slots, fields
