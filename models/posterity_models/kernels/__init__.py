"""Compiled numerics on plain arrays: likelihoods with gradients, state draws and simulation."""

from collections.abc import Callable
from typing import cast

import numba

# Sums may be reordered, but NaN and infinity keep their meaning.
_FAST = {"contract", "reassoc", "nsz"}
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": _FAST, "no_cfunc_wrapper": True}


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile with numba, once per machine."""
    return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))


def lean[F: Callable[..., object]](function: F) -> F:
    """A kernel that allocates nothing, so that calling it counts no references."""
    return cast(F, numba.njit(nogil=True, _nrt=False, **_OPTIONS)(function))


def inlined[F: Callable[..., object]](function: F) -> F:
    """A kernel's inner loop: it allocates nothing, so it need not count references either."""
    return cast(F, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))
