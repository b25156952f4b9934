"""The decorators through which all of our numba code is compiled, and its cache on disk.

Neither allows fast-math, so a seed gives the same numbers whatever the processor's vector width.
"""

import ctypes
import gc
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import platformdirs
from llvmlite import binding
from numba.core import caching, cgutils, codegen, compiler, serialize
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

from handaxe.envs.core.identity import CodeWalk
from handaxe.envs.core.progress import waiting

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime, compiled code cannot allocate arrays, and in return it does not count
# references, which would cost more than a whole step of a small world.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


BUILDING_BLOCKS: set[object] = set()  # ours, which are not translated as a user's functions are

if numba.config.DISABLE_JIT:
    raise ImportError(
        "handaxe cannot run under NUMBA_DISABLE_JIT, since its worlds exist only as compiled code. "
        "Unset it, and pass compiled=False to run your own code as Python"
    )


def inline(function: Function, allocates: bool = False) -> Function:
    """Mark a building block, which is compiled into each kernel that calls it."""
    BUILDING_BLOCKS.add(function)
    options = _OPTIONS | {"_nrt": allocates}
    mark = register_jitable(forceinline=True, pipeline_class=_BlockCompiler, **options)
    return cast(Function, mark(function))


def is_building_block(value: object) -> bool:
    return isinstance(value, FunctionType) and value in BUILDING_BLOCKS


def kernel(function: Function, allocates: bool = False) -> Function:
    """Compile an entry point that Python calls, and keep the machine code on disk.

    One that calls a user's code, or is handed a NumPy generator, must be allowed to allocate.
    """
    options = _OPTIONS | {"_nrt": allocates}
    compiled = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def cache_folder() -> Path:
    """Where machine code is kept. It is safe to delete."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "handaxe")
    return platformdirs.user_cache_path("handaxe")


def address_of(compiled: Any, *examples: Any) -> int:
    """Where the machine code of a kernel is, for `call_at` with arguments like these."""
    kinds = tuple(map(numba.typeof, examples))
    compiled.compile(kinds)
    result = compiled.overloads[kinds]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def specialised(compiled: Any, *examples: Any) -> Any:
    """A kernel for arguments like these, whose types it then does not look at, to save time."""
    return compiled.compile(tuple(map(numba.typeof, examples)))


@intrinsic
def call_at(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel that returns nothing, and was compiled for the types of `arguments`.

    It is not compiled again as part of its caller. What it raises passes through.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, list(arguments)
        shape = convention.get_function_type(numba.none, kinds)
        function = builder.inttoptr(values[0], shape.as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, function, numba.none, kinds, given)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return numba.none(address, arguments), emit


@intrinsic
def call_python(typing: Any, address: Any, raised: Any) -> Any:
    """Call the Python object at `address`, and keep what it raises in three words of `raised`.

    A kernel holds the interpreter's lock, so it may. A ctypes callback would swallow Ctrl-C.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            data = context.make_array(raised)(context, builder, values[1]).data
            places = builder.bitcast(data, python.pyobj.as_pointer())
            python.err_fetch(*(builder.gep(places, [cgutils.intp_t(n)]) for n in range(3)))
        python.decref(result)

    return numba.none(numba.intp, raised), emit


def raise_kept(raised: Any) -> None:
    """Raise what `call_python` kept."""
    words = raised.tolist()
    raised[:] = 0
    ctypes.pythonapi.PyErr_Restore(*map(ctypes.c_void_p, words))


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        """Compiling makes so many objects that collecting them takes a fifth of its time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            with waiting("Compiling, which is needed only once"):
                return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _BlockCompiler(compiler.Compiler):  # type: ignore[misc]
    """Compiles a function that only compiled code calls, as far as LLVM's own form.

    numba would optimise it with all that it calls, and make machine code that nothing uses, at
    every level of nesting. That was most of the time that a first start took.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = block_library()


def block_library() -> Any:
    return _Block(cpu_target.target_context.codegen(), "block")


class _Block(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, which is copied into every caller."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Give the engine only the variables in which numba then stores each function's globals."""
        self._finalize_dynamic_globals()
        kept = [str(v) for v in self._final_module.global_variables if "NumbaEnv" in v.name]
        self._codegen._add_module(binding.parse_assembly("\n".join(kept)))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One checksummed file for each signature, named after all the code that went into it.

    numba's own cache notices a change to the function's own file only, overlooks
    NUMBA_BOUNDSCHECK, and stops the program if it is damaged or cannot be written.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = self._path(signature, context).read_bytes()
        except OSError:
            return None
        if content[:32] != hashlib.sha256(content[32:]).digest():
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        with suppress(OSError):  # the next start compiles again
            path = self._path(signature, result.target_context)
            content = serialize.dumps(result._reduce())
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(content).digest() + content)

    @cached_property
    def _digest(self) -> str:
        """Taken at the first call, when all that the function refers to has been defined."""
        reach = CodeWalk(self._function)
        # Operators and overloads are registered with numba, where no reference leads to them.
        files = {function.__code__.co_filename for function in reach.functions}
        names = "kernels", "lanes", "pinning", "calling"
        files |= {str(Path(__file__).with_name(f"{name}.py")) for name in names}
        facts = reach.digest, sorted(map(file_digest, files)), numba.config.BOUNDSCHECK
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()
        # Machine code is found by this name, which two kernels from one factory would share.
        self._function.__qualname__ += f"_{digest[:12]}"
        return digest

    def _path(self, signature: Any, context: Any) -> Path:
        processor = context.codegen().magic_tuple()
        facts = self._digest, list(map(_layout, signature)), processor, numba.__version__
        name = f"{self._function.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}"
        return cache_folder() / f"{name}.nbc"


def _layout(kind: Any) -> object:
    """A numba type, with the field names that its own name leaves out."""
    if isinstance(kind, numba.types.BaseTuple):
        named = getattr(kind, "instance_class", tuple)
        return named.__module__, named.__name__, getattr(kind, "fields", ()), [*map(_layout, kind)]
    return str(kind)


@cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if Path(path).is_file() else ""
