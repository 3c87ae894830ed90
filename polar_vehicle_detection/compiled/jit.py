"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

F: Any = np.float32  # a bare literal would widen a loop to float64 and halve its speed
PACKAGE = Path(__file__).parents[1]
# Kernels may call those of their own top-level folder and of this file, and these others.
CALLED_FOLDERS = {"tracking": ["geometry"]}


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in (Path(__file__), *sorted(folder.rglob("*.py"))))
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file, so after an update it would run stale callees."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        source = Path(self._py_func.__code__.co_filename)
        own = next((folder for folder in source.parents if folder.parent == PACKAGE), source.parent)
        folders = (own, *(PACKAGE / name for name in CALLED_FOLDERS.get(own.name, ())))
        return (*super()._index_key(sig, codegen), *map(_digest, folders))


def _compile(function: Callable, fastmath: bool) -> Any:
    # Without Python's check for division by zero, loops can be vectorised.
    options: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(fastmath=fastmath, **options)(function)
    # Numba keeps code beside the source, or else in the user's cache. It may have neither.
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher


# For functions that Python calls. Only an exact one may meet infinities and NaN.
kernel = partial(_compile, fastmath=True)
exact_kernel = partial(_compile, fastmath=False)
# For functions that kernels call. They compile sooner, and from Python they run uncompiled.
part = register_jitable(fastmath=True, error_model="numpy")
exact_part = register_jitable(error_model="numpy")
inlined = register_jitable(fastmath=True, error_model="numpy", forceinline=True)


def read_only(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """Return a contiguous view. Numba compiles anew for each mix of writable and read-only."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def quantile(values: np.ndarray, share: float) -> float:
    """Return the element at this share of the sorted values."""
    rank = int(share * (values.size - 1) + 0.5)
    return np.partition(values, rank)[rank]
