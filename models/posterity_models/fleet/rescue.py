"""NUTS for a member whose importance weights are not reliable, under the same normal prior."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from posterity_models.arrays import Floats
from posterity_models.diagnostics import Attempt
from posterity_models.draws import DRAWS
from posterity_models.fleet import variances
from posterity_models.fleet.importance import Normal
from posterity_models.kernels.system import Rows
from posterity_models.regression.design import System
from posterity_models.regression.estimation import kernel_data
from posterity_models.sampling import nuts
from posterity_models.sampling.compilation import compile_model
from posterity_models.sampling.likelihood import against_twins, likelihood
from posterity_models.spec import Spec

_compiled: dict[tuple[int, int, int, bool], Any] = {}


def sample(
    spec: Spec, system: System, rows: Rows, prior: Normal, rng: np.random.Generator
) -> tuple[Floats, list[Attempt]]:
    factor = np.linalg.cholesky(prior.covariance)
    data = {"center": prior.mean, "factor": factor}
    data |= {"ceilings": variances.ceilings(system), "largest": variances.largest(system)}
    data |= {"least_noise": np.array(system.design.scale.least_noise)}
    arrays = kernel_data(system, rows)
    parts, size, order = len(system.parts), len(prior.mean), len(system.dynamics.averaged)
    if (structure := (parts, size, order, system.static)) not in _compiled:
        with pm.Model() as model:
            center, root, ceilings, most, least = (pm.Data(*item) for item in data.items())
            point = center + (root * pm.Normal("z", shape=size)).sum(axis=1)
            logs = pt.clip(point[:parts], variances.LEAST, most)  # All as `variances.unpack` does.
            noise = pt.logaddexp(logs[:1], 2 * pt.log(least))
            phi = ceilings * pt.sigmoid(pt.clip(point[parts : size - order], *variances.LOGITS))
            if order:
                phi = pt.concatenate([phi, point[-order:]])
                pm.Potential("invertible", against_twins(point[-order:]))
            at = pt.concatenate([noise, logs[1:]]), phi
            pm.Potential("data", likelihood(*at, arrays))
        _compiled[structure] = compile_model(model)
    compiled, seed = _compiled[structure].with_data(**data, **arrays), int(rng.integers(2**32))
    draws, attempts = nuts.sample(compiled, spec.sampler, seed, ["z"])
    z = np.concatenate(draws["z"])
    return prior.mean + z[np.arange(DRAWS) * len(z) // DRAWS] @ factor.T, attempts
