"""A PyMC model as the two C functions that nutpie samples, kept in PyTensor's cache on disk.

nutpie builds the graphs. Its own C functions around them cannot be cached, and cost every process
several seconds a model, so these take their place.
"""

import hashlib
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor
from filelock import FileLock
from numba import types
from nutpie import compile_pymc
from pymc.initial_point import make_initial_point_fn
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

_DOUBLES = types.CPointer(types.double)
DENSITY = types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.int64)
EXPAND = types.int64(types.int64, types.int64, _DOUBLES, _DOUBLES, types.int64)

# nutpie takes a positive status for a divergence, and a negative one for an error.
_DENSITY = """def function(size, x, gradient, value, address):
    words = carray(pointer(address), {words}, np.int64)
    try:
        out = graph(carray(x, size), {data})
        value[0] = total = out[0].item()
        for i in range(size):
            gradient[i] = out[1][i]
            total += gradient[i]
    except Exception:
        return 1
    return 0 if np.isfinite(total) else 4"""
_EXPAND = """def function(size, count, x, variables, address):
    words = carray(pointer(address), {words}, np.int64)
    try:
        out = graph(carray(x, size), {data})
        for i in range(count):
            variables[i] = out[0][i]
    except Exception:
        return -2
    return 0"""
_KNOWN = {
    "__name__": __name__,
    "np": np,
    "carray": numba.carray,
    "pointer": compile_pymc.address_as_void_pointer,
}


def compile_model(model: Any, kept: list[str] | None = None) -> Any:
    """`kept` names the variables that a trace holds; by default all."""
    # Processes that compile at once would collide in PyTensor's cache.
    with FileLock(Path(pytensor.config.compiledir) / "posterity.lock"):
        start = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
        size, count, density, expand, start, layout, transformed = compile_pymc._make_functions(
            model,
            mode="NUMBA",
            compute_grad=True,
            join_expanded=True,
            pymc_initial_point_fn=compile_pymc._wrap_with_lock(start),
            var_names=kept,
        )
        keys = {shared: shared.name for f in (density, expand) for shared in f.get_shared()}
        data = {key: np.array(shared.get_value(), order="C") for shared, key in keys.items()}
        record = compile_pymc.make_user_data(keys, data)
        dims, coords = compile_pymc._prepare_dims_and_coords(model, layout, transformed)
        return compile_pymc.CompiledPyMCModel(
            compiled_logp_func=_exported(density, _DENSITY, DENSITY, record.dtype),
            compiled_expand_func=_exported(expand, _EXPAND, EXPAND, record.dtype),
            initial_point_func=start,
            shared_data=data,
            shared_var_keys=keys,
            user_data=record,
            n_expanded=count,
            shape_info=layout,
            logp_func=density,
            expand_func=expand,
            dims=dims,
            reparameterized_names=transformed,
            _n_dim=size,
            _shapes={name: tuple(shape) for name, _, shape in zip(*layout, strict=True)},
            _coords=coords,
        )


def _exported(function: Any, template: str, signature: Any, record: np.dtype[Any]) -> Any:
    """`record` is where nutpie's `with_data` leaves each array's address and shape."""
    words = record.itemsize // 8
    at = np.arange(words).view(record)[0]["shared"] if words else None
    data = (_array(shared, at) for shared in function.get_shared())
    source = template.format(words=words, data=", ".join(data))
    graph, key = numba_funcify_and_cache_key(function.maker.fgraph)
    known = _KNOWN | {"graph": numba.njit(graph.py_func, inline="always")}
    key = key and hashlib.sha256((key + source).encode()).hexdigest()
    wrapper = compile_numba_function_src(source, "function", known, cache_key=key)
    return numba.cfunc(signature, cache=bool(key))(wrapper)


def _array(shared: Any, at: Any) -> str:
    shape = "".join(f"words[{word}]," for word in at["shape"][shared.name])
    return f"carray(pointer(words[{at['data'][shared.name]}]), ({shape}), np.{shared.dtype})"
