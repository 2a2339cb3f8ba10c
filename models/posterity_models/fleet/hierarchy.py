"""The second stage: one feature of all members, explained by their groups and attributes.

    value[m] ~ Normal(μ + Σ effect[term, level of m] + attributes[m] · slopes, own² + error[m]²)

Each term's effects are sampled as zero-sum, which removes their ridge against the intercept. The
intercept c then stands for μ + Σ ā, where ā ~ Normal(0, scale² / levels) is the mean effect of a
term's observed levels. μ and each ā are recovered exactly afterwards (Seyboldt and Pinkney,
Learning Bayesian Statistics, episode 133).
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from posterity_models.arrays import Floats, Ints
from posterity_models.diagnostics import Attempt
from posterity_models.draws import DRAWS
from posterity_models.fleet.population import Explained
from posterity_models.sampling import nuts
from posterity_models.sampling.compilation import compile_model
from posterity_models.spec import SamplerSpec

# In units of the feature's spread over members. A Gamma of shape 2 keeps a scale off zero.
MEAN_SD = 3.0
SLOPES_SD = 0.5  # Of all attributes' effects together.
SCALE_SHAPE, SCALE_RATE = 2.0, 3.0


@lru_cache(maxsize=32)
def _compiled(levels: tuple[int, ...], attributes: int) -> Any:
    with pm.Model(check_bounds=False) as model:
        value, error = pm.Data("value", np.zeros(2)), pm.Data("error", np.ones(2))
        own = pm.Gamma("own", SCALE_SHAPE, SCALE_RATE)
        mean, variance = 0, MEAN_SD**2
        if levels:
            scales = pm.Gamma("scales", SCALE_SHAPE, SCALE_RATE, shape=len(levels))
            codes = pm.Data("codes", np.zeros((len(levels), 2), np.int64))
            variance += pt.sum(scales**2 / np.array(levels))
            information = pt.sum(1 / (own**2 + error**2))
        for term, count in enumerate(levels):
            # Partly centred: z has about unit variance, however much the data say.
            width = (scales[term] ** -2 + information / count) ** -0.5
            z = pm.ZeroSumNormal(f"z{term}", scales[term] / width, shape=count)
            mean += pm.Deterministic(f"effects{term}", z * width)[codes[term]]
        if attributes:
            slopes = pm.Normal("slopes", 0, SLOPES_SD / np.sqrt(attributes), shape=attributes)
            mean += (pm.Data("numbers", np.zeros((2, attributes))) * slopes).sum(axis=1)
        mean += pm.Normal("intercept", 0, pt.sqrt(variance))
        total = own**2 + error**2
        pm.Potential("data", -0.5 * pt.sum(pt.log(total) + (value - mean) ** 2 / total))
    return compile_model(model)


def spread(values: Floats, errors: Floats) -> tuple[float, float]:
    """The measurements' center and sd, with the vague ones counting for little."""
    center, variance = np.median(values), np.median(errors) ** 2 + np.var(values)
    for _ in range(30):
        weights = 1 / (variance + errors**2)
        center = np.average(values, weights=weights)
        # One more member at the least error, so that a few alike do not mean all are alike.
        extra = np.min(errors) ** 2 / len(values)
        variance = np.average((values - center) ** 2, weights=weights**2) + extra
    return float(center), float(np.sqrt(variance))


def explain(
    values: Floats,
    errors: Floats,
    codes: Ints,
    levels: tuple[int, ...],
    numbers: Floats,
    sampler: SamplerSpec,
    rng: np.random.Generator,
    frozen: tuple[float, float] | None = None,
) -> tuple[Explained, list[Attempt]]:
    """The priors are centred and scaled by the values' `spread`, unless that is `frozen`."""
    center, sd = frozen or spread(values, errors)
    data: dict[str, Any] = {
        "value": np.round((values - center) / sd, 6),
        "error": np.round(errors / sd, 6),
    }
    data |= {"codes": codes} if levels else {}
    data |= {"numbers": numbers} if numbers.shape[1] else {}
    names = ["intercept", "own", "scales", "slopes", *(f"effects{n}" for n in range(len(levels)))]
    compiled = _compiled(levels, numbers.shape[1]).with_data(**data)
    sample, attempts = nuts.sample(compiled, sampler, int(rng.integers(2**32)), names)

    def draws(name: str) -> Floats:
        """(..., draw), in the feature's own units."""
        if name not in sample:
            return np.empty((0, DRAWS))
        flat = np.concatenate(sample[name])
        return sd * flat[np.arange(DRAWS) * len(flat) // DRAWS].T

    scales, counts = draws("scales"), np.array(levels, float)[:, None]
    variances = np.vstack([np.full(DRAWS, (sd * MEAN_SD) ** 2), scales**2 / counts])
    parts = np.sqrt(variances) * rng.standard_normal(variances.shape)
    parts += variances / variances.sum(axis=0) * (draws("intercept") - parts.sum(axis=0))
    effects = [draws(f"effects{term}") + parts[1 + term] for term in range(len(levels))]
    explained = Explained(
        mean=center + parts[0],
        own=draws("own"),
        scales=scales,
        slopes=draws("slopes"),
        effects=np.vstack([np.empty((0, DRAWS)), *effects]),
    )
    return explained, attempts
