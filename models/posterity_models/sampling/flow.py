"""A normalizing flow, and a compiled model as NUTS sees it through one.

The flow turns z, which is about standard normal, into the model's free values. It is a list of
moves and then a change of units. A move replaces one coordinate, given a few others, its parents:

    y = shift + exp(log scale) sinh((asinh z + skew) / tail)

The shift and the log scale are linear in `features` of the parents, which straightens ridges and
opens funnels. The rest is the sinh-arcsinh map of Jones and Pewsey (2009), for walls and tails.
The Jacobian is exact, so a poor flow costs speed and leaves the posterior as it is.
"""

import dataclasses
from typing import Any, NamedTuple

import numba
import numpy as np

from posterity_models.arrays import Floats
from posterity_models.kernels import kernel
from posterity_models.sampling.pointers import DENSITY, EXPAND, NOT_FINITE, call, pointer

PARENTS = 8
FEATURES = 3
MOVE = np.dtype(
    [
        ("target", np.int64),
        ("count", np.int64),
        ("parents", np.int64, PARENTS),
        ("skew", float),
        ("tail", float),
        ("shift", float, 1 + FEATURES * PARENTS),
        ("log_scale", float, 1 + FEATURES * PARENTS),
    ]
)
"""The first `count` parents are in use. Weights are a constant, then each parent's features'."""

_UNIT = np.dtype([("center", float), ("scale", float)])
_HEADER = np.dtype([(name, np.int64) for name in ("density", "expand", "data", "moves")])
_HEADER_SIZE, _UNIT_SIZE = _HEADER.itemsize, _UNIT.itemsize


class Flow(NamedTuple):
    moves: Any
    center: Floats
    scale: Floats

    @classmethod
    def identity(cls, size: int) -> "Flow":
        return cls(np.zeros(0, MOVE), np.zeros(size), np.ones(size))

    def warp(self, compiled: Any) -> Any:
        """A model of z whose trace holds the variables of `compiled`, which must outlive it."""
        return dataclasses.replace(
            compiled,
            compiled_logp_func=_density,
            compiled_expand_func=_expand,
            user_data=self._packed(compiled),
            initial_point_func=lambda seed: np.random.default_rng(seed).uniform(
                -1, 1, compiled.n_dim
            ),
        )

    def scores(self, compiled: Any, z: Floats) -> tuple[Floats, Floats]:
        """The free values of (draw, coordinate) z, and the gradients of the model's log density."""
        packed = self._packed(compiled)
        return _scores(packed.ctypes.data, np.ascontiguousarray(z))

    def _packed(self, compiled: Any) -> Any:
        """nutpie hands its functions one pointer, so all that they read lies in one buffer."""
        functions = compiled.compiled_logp_func.address, compiled.compiled_expand_func.address
        header = np.array((*functions, compiled.user_data.ctypes.data, len(self.moves)), _HEADER)
        parts = header, np.column_stack([self.center, self.scale]), self.moves
        return np.frombuffer(b"".join(part.tobytes() for part in parts), np.int64).copy()


@kernel
def features(y: Any) -> tuple[Any, Any, Any]:
    """A line, a bend and a step. None grows faster than the line, to extrapolate safely."""
    root = np.sqrt(1 + y * y)
    return y, root - 1, y / root


@kernel
def slopes(y: Any) -> tuple[Any, Any]:
    """Of the bend and of the step."""
    inverse = 1 / np.sqrt(1 + y * y)
    return y * inverse, inverse * inverse * inverse


