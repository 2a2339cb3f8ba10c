"""Eight floats as one value in numba.

A filter's rows are a few dozen numbers long, and on loops that short the compiler's own
vectorisation spends half its time on remainders. LLVM maps these lanes to any processor's vectors.
`+`, `-` and `*` work lane by lane, and a plain float on the left stands for eight of itself.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from posterity_models.arrays import Floats
from posterity_models.kernels import inlined, kernel

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@_instruction
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at a flat index of a C-contiguous array. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), typ=_VECTOR, align=8)

    return (_LANES(array, types.intp), build) if array.layout == "C" else None


@_instruction
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return (types.void(array, types.intp, lanes), build) if array.layout == "C" else None


@_instruction
def zero(typing: Any) -> Any:
    return _LANES(), lambda *_: _VECTOR([0.0] * WIDTH)


@_instruction
def _total(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [builder.extract_element(args[0], ir.IntType(32)(i)) for i in range(WIDTH)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = [builder.fadd(terms[i], terms[half + i]) for i in range(half)]
        return terms[0]

    return types.float64(lanes), build


def _define(symbol: Callable[..., Any], name: str) -> None:
    @_instruction
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, name)(_spread(builder, args[0]), args[1], flags=["contract"])

        return _LANES(left, right), build

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if b == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inlined
def get(array: Floats, at: int):  # type: ignore[no-untyped-def]
    """`load`, where positions count lanes."""
    return load(array, at * WIDTH)


@inlined
def put(array: Floats, at: int, lanes: Any) -> None:
    store(array, at * WIDTH, lanes)


@inlined
def dot(a: Floats, b: Floats) -> float:
    total = zero()
    for j in range(0, len(a), WIDTH):
        total = total + load(a, j) * load(b, j)
    return float(_total(total))


@kernel
def padded(count: int) -> int:
    return (count + WIDTH - 1) // WIDTH * WIDTH


@kernel
def aligned(rows: int, width: int) -> Floats:
    """An uninitialised matrix whose rows start on cache lines."""
    memory = np.empty(rows * width + WIDTH)
    skip = np.int64(-(memory.ctypes.data // 8) % WIDTH)
    return memory[skip : skip + rows * width].reshape(rows, width)


@kernel
def vector(width: int) -> Floats:
    """Zeros that start on a cache line."""
    zeros = aligned(1, width).reshape(width)
    zeros.fill(0.0)
    return zeros
