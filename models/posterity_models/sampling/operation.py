"""A kernel that returns its own gradient, as a PyTensor operation that the `machine` can call."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.cache import compile_numba_function_src

from posterity_models.arrays import Ints
from posterity_models.sampling import pointers
from posterity_models.sampling.tape import Tape

# Each array is an address and a shape among the words. A register's address is less `base`.
_ADAPTER = """def adapter(base, address):
    word = words(address)
    value = doubles(base + word[1])
    value[0] = np.nan
    try:
        out = kernel(({arguments},))
    except Exception:
        return 1
    value[0], at = out[0], 1
    for gradient in ({gradients},):
        for entry in gradient:
            value[at] = entry
            at += 1
    return 0"""


def density(kernel: Callable[..., Any], *arguments: Any, free: int) -> Any:
    """The first result of `kernel`, whose next are its gradient by the first `free` arguments.

    The other arguments are data: arrays, or named tuples of them.
    """
    kinds = tuple(type(one) if isinstance(one, tuple) else None for one in arguments)
    inputs = (x for one in arguments for x in (one if isinstance(one, tuple) else [one]))
    return Density(kernel, kinds, free)(*inputs)[0]


class Density(Op):  # type: ignore[misc]
    __props__ = ("kernel", "kinds", "free")

    def __init__(self, kernel: Any, kinds: tuple[Any, ...], free: int) -> None:
        self.kernel, self.kinds, self.free = kernel, kinds, free

    def arguments(self, inputs: Iterable[Any]) -> tuple[Any, ...]:
        rest = iter(inputs)
        return tuple(
            kind(*islice(rest, len(kind._fields))) if kind else next(rest) for kind in self.kinds
        )

    def make_node(self, *inputs: Any) -> Any:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dscalar(), *(t.type() for t in tensors[: self.free])])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for output, value in zip(outputs, self.kernel(*self.arguments(inputs)), strict=False):
            output[0] = np.asarray(value)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[n < self.free] + [False] * self.free for n in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients = [cotangents[0] * gradient for gradient in outputs[1:]]
        return gradients + [disconnected_type() for _ in inputs[self.free :]]

    def record(self, tape: Tape, free: list[Ints], data: list[Any]) -> list[Ints]:
        """The registers of the outputs."""
        free = [tape.copy(one) for one in free]
        outputs = [tape.fresh(shape) for shape in [(), *(one.shape for one in free)]]
        kinds = [("float64", one.ndim) for one in free] + [(x.dtype.name, x.ndim) for x in data]
        words = [_adapter(self, tuple(kinds)).address, 8 * int(outputs[0])]
        for one in free:
            words += [8 * int(one.ravel()[:1].sum()), *one.shape]
        for one in data:
            words += [tape.address(one), *one.shape]
        tape.call(words)
        return outputs


@cache
def _adapter(op: Density, kinds: tuple[tuple[str, int], ...]) -> Any:
    """A C function that calls the kernel with arrays of these types and ranks."""
    examples = op.arguments(np.empty((1,) * rank, dtype) for dtype, rank in kinds)
    kernel, name = _linked(op.kernel, tuple(map(numba.typeof, examples)))
    words, arrays = (f"word[{n}]" for n in count(2)), []
    for n, (dtype, rank) in enumerate(kinds):
        address = "base + " * (n < op.free) + next(words)
        shape = "".join(f"{word}," for word in islice(words, rank))
        arrays.append(f"carray(pointer({address}), ({shape}), np.{dtype})")
    arguments = (
        f"kinds{n}({', '.join(one)})" if op.kinds[n] else one
        for n, one in enumerate(op.arguments(arrays))
    )
    gradients = (f"out[{1 + n}].ravel()" for n in range(op.free))
    source = _ADAPTER.format(arguments=", ".join(arguments), gradients=", ".join(gradients))
    known = vars(pointers) | {"np": np, "carray": numba.carray, "kernel": kernel}
    known |= {f"kinds{n}": kind for n, kind in enumerate(op.kinds)}
    key = hashlib.sha256((name + source).encode() + Path(__file__).read_bytes()).hexdigest()
    function = compile_numba_function_src(source, "adapter", known, cache_key=key)
    return numba.cfunc(types.int64(types.int64, types.int64), cache=True)(function)


def _linked(kernel: Any, kinds: tuple[Any, ...]) -> tuple[Any, str]:
    """An instruction that calls the kernel with a tuple of arguments, and the name that it uses.

    A plain call would make numba copy the kernel and optimise it again, and cache that copy.
    """
    kernel.compile(kinds)
    compiled = kernel.overloads[kinds]
    returned = compiled.signature.return_type
    name = f"{kernel.__module__}.{kernel.__name__}{compiled.signature}"
    binding.add_symbol(name, compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention, values = context.call_conv, cgutils.unpack_tuple(builder, args[0])
        kind = convention.get_function_type(returned, kinds)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        status, result = convention.call_function(builder, function, returned, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return intrinsic(lambda _, arguments: (returned(types.Tuple(kinds)), generate)), name
