"""How kernels are compiled: serial, without the GIL, and cached where a cache can be written.

Numba's cache does not notice a change to a callee in another file. After editing a kernel that other
files call (here, in draws.py and in values.py), delete the `__pycache__` folders.

Loops compile much faster than NumPy's `sum` and `max`. Assigning an array to a slice takes over a second.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

AHEAD = 16  # how many rows ahead a kernel asks for scattered memory


def _compiler(fastmath: set[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_lazily(function: Callable[..., Any]) -> Callable[..., Any]:
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
        options["no_cfunc_wrapper"] = True  # no kernel is passed as a pointer
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no writable cache folder
            return numba.njit(**options)(function)

    return compile_lazily


# Sums keep their order, so that identical products tie exactly. Inputs must be finite.
kernel = _compiler({"contract", "nsz", "nnan", "ninf"})
# For dot products, which only vectorise when they may be reordered.
summing_kernel = _compiler({"contract", "nsz", "nnan", "ninf", "reassoc"})


def _prefetch(_: Any, array: Any, position: Any) -> tuple:
    """In a kernel: start to load `array.flat[position]` into the cache. Any position is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to be read, and kept close, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *flags]
        )
        return context.get_dummy_value()

    return numba.void(array, numba.intp), emit


prefetch: Any = intrinsic(_prefetch)


@kernel
def aligned(size: int, dtype: type) -> np.ndarray:
    """Room for numbers that starts on a cache line, so that no vector straddles two."""
    room: np.ndarray = np.empty(size + 16, dtype)
    skip = -np.int64(room.ctypes.data) % 64 // room.itemsize
    return room[skip : skip + size]
