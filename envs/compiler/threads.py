"""Compiled loops that several threads share.

A task is a building block that works on a range of numbers, such as slots. The thread that steps
the world, the leader, cuts the range into shares and opens them on a `Board`. Every thread takes
open shares until none is left, so the leader never waits for a helper that has not begun one.

The leader holds the interpreter's lock, and helpers do not. A task that needs Python takes the lock
for itself, which it gets when the leader naps.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.callconv import excinfo_ptr_t
from numba.extending import intrinsic
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import call_at, inline, kernel
from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.compiler.pinning import Pinned

MOST_THREADS = 256
Task = tuple[int, int]  # the addresses of its code and of its arguments
Team = NDArray[np.int64]  # the addresses of `share_out` and of a board, or zeros for one thread

_SHARES_A_THREAD = 8  # so that a slow thread leaves some of its shares to the others
_LINE = 8  # words in a cache line. Each share has one, since threads write them at once.
_ROUND, _CODE, _ARGUMENTS, _SHARES, THREADS, FAILED_THREAD = range(6)  # places in `Board.job`
_STATUS, _ERROR, _STATE, _FIRST, _LAST, _THREAD = range(6)  # the columns of `Board.shares`
_DONE, _OPEN, _TAKEN = range(3)
_SPINS = 3000  # some tens of microseconds, after which a thread that waits begins to nap
_NAP_MICROSECONDS = 25
_IDLE_NAPS = 400  # after which a helper ends


class Board(Pinned):
    job: NDArray[np.int64]
    shares: NDArray[np.int64]


def new_board() -> Board:
    shape = (MOST_THREADS * _SHARES_A_THREAD, _LINE)
    return Board(job=aligned_zeros(_LINE, np.int64), shares=aligned_zeros(shape, np.int64))


def no_team() -> Team:
    return np.zeros(2, np.int64)


@intrinsic
def as_task(typing: Any, block: Any, arguments: Any) -> Any:
    """`block(first, last, thread, *arguments)`. It is good until the caller of this returns."""
    called = typing.resolve_function_type(block, (*[types.intp] * 3, *arguments), {})
    kinds, result = [types.intp] * 4, types.UniTuple(types.intp, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept, convention = cgutils.alloca_once_value(builder, values[1]), context.call_conv
        shape = convention.get_function_type(types.none, kinds)
        code = ir.Function(builder.module, shape, builder.module.get_unique_name("task"))
        code.linkage = "internal"
        code.attributes.add("noinline")
        inner = ir.IRBuilder(code.append_basic_block())
        address, *numbers = convention.decode_arguments(inner, kinds, code)
        given = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(address, kept.type)))
        context.get_function(block, called)(inner, [*numbers, *given])
        convention.return_native_none(inner)
        addresses = [builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (code, kept)]
        return context.make_tuple(builder, result, addresses)

    return result(block, arguments), emit


@inline
def run_alone(task: Task, first: int, last: int) -> None:
    call_at(task[0], (task[1], np.int64(first), np.int64(last), np.int64(0)))


@inline
def in_shares(team: Team, task: Task, first: int, last: int, grain: int) -> None:
    """Run a task over a range, which may be cut wherever `grain` numbers end.

    If several shares raise errors, that of the first passes through, as it would on one thread.
    """
    if team[0] and last - first > grain:
        board = _board_at(team[1])
        call_at(team[0], (board, task, np.int64(first), np.int64(last), np.int64(grain)))
    else:
        run_alone(task, first, last)


@kernel
def share_out(board: Board, task: Task, first: int, last: int, grain: int) -> None:
    job, shares = board.job, board.shares
    grains = -((first - last) // grain)
    count = min(grains, job[THREADS] * _SHARES_A_THREAD)
    job[_CODE], job[_ARGUMENTS], job[_SHARES] = task[0], task[1], count
    for number in range(count):
        shares[number, _FIRST] = first + grains * number // count * grain
        shares[number, _LAST] = min(first + grains * (number + 1) // count * grain, last)
        _publish(shares[number], _STATE, _OPEN)
    _publish(job, _ROUND, job[_ROUND] + 1)
    _take_shares(board, 0, len(shares))
    waits = 0
    for share in shares[:count]:
        while _latest(share, _STATE) != _DONE:
            waits += 1
            if waits < _SPINS:
                _pause()
            else:
                interpreter = _release_interpreter()
                _nap()
                _take_interpreter(interpreter)
    for share in shares[:count]:
        job[FAILED_THREAD] = share[_THREAD]
        _raise_if_failed(share)
    job[FAILED_THREAD] = 0


@kernel
def help_out(board: Board, thread: int) -> None:
    """The life of a helper, which ends once it has had nothing to do for some milliseconds."""
    interpreter = _release_interpreter()
    seen, waits, failed = 0, 0, len(board.shares)
    while waits < _SPINS + _IDLE_NAPS and thread < _latest(board.job, THREADS):
        waits += 1
        if _latest(board.job, _ROUND) != seen:
            seen, waits = _latest(board.job, _ROUND), 0
            failed = _take_shares(board, thread, failed)
        elif waits < _SPINS:
            _pause()
        else:
            _nap()
    _take_interpreter(interpreter)


@inline
def _take_shares(board: Board, thread: int, failed: int) -> int:
    """Each thread starts with the same shares at every step, whose slots may be in its cache.

    `failed`, which is returned, is the first share in which this thread has met an error. It does
    no work beyond that, since it keeps the line of its latest error alone.
    """
    job, count = board.job, _latest(board.job, _SHARES)
    home = thread * count // _latest(job, THREADS)
    for turn in range(count):
        number = (home + turn) % count
        share = board.shares[number]
        if _latest(share, _STATE) == _OPEN and _exchange(share, _STATE, _OPEN, _TAKEN):
            share[_THREAD] = thread
            if number < failed:
                _attempt(job[_CODE], (job[_ARGUMENTS], share[_FIRST], share[_LAST], thread), share)
                failed = number if share[_ERROR] else failed
            _publish(share, _STATE, _DONE)
    return failed


@intrinsic
def _board_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        board = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        board.table = builder.inttoptr(values[0], cgutils.voidptr_t)
        return board._getvalue()

    return typeof(new_board())(address), emit


def _word(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of a word, where the first two arguments are an array and a place in it."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


@intrinsic
def _latest(typing: Any, words: Any, place: Any) -> Any:
    """Read a word, and so see all that its writer did before publishing it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_word(context, builder, signature, values), "acquire", 8)

    return types.int64(words, types.intp), emit


