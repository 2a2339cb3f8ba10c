"""A PyMC model as nutpie samples it: two programs for the `machine`.

PyTensor differentiates and simplifies the model once, which takes about a second. New data only
need the programs written again.
"""

from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from nutpie.compile_pymc import CompiledPyMCModel
from pymc.initial_point import make_initial_point_fn
from pytensor.compile import SharedVariable
from pytensor.graph import graph_inputs, rewrite_graph

from posterity_models.arrays import Floats
from posterity_models.sampling import machine
from posterity_models.sampling.tape import Tape
from posterity_models.sampling.tracing import Varying, registers, trace


@dataclass(frozen=True)
class _Graphs:
    free: dict[Any, tuple[int, ...]]
    """The model's value variables, and their shapes."""
    density: list[Any]
    """The log density, and its gradient by each of them."""
    kept: dict[str, Any]
    data: dict[str, Any]

    def written(self, outputs: list[Any], data: dict[str, Any]) -> tuple[Tape, int, list[Any]]:
        """A tape, its program's address, and the shapes of the outputs."""
        tape = Tape()
        given = {variable: Varying(tape.fresh(shape)) for variable, shape in self.free.items()}
        given |= {variable: data[name] for name, variable in self.data.items()}
        results = [registers(tape, result) for result in trace(tape, outputs, given)]
        return tape, tape.finish(results), [result.shape for result in results]


@dataclass(frozen=True, kw_only=True)
class Compiled(CompiledPyMCModel):  # type: ignore[misc]
    graphs: _Graphs
    tapes: tuple[Tape, ...] = ()

    def with_data(self, **updates: Any) -> Self:
        """A copy for other data, which may have other lengths."""
        graphs, data = self.graphs, dict(self.shared_data)
        data |= {name: np.array(value, data[name].dtype) for name, value in updates.items()}
        first, density, _ = graphs.written(graphs.density, data)
        second, expand, shapes = graphs.written(list(graphs.kept.values()), data)
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes)]).tolist()
        changes = {
            "shared_data": data,
            "user_data": np.array([density, expand]),
            "n_expanded": ends[-1],
            "shape_info": (list(graphs.kept), list(map(slice, ends, ends[1:])), shapes),
            "_shapes": dict(zip(graphs.kept, shapes, strict=True)),
        }
        return replace(self, tapes=(first, second), **changes)


def compile_model(model: Any, kept: list[str] | None = None) -> Compiled:
    """`kept` names the variables that a trace holds; by default all."""
    start = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
    point, free = start(0), model.value_vars
    checks = "check_parameter_to_ninf_switch" if model.check_bounds else "remove_check_parameter"
    log_density = _rewritten(model.logp(), f"local_{checks}")
    density = _rewritten([log_density, *pt.grad(log_density, free)], "specialize")
    names = kept or [variable.name for variable in model.free_RVs + model.deterministics]
    variables = model.replace_rvs_by_values([model[name] for name in names])
    variables = _rewritten(variables, "specialize")
    inputs = [*model.data_vars, *graph_inputs(density + variables)]
    data = {one.name: one for one in inputs if isinstance(one, SharedVariable)}
    shapes = {variable: point[variable.name].shape for variable in free}
    size = sum(value.size for value in point.values())
    # `with_data` fills in the first four, and the rest serve nutpie's own compiler.
    fields = "user_data n_expanded shape_info _shapes shared_var_keys logp_func expand_func"
    unset: dict[str, Any] = dict.fromkeys(fields.split())
    return Compiled(
        graphs=_Graphs(shapes, density, dict(zip(names, variables, strict=True)), data),
        compiled_logp_func=machine.density,
        compiled_expand_func=machine.expand,
        initial_point_func=partial(_initial, start, [one.name for one in free], Lock()),
        shared_data={name: variable.get_value() for name, variable in data.items()},
        dims={},
        _n_dim=size,
        _coords={"unconstrained_parameter": pd.RangeIndex(size)},
        **unset,
    ).with_data()


def _rewritten(graph: Any, further: str) -> Any:
    # Rewrites for C would run a compiler to look for BLAS.
    include = "canonicalize", "stabilize", further
    return rewrite_graph(graph, include, clone=True, exclude=["cxx_only"])


def _initial(start: Any, names: list[str], lock: Lock, seed: int) -> Floats:
    with lock:  # Chains start in threads, and the function's generators are shared.
        point = start(seed)
        return np.concatenate([point[name].ravel() for name in names], dtype=float)
