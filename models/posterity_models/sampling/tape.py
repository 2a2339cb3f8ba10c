"""Write a program for the `machine`.

An array of values is an array of their registers' numbers. So slicing, joining, transposing and
broadcasting are done once, here, by numpy, and cost the machine nothing.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from posterity_models.arrays import Ints
from posterity_models.sampling.machine import Code, Header, Instruction


class Tape:
    """It holds the memory that its program points to, so it must outlive the sampling."""

    def __init__(self) -> None:
        self._instructions: list[Instruction] = []
        self._constants = np.empty(0)
        self._registers = 0
        self._done: dict[tuple[Any, ...], Ints] = {}
        self._kept: list[Any] = []

    def fresh(self, shape: tuple[int, ...]) -> Ints:
        """The first that are taken receive the free values."""
        first, self._registers = self._registers, self._registers + math.prod(shape)
        return np.arange(first, self._registers).reshape(shape)

    def constant(self, values: Any) -> Ints:
        flat = np.ravel(values).astype(float)
        flat = flat[:1] if (flat == flat[:1]).all() else flat
        if (key := ("constant", flat.tobytes())) not in self._done:
            self._constants = np.append(flat, self._constants)
            self._done[key] = np.arange(len(flat)) - len(self._constants)
        return np.resize(self._done[key], np.shape(values))

    def apply(self, code: Code, *operands: Ints) -> Ints:
        """Entry by entry. What is broadcast in every operand is worked out once."""
        arrays = np.broadcast_arrays(*operands)
        shape = arrays[0].shape
        varies = [any(np.diff(a, axis=n).any() for a in arrays) for n in range(len(shape))]
        needed = [a[tuple(slice(None if axis else 1) for axis in varies)] for a in arrays]
        return np.broadcast_to(self._emit(code, needed[0].shape, 0, *needed), shape)

    def sums(self, rows: Ints) -> Ints:
        """Over the last axis."""
        return self._emit(Code.Sum, rows.shape[:-1], rows.shape[-1], rows)

    def running_sums(self, rows: Ints) -> Ints:
        return self._emit(Code.CumSum, rows.shape, rows.shape[-1], rows)

    def added(self, target: Ints, positions: Ints, values: Ints) -> Ints:
        """`target`, with each value added at its flat position. Positions may repeat."""
        out, operand = self.copy(target), self._operand(np.broadcast_to(values, positions.shape))
        at = self.address(positions, np.int64)
        self._append(Code.Scatter, positions.size, out, at, *operand)
        return out

    def copy(self, registers: Ints) -> Ints:
        """In consecutive registers."""
        out = self.fresh(registers.shape)
        self._append(Code.Gather, out.size, out, self.address(registers, np.int64))
        return out

    def call(self, words: Sequence[int]) -> None:
        self._instructions.append(Instruction(Code.Kernel, 0, 0, self.address(words, np.int64)))

    def address(self, array: Any, dtype: Any = None) -> int:
        self._kept.append(np.asarray(array, dtype, order="C"))
        return int(self._kept[-1].ctypes.data)

    def finish(self, results: Sequence[Ints]) -> int:
        """The address of a program that returns these, flat and in turn."""
        result, size = self._registers, len(self._constants)
        self.copy(np.concatenate([array.ravel() for array in results]))
        constants = self.address(self._constants)
        header = Header(len(self._instructions), size, constants, self._registers, result)
        return self.address([*header, *chain(*self._instructions)], np.int64)

    def _emit(self, code: Code, shape: tuple[int, ...], extra: int, *operands: Ints) -> Ints:
        runs = [word for operand in operands for word in self._operand(operand)]
        if (key := (code, shape, extra, *runs)) not in self._done:
            self._done[key] = out = self.fresh(shape)
            self._append(code, out.size, out, extra, *runs)
        return self._done[key]

    def _append(self, code: Code, count: int, out: Ints, *rest: int) -> None:
        if count:
            self._instructions.append(Instruction(code, count, int(out.flat[0]), *rest))

    def _operand(self, registers: Ints) -> tuple[int, int]:
        """A first register and a stride. Those that are not evenly spaced are copied."""
        flat = np.ravel(registers)
        if len(flat) < 2:
            return int(flat.sum()), 0
        if (np.diff(flat) == flat[1] - flat[0]).all():
            return flat[0], flat[1] - flat[0]
        if (key := ("copy", flat.tobytes())) not in self._done:
            self._done[key] = self.copy(flat)
        return self._done[key][0], 1
