"""What a VAR learned, in the units of the transformed and differenced targets."""

from collections.abc import Collection, Iterator
from itertools import product

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.learned import TOTAL, Finding, local_r2
from posterity_models.request import Quantity
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import steps_of
from posterity_models.var.design import Design
from posterity_models.var.process import Process
from posterity_models.var.settled import Settled


def of(
    spec: Spec, schema: Schema, series: Series, process: Process, quantities: Collection[Quantity]
) -> Iterator[Finding]:
    """R² is that of the fitted values, as for one target, with each row weighed as in the fit."""
    design, noise = process.design, process.covariance.diagonal(axis1=1, axis2=2)
    slopes = coefficients(design, process.coefficients)
    pilot = Settled.of(spec.model, schema, series, design).pilot
    used = pilot.weights > 0
    columns, weights = pilot.columns[used], pilot.weights[used]
    centred = columns - np.average(columns, axis=0, weights=weights)
    spread = (centred.T * weights) @ centred / pilot.trust.sum()
    for target in spec.data.targets:
        j = schema.targets.index(target)
        own = process.coefficients[..., j]
        if "r2" in quantities:
            covariances = (own * (own @ spread)) @ _membership(design)
            shares = covariances.T / (covariances.sum(axis=1) + noise[:, j])
            yield Finding(target, "r2", TOTAL, shares.sum(axis=0))
            for part, draws in zip(parts(design, schema), shares, strict=True):
                yield Finding(target, "r2", part, draws)
        if "r2_over_time" in quantities:
            scaled = centred * np.sqrt(weights)[:, None]
            draws = local_r2(scaled @ own.T, noise[:, j])
            yield Finding(
                target, "r2_over_time", TOTAL, draws, steps_of(series)[design.memory :][used]
            )
        if "coefficient" in quantities:
            for term, draws in zip(terms(design, schema), slopes[:, j].T, strict=True):
                yield Finding(target, "coefficient", term, draws)
        for other in spec.data.targets if "correlation" in quantities else ():
            if (k := schema.targets.index(other)) != j:
                draws = process.covariance[:, j, k] / np.sqrt(noise[:, j] * noise[:, k])
                yield Finding(target, "correlation", other, draws)


def parts(design: Design, schema: Schema) -> list[str]:
    return [*(f"past {name}" for name in schema.targets), *design.exogenous_parts]


def _membership(design: Design) -> Floats:
    """(column, part). The constant is in none."""
    pasts = np.arange(design.count).repeat(design.lags)
    others = [design.count + design.exogenous_parts.index(one.part) for one in design.columns]
    size = design.count + len(design.exogenous_parts)
    return np.eye(size + 1, size)[[*pasts, size, *others]]


def terms(design: Design, schema: Schema) -> list[str]:
    lags = product(range(1, design.lags + 1), schema.targets)
    return [*(f"{name} lag {lag}" for lag, name in lags), *(one.name for one in design.columns)]


def r2_by_part(variance: Floats, noise: Floats) -> Floats:
    """(draw, equation, part). They add up to the R² that the prior is on."""
    return np.asarray(variance / (variance.sum(axis=2) + noise)[..., None])


def coefficients(design: Design, sampled: Floats) -> Floats:
    """(draw, equation, term): how a target's z moves with one unit of each of the `terms`."""
    lagged = design.autoregression(sampled, in_levels=False) / design.units
    exogenous = design.effects(sampled)[:, 1:].mT / [one.unit for one in design.columns]
    both = [lagged.transpose(0, 2, 1, 3).reshape(len(sampled), design.count, -1), exogenous]
    return np.asarray(np.concatenate(both, axis=2) * design.units[:, None])


def intercepts(design: Design, sampled: Floats) -> Floats:
    """(draw, equation), with the exogenous columns at their means."""
    centers = np.array([one.center for one in design.treatments]) / design.units
    held = centers - design.autoregression(sampled).sum(axis=1) @ centers
    return np.asarray((design.effects(sampled)[:, 0] + held) * design.units)