@intrinsic
def _publish(typing: Any, words: Any, place: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[2], _word(context, builder, signature, values), "release", 8)

    return types.none(words, types.intp, types.int64), emit


@intrinsic
def _exchange(typing: Any, words: Any, place: Any, old: Any, new: Any) -> Any:
    """Change a word if it is still `old`. Of several threads that try, one gets True."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = _word(context, builder, signature, values)
        return builder.extract_value(builder.cmpxchg(word, *values[2:], "seq_cst"), 1)

    return types.boolean(words, types.intp, types.int64, types.int64), emit


@intrinsic
def _attempt(typing: Any, address: Any, arguments: Any, share: Any) -> Any:
    """As `call_at`, but numba's status and error are kept in the first words of `share`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, list(arguments)
        shape = convention.get_function_type(types.none, kinds)
        code = builder.inttoptr(values[0], shape.as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, code, types.none, kinds, given)
        words = context.make_array(share)(context, builder, values[2]).data
        builder.store(builder.sext(status.code, cgutils.intp_t), words)
        error = builder.ptrtoint(status.excinfoptr, cgutils.intp_t)
        error = builder.select(status.is_user_exc, error, cgutils.intp_t(0))
        builder.store(error, builder.gep(words, [cgutils.intp_t(_ERROR)]))

    return types.none(address, arguments, share), emit


@intrinsic
def _raise_if_failed(typing: Any, share: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, words = context.call_conv, context.make_array(share)(context, builder, *values)
        code = builder.trunc(builder.load(words.data), cgutils.int32_t)
        error = builder.load(builder.gep(words.data, [cgutils.intp_t(_ERROR)]))
        status = convention._get_return_status(
            builder, code, builder.inttoptr(error, excinfo_ptr_t)
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.none(share), emit


@intrinsic
def _pause(typing: Any) -> Any:
    """Tell the processor that this loop only waits, so that it favours the core's other thread."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if builder.module.triple.startswith("x86_64"):
            _call_c(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.none(), emit


def _call_c(builder: Any, name: str, result: Any, *values: Any) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


@intrinsic
def _nap(typing: Any) -> Any:
    """Wait in vain for one of Python's own locks, which is a way to sleep on every system."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lock = _call_c(builder, "PyThread_allocate_lock", cgutils.voidptr_t)
        for microseconds in (0, _NAP_MICROSECONDS):
            limits = ir.IntType(64)(microseconds), cgutils.int32_t(0)
            _call_c(builder, "PyThread_acquire_lock_timed", cgutils.int32_t, lock, *limits)
        for name in ("PyThread_release_lock", "PyThread_free_lock"):
            _call_c(builder, name, ir.VoidType(), lock)

    return types.none(), emit


@intrinsic
def _release_interpreter(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_python_api(builder).save_thread()

    return types.voidptr(), emit


@intrinsic
def _take_interpreter(typing: Any, released: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.get_python_api(builder).restore_thread(*values)

    return types.none(released), emit
