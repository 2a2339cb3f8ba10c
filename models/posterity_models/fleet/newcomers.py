"""A member that the fit has not seen: its draws come from the population."""

from collections.abc import Sequence

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.errors import InputError
from posterity_models.fleet import variances
from posterity_models.fleet.features import per_feature
from posterity_models.fleet.importance import Weighted
from posterity_models.fleet.population import Population
from posterity_models.kernels import kalman, simulation
from posterity_models.regression import choices, inputs
from posterity_models.regression.design import Design, Quirks, System
from posterity_models.regression.member import used
from posterity_models.regression.outlook import DRAWS, Outlook, seed_for
from posterity_models.roster import Entry
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema, Series, Traits
from posterity_models.transforms import forward

_COPIES = 4  # Candidates for each of the population's draws, when there is history to weigh them.


def completed(traits: Traits, roster: Sequence[Entry]) -> Traits:
    """Fill in what a known level implies: a store's income, or a region's state."""
    factors, attributes = dict(traits.factors), dict(traits.attributes)
    for name, level in traits.factors.items():
        alike = [entry.traits for entry in roster if entry.traits.factors.get(name) == level]
        if len(alike) > 1:
            factors = _common([t.factors for t in alike]) | factors
            attributes = _common([t.attributes for t in alike]) | attributes
    return Traits(factors=factors, attributes=attributes)


def nearest(traits: Traits, roster: Sequence[Entry]) -> list[Entry]:
    """The members that have the most levels in common with it."""
    common = [len(traits.factors.items() & entry.traits.factors.items()) for entry in roster]
    most = max(common)
    return [entry for entry, count in zip(roster, common, strict=True) if count == most]


def outlook(
    spec: Spec,
    schema: Schema,
    population: Population,
    series: Series,
    traits: Traits,
    siblings: Sequence[Entry],
) -> Outlook:
    """`series` holds any first observations. They reweight the draws and update the state."""
    summary, rng = population.summary, np.random.default_rng([*seed_for(spec, series.key), 6])
    if summary.design.lags:
        raise InputError("A model with lags cannot forecast a new member, which has no past.")
    link, transform = summary.features.link, summary.design.scale.transform
    observed = ~np.isnan(series.target)
    copies = _COPIES if observed.any() else 1
    features = np.tile(population.predicted(spec, series.key, traits), copies)
    own = np.tile(population.explained.own.astype(float), copies)
    size, log_weights = _sizes(features[0], own[0] * summary.own_size, series, population, rng)
    level = link.level(transform, size)
    reach = link.reach(transform, level)
    volatility = features[1] + own[1] * rng.standard_normal(len(size)) + summary.size_slope * size
    unit = reach * np.exp(volatility)
    common = float(np.median(unit))

    system = System(_design(summary.design, common, np.median(reach), siblings), schema.calendar)
    log_variance, persistence = variances.unpack(system, population.variances.draw(len(size), rng))
    log_variance += 2 * np.log(unit / common)[:, None]
    means, covariances = kalman.prior_moments(log_variance, persistence, system.dynamics)
    means[:, 0] = level / common
    for k, state in enumerate(system.states):
        if state.name in summary.features.states:
            f, factor = summary.features.names.index(state.name), per_feature(state, reach, common)
            means[:, k], covariances[:, k, k] = features[f] * factor, (own[f] * factor) ** 2

    notes, at, anchor = [], np.arange(DRAWS), series.start - 1
    if observed.any():
        rows = used(system.rows(series, Quirks()))
        anchor += len(rows.noise)
        fit = kalman.advance(log_variance, persistence, rows, system.dynamics, means, covariances)
        weighted = Weighted.smoothed(log_weights + fit)
        at = weighted.resample(DRAWS, rng)
        if not weighted.reliable:
            notes.append(
                f"Its history suits few draws of the population (k̂ {weighted.k_hat:.2f}, effective "
                f"sample size {weighted.ess:.0f}). Add it to the table and refit."
            )
    last = simulation.draw_states(means[at], covariances[at], rng)
    draws = variances.as_draws(system, log_variance[at], persistence[at], last)
    floor = choices.floor(spec.model, np.append(series.target, min(s.least for s in siblings)))
    return Outlook(
        *(spec, schema, system, series, Quirks(), anchor, draws, floor, notes),
        aligned=not observed.any(),
    )


def first_rows(
    spec: Spec, schema: Schema, key: tuple[str, ...], history: Rows | None, origin: int
) -> Series:
    """A new member's history as a series. Without one, it starts just after the origin."""
    start = origin + 1 if history is None else int(history.steps[0])
    series = Series(key, start, np.empty(0), np.empty((0, len(schema.regressors))))
    return series if history is None else inputs.with_history(spec, schema, series, history)


def _common[T](mappings: list[dict[str, T]]) -> dict[str, T]:
    return {k: v for k, v in mappings[0].items() if all(m.get(k) == v for m in mappings)}


def _sizes(
    mean: Floats, sd: Floats, series: Series, population: Population, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Sizes and their log weights. With history they are drawn near it, where the weight is."""
    link, transform = population.summary.features.link, population.summary.design.scale.transform
    first = series.target[~np.isnan(series.target)][:12]
    normals = rng.standard_normal(len(mean))
    values = forward(transform, first)
    if not len(first) or (link.multiplies and transform != "log" and values.mean() <= 0):
        return mean + sd * normals, np.zeros(len(mean))
    level = np.array(values.mean())
    error = np.hypot(0.15, values.std() / link.reach(transform, level)) + 0.3 / len(first)
    width = (sd**-2 + error**-2) ** -0.5
    size = width**2 * (mean / sd**2 + link.size(transform, level) / error**2) + width * normals
    return size, 0.5 * (normals**2 - ((size - mean) / sd) ** 2) + np.log(width / sd)


def _design(fleet: Design, unit: float, reach: float, siblings: Sequence[Entry]) -> Design:
    """Its size is that at the regressor values which its siblings usually have."""
    typical = iter(np.mean([entry.typical for entry in siblings], axis=0))
    regressors = [
        regressor.model_copy(
            update={
                "segments": tuple(
                    part.model_copy(update=dict(zip(("center", "sd"), next(typical), strict=True)))
                    for part in regressor.segments
                )
            }
        )
        for regressor in fleet.regressors
    ]
    return fleet.model_copy(
        update={
            "scale": fleet.scale.model_copy(update={"unit": unit}),
            "regressors": tuple(regressors),
            "common": fleet.common and fleet.common.model_copy(update={"reach": reach / unit}),
            "pooled": {fleet.trend.states()[0].name: (0.0, 0.0)},
        }
    )
