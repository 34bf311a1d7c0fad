"""How kernels are compiled: serial, without the GIL, and cached where a cache can be written.

Numba's cache does not notice a change to a callee in another file. After editing a kernel that other
files call (those in randomness.py), delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any

import numba


def _compiler(fastmath: set[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_lazily(function: Callable[..., Any]) -> Callable[..., Any]:
        options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no writable cache folder
            return numba.njit(**options)(function)

    return compile_lazily


# Sums keep their order, so that identical products tie exactly. Inputs must be finite.
kernel = _compiler({"contract", "nsz", "nnan", "ninf"})
# For dot products, which only vectorise when they may be reordered.
summing_kernel = _compiler({"contract", "nsz", "nnan", "ninf", "reassoc"})
