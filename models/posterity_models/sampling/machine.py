"""A small machine that evaluates any model, so that no model needs machine code of its own.

Compiling a model's graph with numba takes ten seconds or more, which is longer than most fits. The
priors are a few hundred operations on short arrays, and run about as fast from a list of
instructions. Each instruction is a loop over registers, which are floats. A call has its own, so
chains can share a program.

A program is a list of 64-bit words: a `Header`, and then each `Instruction`.
"""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numba
import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import inlined, kernel
from posterity_models.sampling.pointers import DENSITY, EXPAND, NOT_FINITE, call, doubles, words


class Code(IntEnum):
    """From `Add` on they work entrywise, under the names of PyTensor's scalar operations."""

    Gather = auto()  # out[i] = the register that extra[i] names
    Scatter = auto()  # out[extra[i]] += a[i]
    Sum = auto()  # Of each `extra` consecutive entries of a.
    CumSum = auto()  # Likewise.
    Kernel = auto()  # Call the function at extra[0] with the registers' address and `extra`.
    Add = auto()
    Sub = auto()
    Mul = auto()
    TrueDiv = auto()
    Sqrt = auto()
    Switch = auto()
    Exp = auto()
    Expm1 = auto()
    Log = auto()
    Log1p = auto()
    Log1mexp = auto()
    Sigmoid = auto()
    Softplus = auto()
    Pow = auto()
    Abs = auto()
    Sign = auto()
    Maximum = auto()
    Minimum = auto()
    LT = auto()
    LE = auto()
    EQ = auto()


class Header(NamedTuple):
    instructions: int
    constants: int
    """How many. They take the registers below 0, and the free values the first from 0 on."""
    address: int
    """Of the constants."""
    registers: int
    result: int
    """Its first register."""


class Instruction(NamedTuple):
    """Each operand is a first register and a stride. The output's stride is 1."""

    code: int
    size: int
    out: int
    extra: int
    a: int = 0
    da: int = 0
    b: int = 0
    db: int = 0
    c: int = 0
    dc: int = 0


_HEADER, _WIDTH = len(Header._fields), len(Instruction._fields)


@inlined
def _function(code: int, a: float, b: float, c: float) -> Any:
    if code == Code.Switch:
        return b if a else c
    if code == Code.Exp:
        return np.exp(a)
    if code == Code.Expm1:
        return np.expm1(a)
    if code == Code.Log:
        return np.log(a)
    if code == Code.Log1p:
        return np.log1p(a)
    if code == Code.Log1mexp:
        return np.log1p(-np.exp(a)) if a < -np.log(2) else np.log(-np.expm1(a))
    if code == Code.Sigmoid:
        return 1 / (1 + np.exp(-a))
    if code == Code.Softplus:
        return max(a, 0.0) + np.log1p(np.exp(-abs(a)))
    if code == Code.Pow:
        return a**b
    if code == Code.Abs:
        return abs(a)
    if code == Code.Sign:
        return np.sign(a)
    if code == Code.Maximum:
        return np.maximum(a, b)
    if code == Code.Minimum:
        return np.minimum(a, b)
    return 1.0 * (a < b if code == Code.LT else a <= b if code == Code.LE else a == b)


@inlined
def _execute(instruction: Any, base: int) -> None:
    code, count, extra = instruction[0], instruction[1], instruction[3]
    out, a = doubles(base + 8 * instruction[2]), doubles(base + 8 * instruction[4])
    b, c = doubles(base + 8 * instruction[6]), doubles(base + 8 * instruction[8])
    da, db, dc = instruction[5], instruction[7], instruction[9]
    if code == Code.Mul:
        for i in range(count):
            out[i] = a[i * da] * b[i * db]
    elif code == Code.Add:
        for i in range(count):
            out[i] = a[i * da] + b[i * db]
    elif code == Code.Sub:
        for i in range(count):
            out[i] = a[i * da] - b[i * db]
    elif code == Code.TrueDiv:
        for i in range(count):
            out[i] = a[i * da] / b[i * db]
    elif code == Code.Sqrt:
        for i in range(count):
            out[i] = np.sqrt(a[i * da])
    elif code == Code.Gather:
        for i in range(count):
            out[i] = doubles(base)[words(extra)[i]]
    elif code == Code.Scatter:
        for i in range(count):
            out[words(extra)[i]] += a[i * da]
    elif code == Code.Sum:
        for i in range(count):
            total = 0.0
            for j in range(i * extra, (i + 1) * extra):
                total += a[j * da]
            out[i] = total
    elif code == Code.CumSum:
        for i in range(count):
            out[i] = a[i * da] + (out[i - 1] if i % extra else 0.0)
    elif code == Code.Kernel:
        call(words(extra)[0], (base, extra))
    else:
        for i in range(count):
            out[i] = _function(code, a[i * da], b[i * db], c[i * dc])


@kernel
def _run(program: int, x: Any, size: int) -> Floats:
    header = words(program)
    known, constants = header[1], doubles(header[2])
    memory = np.empty(known + header[3])
    base = np.int64(memory.ctypes.data) + 8 * known
    for i in range(known):
        doubles(base)[i - known] = constants[i]
    for i in range(size):
        doubles(base)[i] = x[i]
    for n in range(header[0]):
        _execute(words(program + 8 * (_HEADER + n * _WIDTH)), base)
    return memory[known + header[4] :]


@numba.cfunc(DENSITY, cache=True)  # type: ignore[untyped-decorator]
def density(size: int, x: Any, gradient: Any, value: Any, programs: int) -> int:
    """The first of the model's two programs gives the log density, and then its gradient."""
    result = _run(words(programs)[0], x, size)
    value[0] = total = result[0]
    for i in range(size):
        gradient[i] = result[1 + i]
        total += gradient[i]
    return 0 if np.isfinite(total) else NOT_FINITE


@numba.cfunc(EXPAND, cache=True)  # type: ignore[untyped-decorator]
def expand(size: int, count: int, x: Any, variables: Any, programs: int) -> int:
    result = _run(words(programs)[1], x, size)
    for i in range(count):
        variables[i] = result[i]
    return 0
