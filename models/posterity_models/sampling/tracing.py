"""From a PyTensor graph and its data to instructions on a tape.

What does not depend on the free values, such as every shape, is worked out here and now.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort
from pytensor.scalar import Cast, Composite, ScalarOp
from pytensor.tensor.basic import Alloc, Join, MakeVector, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    unflatten_index_variables,
)

from posterity_models.arrays import Ints
from posterity_models.sampling.machine import Code
from posterity_models.sampling.operation import Density
from posterity_models.sampling.tape import Tape

_MOVES = Alloc, Split, DimShuffle, ViewOp, Reshape, SpecifyShape, Subtensor, AdvancedSubtensor


class Varying(NamedTuple):
    """An array that depends on the free values."""

    registers: Ints


def trace(tape: Tape, outputs: Sequence[Any], given: dict[Any, Any]) -> list[Any]:
    """The outputs, from the inputs that are `given`. Each is an array, or else `Varying`."""
    found = dict(given)

    def value(variable: Any) -> Any:
        return variable.data if isinstance(variable, Constant) else found[variable]

    for node in toposort(outputs, blockers=given):
        results = _apply(tape, node, list(map(value, node.inputs)))
        found.update(zip(node.outputs, results, strict=True))
    return list(map(value, outputs))


def registers(tape: Tape, value: Any) -> Ints:
    return value.registers if isinstance(value, Varying) else tape.constant(value)


def _apply(tape: Tape, node: Any, inputs: list[Any]) -> list[Any]:
    op = node.op
    if isinstance(op, OpFromGraph):
        return trace(tape, op.fgraph.outputs, dict(zip(op.fgraph.inputs, inputs, strict=True)))
    if isinstance(op, Shape | Shape_i) or not any(isinstance(one, Varying) for one in inputs):
        return _perform(node, [x.registers if isinstance(x, Varying) else x for x in inputs])
    if isinstance(op, Density):
        free = [registers(tape, one) for one in inputs[: op.free]]
        return list(map(Varying, op.record(tape, free, inputs[op.free :])))
    if isinstance(op, _MOVES):
        moved = _perform(node, [registers(tape, inputs[0]), *inputs[1:]])
        return [Varying(np.asarray(out).astype(np.int64, casting="no")) for out in moved]
    if isinstance(op, IncSubtensor | AdvancedIncSubtensor):
        return [Varying(_updated(tape, op, *inputs))]
    return [Varying(np.asarray(_computed(tape, op, [registers(tape, one) for one in inputs])))]


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    outputs = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):
        node.op.perform(node, [x if x is None else np.asarray(x) for x in inputs], outputs)
    return [output for (output,) in outputs]


def _updated(tape: Tape, op: Any, target: Any, values: Any, *indices: Any) -> Ints:
    out, values = registers(tape, target).copy(), registers(tape, values)
    at = tuple(unflatten_index_variables(indices, op.idx_list))
    positions = np.asarray(np.arange(out.size).reshape(out.shape)[at])
    if not op.set_instead_of_inc:
        if len(np.unique(positions)) < positions.size:
            return tape.added(out, positions, values)
        if isinstance(target, Varying) or np.any(target):
            values = tape.apply(Code.Add, out[at], values)
    out[at] = values
    return out


def _computed(tape: Tape, op: Any, inputs: list[Ints]) -> Ints:
    if isinstance(op, Elemwise):
        return _computed(tape, op.scalar_op, inputs)
    if isinstance(op, Composite):
        given = dict(zip(op.fgraph.inputs, map(Varying, inputs), strict=True))
        return registers(tape, *trace(tape, op.fgraph.outputs, given))
    if isinstance(op, Cast) and op.o_type.dtype == "float64":
        return inputs[0]  # A truth value is held as 0 or 1 already.
    if isinstance(op, ScalarOp):
        return _entrywise(tape, type(op).__name__, inputs)
    if isinstance(op, MakeVector):
        return np.stack(inputs)
    if isinstance(op, Join):
        return np.concatenate(inputs, op.axis)
    first = inputs[0]
    if isinstance(op, CAReduce):
        axes = tuple(range(first.ndim)) if op.axis is None else op.axis
        rows = np.moveaxis(first, axes, range(-len(axes), 0))
        kept = rows.shape[: rows.ndim - len(axes)]
        rows = rows.reshape(*kept, np.prod(rows.shape[len(kept) :], dtype=int))
        if isinstance(op, Sum):
            return tape.sums(rows)
        return _entrywise(tape, type(op.scalar_op).__name__, list(np.moveaxis(rows, -1, 0)))
    if isinstance(op, CumOp) and op.mode == "add":
        return np.moveaxis(tape.running_sums(np.moveaxis(first, op.axis, -1)), -1, op.axis)
    if isinstance(op.core_op if isinstance(op, Blockwise) else op, Dot):
        return tape.sums(tape.apply(Code.Mul, first[..., None, :], inputs[1].mT[..., None, :, :]))
    raise NotImplementedError(f"The sampler has no instruction for PyTensor's {op}.")


def _entrywise(tape: Tape, name: str, inputs: list[Ints]) -> Ints:
    def do(name: str, *operands: Any) -> Ints:
        known = [tape.constant(x) if isinstance(x, float) else x for x in operands]
        return _entrywise(tape, name, known)

    if name in ("Add", "Mul", "Maximum", "Minimum"):
        return reduce(partial(tape.apply, Code[name]), inputs)
    if name in Code.__members__:
        return tape.apply(Code[name], *inputs)
    composed: dict[str, Callable[..., Ints]] = {
        "Identity": lambda a: a,
        "Second": lambda a, b: np.broadcast_arrays(a, b)[1],
        "Neg": lambda a: do("Mul", a, -1.0),
        "Sqr": lambda a: do("Mul", a, a),
        "Reciprocal": lambda a: do("TrueDiv", 1.0, a),
        "Clip": lambda a, low, high: do("Minimum", do("Maximum", a, low), high),
        "GT": lambda a, b: do("LT", b, a),
        "GE": lambda a, b: do("LE", b, a),
        "NEQ": lambda a, b: do("Invert", do("EQ", a, b)),
        "IsNan": lambda a: do("NEQ", a, a),
        "IsInf": lambda a: do("EQ", do("Abs", a), np.inf),
        "Invert": lambda a: do("Sub", 1.0, a),
        "AND": partial(do, "Mul"),
        "OR": partial(do, "Maximum"),
    }
    if name not in composed:
        raise NotImplementedError(f"The sampler has no instruction for PyTensor's {name}.")
    return composed[name](*inputs)
