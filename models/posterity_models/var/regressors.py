"""Regressors with `future: model`: their joint paths, from a VAR of their own.

It is worked out with each request, so that it follows `history` and serves new members. Each
equation has the pilot's normal prior and so an exact posterior; the errors' correlations are the
pilot's.
"""

from collections.abc import Sequence

import numpy as np

from posterity_models import limits
from posterity_models.arrays import Floats
from posterity_models.components import Window
from posterity_models.components.regressor import Regressor
from posterity_models.draws import DRAWS, evenly, seed_for
from posterity_models.errors import InputError, LimitError
from posterity_models.spec import Spec
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Rows, Schema, Series
from posterity_models.timeline import between, last_step, overlaid, reached, steps_of
from posterity_models.var.process import Process, stable
from posterity_models.var.projection import Projection, first_step
from posterity_models.var.settled import Settled
from posterity_models.var.stationarity import Treatment

_TELLING = 24
_RECENT = 5_000  # Periods that it learns from.


def loadings(
    spec: Spec,
    schema: Schema,
    series: Series,
    future: Rows | None,
    ahead: Series,
    regressors: Sequence[Regressor],
) -> tuple[dict[int, Floats], list[str]]:
    """(time, path) over `ahead`, by position among all the regressors' states; and notes.

    Where the past is unknown, a loading is 0.
    """
    modelled = [one for one in regressors if one.options.future == "model"]
    if not np.isnan(ahead.regressors[:, [one.column for one in modelled]]).any():
        return {}, []
    values, notes = _values(spec, schema, series, future, ahead, modelled)
    window = Window(schema.calendar, steps_of(ahead), ahead.target, values)
    drawn, at = dict[int, Floats](), 0
    for regressor in regressors:
        count = len(regressor.states())
        if regressor in modelled:
            columns = np.nan_to_num(regressor.loadings(window)).reshape(len(values), count, -1)
            drawn |= dict(enumerate(columns.swapaxes(0, 1), at))
        at += count
    return drawn, notes


def _values(
    spec: Spec,
    schema: Schema,
    series: Series,
    future: Rows | None,
    ahead: Series,
    modelled: list[Regressor],
) -> tuple[Floats, list[str]]:
    """(time, regressor, path) in the user's units."""
    limits.JOINT.check(ahead.regressors.size)
    past = between(series, max(series.start, last_step(series) - _RECENT), last_step(series))
    values, varying, notes = ahead.regressors[..., None].repeat(2 * DRAWS, axis=2), [], []
    for one in modelled:
        own = past.regressors[:, one.column]
        if np.isnan(own).all():
            if np.isnan(ahead.regressors[-1, one.column]):
                raise InputError(f"{one.name} has no past to model. Give it in history or future.")
        elif Treatment.of(own, "auto", "auto", None):
            varying.append(one)
    # Members that share a regressor, such as the weather, share its paths.
    latest = tuple(map(str, past.regressors[-_TELLING:, [one.column for one in varying]].flat))
    rng = np.random.default_rng([*seed_for(spec, latest), 3])
    try:
        if varying:
            paths = _paths(schema, past, future, last_step(ahead), varying, rng)[-len(values) :]
            for n, one in enumerate(varying):
                paths[:, n] = _like(past.regressors[:, one.column], paths[:, n])
            at = slice(-len(paths), None), [one.column for one in varying]
            values[at] = np.where(np.isnan(values[at]), paths, values[at])
    except LimitError:
        raise
    except InputError:
        pass  # Too few rows. They are then held, like those that do not vary.
    for one in modelled:
        column, own = values[:, one.column], past.regressors[:, one.column]
        held = np.isnan(column[:, 0]) & (steps_of(ahead) > last_step(series))
        if held.any() and not np.isnan(own).all():
            column[held] = own[~np.isnan(own)][-1]
            notes.append(
                f"{one.name} has varied too little to be modelled, so its last value is held."
            )
    return values, notes


def _like(past: Floats, paths: Floats) -> Floats:
    """A regressor that has had just two values, such as a promotion, keeps to them.

    In each period, its highest paths take the upper value: as many as keep the mean.
    """
    if len(both := np.unique(past[~np.isnan(past)])) != 2:
        return paths
    chance = (paths.mean(axis=1, keepdims=True) - both[0]) / (both[1] - both[0])
    from_top = (-paths).argsort(axis=1).argsort(axis=1)
    return np.asarray(np.where(from_top + 0.5 < chance * paths.shape[1], both[1], both[0]))


def _paths(
    schema: Schema,
    past: Series,
    future: Rows | None,
    end: int,
    varying: list[Regressor],
    rng: np.random.Generator,
) -> Floats:
    """(time, regressor, path), up to `end`. Their values in `future` are conditions."""
    names, columns = tuple(one.name for one in varying), [one.column for one in varying]
    schema = schema.model_copy(update={"targets": names, "regressors": ()})
    named = {one.name: one.options.transform for one in varying}
    series = Series(past.key, past.start, past.regressors[:, columns], past.regressors[:, :0])
    process = _conjugate(Settled.found(ModelSpec(transform=named), schema, series), rng)
    given = future and Rows(future.steps, future.regressors[:, columns], future.regressors[:, :0])
    last = reached(given, end)
    ahead = overlaid(series, given, first_step(process, series), last)
    cells = Projection(process, schema.calendar, ahead, last_step(series), robust=True).paths(rng)
    pairs = zip(
        process.design.treatments, cells[: len(cells) + end - last].swapaxes(0, 1), strict=True
    )
    return np.stack([treatment.restore(levels) for treatment, levels in pairs], axis=1)


def _conjugate(settled: Settled, rng: np.random.Generator) -> Process:
    pilot, design = settled.pilot, settled.design
    periods, gram = (
        max(pilot.trust.sum() - 1, 3),
        (pilot.columns.T * pilot.weights) @ pilot.columns,
    )
    inflation = np.sqrt(pilot.trust.sum() / rng.chisquare(periods, (DRAWS, design.count)))
    roots = np.linalg.cholesky(np.linalg.inv(gram + np.eye(len(gram)) / pilot.prior.T[:, None]))
    errors = (roots @ rng.standard_normal((design.count, len(gram), DRAWS))).T
    sd = inflation * np.sqrt(pilot.covariance.diagonal())
    coefficients = pilot.coefficients + errors * sd[:, None]
    chosen = evenly(np.flatnonzero(stable(design, coefficients)), DRAWS)
    root = inflation[:, :, None] * np.linalg.cholesky(pilot.covariance)
    return Process(design, coefficients[chosen], root[chosen])
