"""A regression's likelihood, with its states integrated out, for PyMC."""

from typing import Any

from posterity_models.kernels import gram, kalman, twins
from posterity_models.kernels.system import Dynamics, Rows
from posterity_models.sampling.operation import density


def against_twins(theta: Any) -> Any:
    return density(twins.log_factor, theta, free=1)


def likelihood(static: bool, log_variance: Any, persistence: Any, arrays: list[Any]) -> Any:
    """`arrays` are the fields of the rows, or of their summary, and then those of the dynamics."""
    kernel, kind = (gram.likelihood, gram.Gram) if static else (kalman.score, Rows)
    observed, dynamics = arrays[: len(kind._fields)], arrays[len(kind._fields) :]
    return density(kernel, log_variance, persistence, kind(*observed), Dynamics(*dynamics), free=2)
