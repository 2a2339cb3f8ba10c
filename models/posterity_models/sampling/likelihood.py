"""A kernel that returns its own gradient, as a PyTensor operation."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from posterity_models import kernels
from posterity_models.kernels import gram, kalman
from posterity_models.kernels.system import Dynamics, Rows


def _filtered(log_variance, persistence, y, loadings, noise, jumps, *dynamics):  # type: ignore[no-untyped-def]
    rows = Rows(y, loadings, noise, jumps)
    value, by_variance, by_persistence = kalman.likelihood(
        np.ascontiguousarray(log_variance),
        np.ascontiguousarray(persistence),
        rows,
        Dynamics(*dynamics),
    )
    return np.asarray(value), by_variance, by_persistence


def _static(log_variance, persistence, products, totals, *dynamics):  # type: ignore[no-untyped-def]
    value, by_variance, by_persistence = gram.likelihood(
        np.ascontiguousarray(log_variance),
        np.ascontiguousarray(persistence),
        gram.Gram(products, totals),
        Dynamics(*dynamics),
    )
    return np.asarray(value), by_variance, by_persistence


class Likelihood(Op):  # type: ignore[misc]
    """(log variances, persistences, *data) to the log likelihood and its two gradients."""

    __props__ = ("static",)

    def __init__(self, static: bool) -> None:
        self.static = static

    @property
    def function(self) -> Callable[..., Any]:
        return _static if self.static else _filtered

    def make_node(self, *inputs: Any) -> Any:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dscalar(), tensors[0].type(), tensors[1].type()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for output, value in zip(outputs, self.function(*inputs), strict=True):
            output[0] = value

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[position < 2, False, False] for position in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients = [cotangents[0] * gradient for gradient in outputs[1:]]
        return gradients + [disconnected_type() for _ in inputs[2:]]


def _compile(op: Likelihood, node: Any, **_: Any) -> tuple[Any, str]:
    """PyTensor's cache holds the kernels' machine code, so its key covers their source."""
    sources = [Path(__file__), *sorted(Path(kernels.__file__).parent.glob("*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return numba_njit(op.function), f"{op.function.__name__}{digest}"


register_funcify_and_cache_key(Likelihood)(_compile)
