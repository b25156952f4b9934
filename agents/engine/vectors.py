"""Two operations on lanes that only the learners need."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from handaxe.envs.compiler.lanes import WIDTH


@intrinsic  # type: ignore[untyped-decorator]
def sqrt(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{WIDTH}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return lanes(lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def folded(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by adding halves: four additions, where `total` takes fifteen."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, size = values[0], WIDTH
        while size := size // 2:
            places = ir.VectorType(cgutils.int32_t, size)
            halves = (places(list(range(first, first + size))) for first in (0, size))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, half) for half in halves))
        return builder.extract_element(rest, cgutils.int32_t(0))

    return lanes.dtype(lanes), emit
