"""nutpie's normalizing-flow adaptation on a numba-compiled model.

The flow needs a log density that JAX can differentiate. It gets the compiled value and gradient
through a callback, so no likelihood is written twice.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from nutpie.compiled_pyfunc import from_pyfunc

from posterity_models.arrays import Floats

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

# A divergence means the same here as in the other samplers.
SETTINGS: dict[str, Any] = {"tune": 700, "max_energy_error": 1000.0}
# Most of the time goes to compiling the flow. So it is small, and every training has one shape:
# the first comes after 256 draws, when the window is already full.
_FLOW = {
    "num_layers": 2,
    "nn_width": 16,
    "num_diag_windows": 10,
    "initial_skip": 60,
    "window_size": 192,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "max_epochs": 60,
    "max_patience": 8,
}


def adapt(compiled: Any) -> Any:
    """The same compiled PyMC model and data, in the form that `adaptation="flow"` takes."""
    names, slices, shapes = compiled.shape_info
    data = compiled.user_data.ctypes.data

    def logp(x: Floats) -> tuple[float, Floats]:
        x, gradient, value = np.array(x), np.zeros(len(x)), np.zeros(1)
        pointers = map(_pointer, (x, gradient, value))
        failed = compiled.compiled_logp_func.ctypes(len(x), *pointers, data)
        return -np.inf if failed else value[0], gradient

    def expand(x: Floats) -> dict[str, Floats]:
        x, flat = np.array(x), np.full(compiled.n_expanded, np.nan)
        compiled.compiled_expand_func.ctypes(len(x), len(flat), _pointer(x), _pointer(flat), data)
        return {n: flat[at].reshape(s) for n, at, s in zip(names, slices, shapes, strict=True)}

    return from_pyfunc(
        compiled.n_dim,
        lambda: logp,
        lambda *_: expand,
        [np.dtype(float)] * len(names),
        shapes,
        names,
        make_initial_point_fn=compiled.initial_point_func,
        raw_logp_fn=_differentiable(logp),
        reparameterized_names=compiled.reparameterized_names,
    ).with_transform_adapt(**_FLOW | ({} if compiled.n_dim > 1 else {"num_layers": 0}))


def _pointer(array: Floats) -> Any:
    return array.ctypes.data_as(ctypes.POINTER(ctypes.c_double))


def _differentiable(logp: Callable[[Floats], tuple[float, Floats]]) -> Callable[[Any], tuple[Any]]:
    def both(x: Any) -> Any:
        shapes = (jax.ShapeDtypeStruct((), x.dtype), jax.ShapeDtypeStruct(x.shape, x.dtype))  # type: ignore[no-untyped-call]
        return jax.pure_callback(logp, shapes, x, vmap_method="sequential")

    value = jax.custom_vjp(lambda x: both(x)[0])
    value.defvjp(both, lambda gradient, cotangent: (cotangent * gradient,))
    return lambda x: (value(x),)