@kernel
def _forward(moves: Any, units: Any, z: Floats) -> tuple[Floats, float, Floats, Floats]:
    """The free values, the log Jacobian but for a constant, and two records for `_pull`."""
    y, log_jacobian, tape = z.copy(), 0.0, np.empty((len(moves), 4))
    for n, move in enumerate(moves):
        shift, log_scale = move.shift[0], move.log_scale[0]
        for p in range(move.count):
            for k, feature in enumerate(features(y[move.parents[p]])):
                shift += move.shift[1 + FEATURES * p + k] * feature
                log_scale += move.log_scale[1 + FEATURES * p + k] * feature
        before = y[move.target]
        root = np.sqrt(1 + before * before)
        grown = np.exp((np.copysign(np.log(abs(before) + root), before) + move.skew) / move.tail)
        sinh, cosh, scale = (grown - 1 / grown) / 2, (grown + 1 / grown) / 2, np.exp(log_scale)
        slope = scale * cosh / (move.tail * root)
        y[move.target] = shift + scale * sinh
        log_jacobian += np.log(slope)
        tape[n, 0], tape[n, 1], tape[n, 2] = before, scale * sinh, slope
        tape[n, 3] = (sinh / (cosh * move.tail) - before / root) / root
    x = np.empty_like(y)
    for i, unit in enumerate(units):
        x[i] = unit.center + unit.scale * y[i]
    return x, log_jacobian, y, tape


@kernel
def _pull(moves: Any, units: Any, y: Floats, tape: Floats, gradient: Floats) -> None:
    """Turn a gradient by the free values into that by z, with the log Jacobian's, in place."""
    for i, unit in enumerate(units):
        gradient[i] *= unit.scale
    for n in range(len(moves) - 1, -1, -1):
        move = moves[n]
        by_shift = gradient[move.target]
        by_log_scale = by_shift * tape[n, 1] + 1
        for p in range(move.count):
            parent, at = move.parents[p], 1 + FEATURES * p
            bend, step = slopes(y[parent])
            for k, slope in enumerate((1.0, bend, step)):
                weight = by_shift * move.shift[at + k] + by_log_scale * move.log_scale[at + k]
                gradient[parent] += weight * slope
        y[move.target], gradient[move.target] = tape[n, 0], by_shift * tape[n, 2] + tape[n, 3]


@kernel
def _unpacked(address: int, size: int) -> tuple[Any, Any, Any]:
    header = numba.carray(pointer(address), 1, _HEADER)
    units = numba.carray(pointer(address + _HEADER_SIZE), size, _UNIT)
    moves = numba.carray(pointer(address + _HEADER_SIZE + size * _UNIT_SIZE), header[0].moves, MOVE)
    return header, units, moves


@kernel
def _evaluate(header: Any, x: Floats, gradient: Floats, value: Floats) -> Any:
    """Fill in the model's own log density and gradient, and return its status."""
    if not np.isfinite(x.sum()):
        return NOT_FINITE
    return call(header[0].density, (len(x), x, gradient, value, header[0].data))


@kernel
def _scores(address: int, z: Floats) -> tuple[Floats, Floats]:
    header, units, moves = _unpacked(address, z.shape[1])
    x, gradients, value = np.empty_like(z), np.empty_like(z), np.empty(1)
    for n in range(len(z)):
        x[n] = _forward(moves, units, z[n])[0]
        if _evaluate(header, x[n], gradients[n], value):
            gradients[n] = np.nan
    return x, gradients


@numba.cfunc(DENSITY, cache=True)  # type: ignore[untyped-decorator]
def _density(size: int, z: Any, by_z: Any, log_density: Any, address: int) -> Any:
    header, units, moves = _unpacked(address, size)
    gradient, value = numba.carray(by_z, size), numba.carray(log_density, 1)
    x, log_jacobian, y, tape = _forward(moves, units, numba.carray(z, size))
    status = _evaluate(header, x, gradient, value)
    if status:
        return status
    value[0] += log_jacobian
    _pull(moves, units, y, tape, gradient)
    return 0 if np.isfinite(value[0] + gradient.sum()) else NOT_FINITE


@numba.cfunc(EXPAND, cache=True)  # type: ignore[untyped-decorator]
def _expand(size: int, count: int, z: Any, variables: Any, address: int) -> Any:
    header, units, moves = _unpacked(address, size)
    x = _forward(moves, units, numba.carray(z, size))[0]
    return call(header[0].expand, (size, count, x, variables, header[0].data))
