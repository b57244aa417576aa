"""The Numba settings that every kernel shares."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]

# Reassociation lets sums vectorise. The other fast-math flags would break tests for inf and NaN.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function, and cache it on disk."""
    return cast(F, numba.njit(**_OPTIONS, _nrt=True)(function))


def inner_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that cannot allocate, and so pays for no reference counting."""
    return cast(F, numba.njit(**_OPTIONS, _nrt=False)(function))
