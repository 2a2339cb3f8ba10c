"""How the forecast from a model's own origin turned out, by a table that came later."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.assessment.report import Hindsight
from posterity_models.errors import InputError
from posterity_models.evaluation import past, scores
from posterity_models.evaluation.plan import naive_season
from posterity_models.evaluation.report import Case
from posterity_models.model import Model
from posterity_models.request import ForecastRequest
from posterity_models.roster import some
from posterity_models.spec import Spec
from posterity_models.tables import Panel, Series
from posterity_models.timeline import between, observed_steps

_MEMBERS, _PERIODS = 200, 1_000
_VALUES = 20_000  # Members × targets × periods. Each value takes 2,000 paths.


def score(model: Model, spec: Spec, panel: Panel) -> Hindsight | None:
    """Score the answer that the model gives when it is told the realised regressors.

    `panel` was read by `spec`. None if it holds other series, or nothing new but zeros.
    """
    if not _comparable(model, spec, panel):
        return None
    width = len(model.schema.targets)
    last = model.end + min(_PERIODS, _VALUES // width)
    due = [
        (series, int(steps[-1]) - model.end)
        for series in panel.series
        if series.key in model.positions
        and len(steps := observed_steps(between(series, model.end + 1, last)))
    ]
    horizon = max((periods for _, periods in due), default=1)
    by_target: dict[str, list[Case]] = {}
    for series, _ in some(due, min(_MEMBERS, _VALUES // (width * horizon))):
        with suppress(InputError):  # It lacks a regressor, or has one that the model cannot take.
            for target, case in _cases(model, _with_own_regressors(model, panel, series), horizon):
                by_target.setdefault(target, []).append(case)
    return _summary(list(by_target.values()))


def _comparable(model: Model, spec: Spec, panel: Panel) -> bool:
    """A filter on a key only picks series. One on another column changes what they are."""
    old, new = (
        (
            schema.targets,
            schema.keys,
            schema.calendar.frequency,
            schema.calendar.labels([model.end]),
            {name: set(kept) for name, kept in data.where.items() if name not in schema.keys},
        )
        for schema, data in ((model.schema, model.spec.data), (panel.schema, spec.data))
    )
    return old == new


def _with_own_regressors(model: Model, panel: Panel, series: Series) -> Series:
    columns = dict(zip(panel.schema.regressors, series.regressors.T, strict=True))
    own = np.empty((len(series.target), len(model.schema.regressors)))
    for at, name in enumerate(model.schema.regressors):
        own[:, at] = columns.get(name, np.nan)
    return replace(series, regressors=own)


def _cases(model: Model, later: Series, horizon: int) -> Iterator[tuple[str, Case]]:
    """Seasonal naive knows what the model knew, and not the past as it has been revised."""
    schema, first, last = model.schema, model.end + 1, model.end + horizon
    future = [past.realised(later, first, last, model.spec)] if schema.regressors else []
    request = ForecastRequest(
        horizon=horizon,
        quantiles=list(scores.DECILES),
        series=[schema.key_record(later.key)],
        future=past.rows(schema, future),
    )
    known = model.members[model.positions[later.key]].series
    parts = between(known, known.start, model.end), between(later, first, last)
    values = np.atleast_2d(np.concatenate([part.target for part in parts]).T)
    season = naive_season(model.spec, schema.calendar)
    for forecast in model.answer(request).answer.forecasts:
        quantiles = np.array(list(forecast.quantiles.values())).T
        own = values[schema.targets.index(forecast.target)]
        yield forecast.target, Case.of(own, quantiles, season)


def _summary(by_target: list[list[Case]]) -> Hindsight | None:
    """Targets have units of their own, so each has its own loss, and those are averaged."""
    cases = [case for own in by_target for case in own]
    losses = [pair for own in by_target if np.isfinite(pair := _losses(own)).all()]
    if not losses:
        return None
    actual, quantiles, *_ = map(np.array, zip(*cases, strict=True))
    ratios = [own / naive for own, naive in losses if naive]
    seen = ~np.isnan(actual)
    return Hindsight(
        observations=int(seen.sum()),
        periods=int(np.flatnonzero(seen.any(axis=0))[-1]) + 1,
        wql=np.mean([own for own, _ in losses]),
        relative_wql=np.prod(np.power(ratios, 1 / len(ratios))) if ratios else None,
        coverage=scores.coverage(actual, quantiles[..., 0], quantiles[..., -1]),
    )


def _losses(cases: list[Case]) -> Floats:
    """The model's weighted quantile loss, and seasonal naive's."""
    actual, quantiles, naive, _ = map(np.array, zip(*cases, strict=True))
    point = np.broadcast_to(naive[..., None], quantiles.shape)
    return np.array([scores.wql(actual, quantiles), scores.wql(actual, point)])
