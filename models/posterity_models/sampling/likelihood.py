"""A regression's likelihood, with its states integrated out, for PyMC."""

from typing import Any

import pytensor

from posterity_models.kernels import gram, kalman, twins
from posterity_models.kernels.system import Dynamics, Rows
from posterity_models.sampling.operation import density


def against_twins(theta: Any) -> Any:
    return density(twins.log_factor, theta, free=1)


def likelihood(log_variance: Any, persistence: Any, data: dict[str, Any]) -> Any:
    """`data` holds the fields of the dynamics, and those of the rows or of their summary."""

    def swappable(kind: Any) -> Any:
        # pm.Data would narrow the integers, and the kernel would be compiled a second time.
        return kind(*(pytensor.shared(data[name], name) for name in kind._fields))

    static = gram.Gram._fields[0] in data
    kernel, kind = (gram.likelihood, gram.Gram) if static else (kalman.score, Rows)
    return density(kernel, log_variance, persistence, swappable(kind), swappable(Dynamics), free=2)
