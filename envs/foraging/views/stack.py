"""Foraging worlds of one immortal forager each, as arrays whose first axis is the world."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.compiler.lanes import WIDTH
from handaxe.envs.compiler.pinning import Pinned, copy_bytes, row_of, table_at
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.declared import Declared
from handaxe.envs.foraging.part import Programs
from handaxe.envs.foraging.state import POPULATION, World, empty_world, rules_of
from handaxe.envs.foraging.stepping import populate


class Stack:
    """`worlds` are copies of `blank`, and the hooks of each reach only its own row."""

    def __init__(self, count: int, config: ForagingConfig, programs: Programs) -> None:
        slots = 2 if config.parts.have("at_birth") else 1  # that hook is shown a parent too
        blank, self.hooks, traits = empty_world(config, slots), None, {}
        if config.parts:
            from handaxe.envs.foraging.hooks.linking import Hooks  # other worlds start without it

            declared = Declared(config, {})
            blank, states = declared.allot(blank)
            queue = np.zeros(slots + WIDTH, np.uint32)  # which is filled a little past its end
            scratch = blank.scratch._replace(queue=queue)
            blank = declared.fit(blank).changed(scratch=scratch, count=count)
            self.hooks = Hooks(blank, declared, states, programs, compiled=True, stacked=True)
            blank = self.hooks.world
            traits = {"energy": blank.agents.energy} | declared.arrays(blank)
        self.count, self.blank, self.worlds = count, blank, blank.stacked(count)
        # Each array that an episode starts afresh, with its copies.
        self.copies = [
            (array, rows)
            for array, rows in zip(blank.arrays(), self.worlds.arrays(), strict=True)
            if array.size and array is not blank.parts.hooks
        ]
        self.traits = {name: self._rows_of(array)[:, 0] for name, array in traits.items()}
        # The address of each world's table, which is that of `worlds` unless it has its own rules.
        self.addresses = np.full(count, self.worlds.address)
        self._own_tables: dict[int, NDArray[np.int64]] = {}
        self._tables: list[NDArray[np.int64]] = []  # which must outlive their addresses
        self._bounded = []
        if self.hooks:
            for call in self.hooks.calls.values():
                self._link(call.table)
            self._bounded = [
                (part, name, self._rows_of(field.array))
                for part in self.hooks.parts
                for name, field in part.arrays.items()
            ]
        self._blanks = np.array(
            [
                (array.ctypes.data, rows.ctypes.data, array.nbytes)
                for array, rows in self.copies
                if array is not blank.stream and array is not blank.parts.stream
            ]
        )

    def begin(self, chosen: NDArray[np.bool_]) -> None:
        """Start some worlds afresh. Their random streams go on."""
        self.run(_begin, self.worlds, self.addresses, chosen, self._blanks)

    def set_rules(self, index: int, config: ForagingConfig) -> None:
        """Give one world rules of its own, which need the same arrays. Hooks would not see them."""
        table, rules = self.worlds._table.copy(), Pinned(rules=rules_of(config))._table
        table[: rules.size] = rules  # they are the first field of a world
        self._own_tables[index], self.addresses[index] = table, table.ctypes.data

    def run(self, compiled: Any, *arguments: Any) -> Any:
        """Call a kernel in which hooks may run, and explain what they do wrong."""
        if not self.hooks:
            return compiled(*arguments)
        parts = self.worlds.parts
        try:
            result = compiled(*arguments)
        except Exception as error:
            table = parts.running.max()
            parts.running[self.worlds.tally[:, POPULATION] > 0] = table  # all are in that step
            calls = np.broadcast_to(self.blank.parts.hooks, parts.hooks.shape)[parts.hooks == table]
            raise self.hooks.explained(error, calls[0]) if table else error from None
        for part, name, rows in self._bounded:
            part.check_array(name, rows)
        return result

    def check_whole(self) -> None:
        if self.hooks and np.count_nonzero(self.worlds.parts.running):
            raise ValueError("a part failed in the middle of a step, so this world cannot go on")

    def _link(self, table: Any) -> None:
        """Give each world a copy of a hook's table, with the addresses of its own arrays."""
        tables, each = np.tile(table.pinned._table, (self.count, 1)), np.arange(self.count)
        places = table.pinned._numba_type_.fields
        for owner, record in table.records.items():
            for name, field in record.fields.items():
                rows, (place, _) = self._rows_of(field.array), places[f"{owner}.{name}"]
                tables[:, place] = rows.ctypes.data + each * rows.strides[0]
        self._tables.append(tables)
        addresses = tables.ctypes.data + each * tables.strides[0]
        self.worlds.parts.hooks[:, self.blank.parts.hooks == table.address] = addresses[:, None]

    def _rows_of(self, part: NDArray[Any]) -> NDArray[Any]:
        """Each world's copy of a piece of the blank world, or of an array that only hooks know."""
        address = part.ctypes.data
        for array, rows in self.copies:
            if 0 <= (offset := address - array.ctypes.data) < array.nbytes:
                shape, strides = (self.count, *part.shape), (rows.strides[0], *part.strides)
                return np.ndarray(shape, part.dtype, rows, offset, strides)
        self.copies.append((part, rows := np.repeat(part[None], self.count, 0)))
        return rows


@kernel
def _begin(
    worlds: World,
    addresses: NDArray[np.int64],
    chosen: NDArray[np.bool_],
    blanks: NDArray[np.int64],
) -> None:
    """Each world is emptied just before it is stocked, so that it comes from memory only once."""
    for index in range(chosen.size):
        if chosen[index]:
            for blank, rows, size in blanks:
                copy_bytes(rows + index * size, blank, size)
            populate(row_of(table_at(worlds, addresses[index]), index), 1)
