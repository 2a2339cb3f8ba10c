"""A kernel that returns its own gradient, as a PyTensor operation.

numba would copy the kernel into each model's function and optimise it again, which takes ten
seconds a model. So the kernel is compiled once, and models call its machine code by name.
"""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from llvmlite import binding
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key


def density(kernel: Callable[..., Any], *arguments: Any, free: int) -> Any:
    """The first result of `kernel`, whose next are its gradient by the first `free` arguments.

    The other arguments are data: arrays, or named tuples of them.
    """
    kinds = tuple(type(one) if isinstance(one, tuple) else None for one in arguments)
    inputs = (x for one in arguments for x in (one if isinstance(one, tuple) else [one]))
    return _Density(kernel, kinds, free)(*inputs)[0]


class _Density(Op):  # type: ignore[misc]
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


def _compile(op: _Density, node: Any, **_: Any) -> tuple[Any, str]:
    """PyTensor calls this in each process, before it loads a model's code from its cache."""
    examples = op.arguments(np.empty((1,) * one.ndim, one.dtype) for one in node.inputs)
    call, name = _linked(op.kernel, tuple(map(numba.typeof, examples)))
    names = [f"x{n}" for n in range(len(node.inputs))]
    # A copy is contiguous and writable, whatever the graph hands over.
    passed = op.arguments([f"{x}.copy()" for x in names[: op.free]] + names[op.free :])
    arguments = (
        f"kind{n}({', '.join(one)})" if op.kinds[n] else one for n, one in enumerate(passed)
    )
    source = f"""def density({", ".join(names)}):
        out = call(({", ".join(arguments)},))
        return (np.asarray(out[0]),) + out[1 : {1 + op.free}]"""
    known = {"np": np, "call": call} | {f"kind{n}": kind for n, kind in enumerate(op.kinds)}
    function = numba_njit(compile_numba_function_src(source, "density", known))
    return function, hashlib.sha256((name + source).encode() + _SOURCE).hexdigest()


def _linked(kernel: Any, kinds: tuple[Any, ...]) -> tuple[Any, str]:
    """An instruction that calls the kernel with a tuple of arguments, and the name that it uses."""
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

    return intrinsic(lambda _, arguments: (returned(numba.types.Tuple(kinds)), generate)), name


_SOURCE = Path(__file__).read_bytes()
register_funcify_and_cache_key(_Density)(_compile)
