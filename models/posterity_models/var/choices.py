"""What `auto` means in a VAR: from a spec and a series to a design."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from posterity_models import limits
from posterity_models.arrays import Floats
from posterity_models.components import State, Window
from posterity_models.components.season import Season
from posterity_models.errors import InputError
from posterity_models.regression import choices
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Calendar, Schema, Series
from posterity_models.timeline import steps_of
from posterity_models.var.design import Column, Design, differenced
from posterity_models.var.stationarity import Treatment, chosen_transform, coded_difference, lingers

_ROWS_A_LAG = 8
_LEAST_GAP = 1e-5  # A variance, beside the columns' own.
_SEASONAL = 1e-3  # The chance of giving seasons to targets that have none.


def choose(spec: ModelSpec, schema: Schema, series: Series) -> Design:
    treatments, seasons = [], tuple(_seasons(spec, schema, series))
    window = Window(schema.calendar, steps_of(series), series.target, series.regressors)
    waves = np.hstack([series.regressors[:, :0], *(one.loadings(window) for one in seasons)])
    for name, values in zip(schema.targets, series.target.T, strict=True):
        named = spec.transform_of(name), spec.difference_of(name), schema.codes.get(name)
        treatment = None if np.isnan(values).all() else Treatment.of(values, *named, waves)
        if treatment is None:
            raise InputError(
                f"{name!r} has too few values, or they are constant or follow a straight line, "
                "so it has no shocks. Leave it out of data.target."
            )
        treatments.append(treatment)
    design = _with_columns(spec, schema, series, tuple(treatments), seasons)
    limits.COEFFICIENTS.check(design.count * (design.count * design.lags + 1 + len(design.columns)))
    return design


def _with_columns(
    spec: ModelSpec,
    schema: Schema,
    series: Series,
    treatments: tuple[Treatment, ...],
    seasons: tuple[Season, ...],
) -> Design:
    calendar, seen = schema.calendar, ~np.isnan(series.target)
    rows = seen.any(axis=1)
    design = Design(
        treatments=treatments,
        lags=spec.lags or _lags(calendar, int(seen.sum(axis=0).min()), len(treatments)),
        regressors=choices.regressors_for(
            _with_transforms(spec, schema, series), series.regressors[rows]
        ),
        seasons=seasons,
        holidays=choices.holidays_for(spec, calendar, steps_of(series)[rows]),
    )
    columns = _columns(design, _differences(spec, schema, series, design), calendar, series)
    return _whitened(design.model_copy(update={"columns": columns}), calendar, series)


def _whitened(design: Design, calendar: Calendar, series: Series) -> Design:
    """By the symmetric inverse root of their correlations, which favours no order."""
    at = [k * design.lags for k, one in enumerate(design.treatments) if one.persistent]
    if not at or len(series.target) <= design.memory:
        return design
    loadings = design.loadings(calendar, series)
    table = design.table(design.levels(series), design.exogenous(loadings))
    table = table[~np.isnan(table).any(axis=1) & ~design.unknown(loadings)[design.memory :]]
    sources = sum(len(regressor.states()) for regressor in design.regressors)
    for n, column in enumerate(design.columns, design.count * design.lags + 1):
        at += [n] * (column.source < sources and lingers(table[:, n]))
    if len(at) < 2 or len(table) < _ROWS_A_LAG * len(at) or not table[:, at].std(axis=0).all():
        return design
    sizes, directions = np.linalg.eigh(np.corrcoef(table[:, at].T))
    whitening = (directions / np.sqrt(sizes + _LEAST_GAP)) @ directions.T
    fields = {name: getattr(design, name) for name in Design.model_fields}
    return Design(**fields | {"wandering": at, "whitening": whitening.round(3).tolist()})


def settled(spec: ModelSpec, schema: Schema, design: Design) -> ModelSpec:
    """The spec with the transforms that were chosen, to check later values against."""
    chosen = zip(schema.targets, design.treatments, strict=True)
    changes = {
        "transform": {name: treatment.transform for name, treatment in chosen},
        "regressors": spec.regressors | {one.name: one.options for one in design.regressors},
    }
    return spec.model_copy(update=changes)


def _lags(calendar: Calendar, observed: int, targets: int) -> int:
    """The shortest cycle of the calendar, as far as the data and the model's size allow."""
    cycles = (calendar.period(name) for name in ("day", "week", "year"))
    cycle = next((round(cycle) for cycle in cycles if cycle and cycle <= 24), 4)
    cycle = 2 if calendar.unit == "month" and calendar.stride >= 12 else cycle
    return max(1, min(cycle, observed // _ROWS_A_LAG, limits.COEFFICIENTS.most // 2 // targets**2))


def _with_transforms(spec: ModelSpec, schema: Schema, series: Series) -> ModelSpec:
    """A regressor with no transform of its own follows the mapping, or else its code."""
    regressors = dict(spec.regressors)
    for (name, options), values in zip(spec.regressors.items(), series.regressors.T, strict=True):
        named = spec.transform_of(name)
        named = named if isinstance(spec.transform, dict) or named == "none" else "auto"
        if options.transform == "auto" and not np.isnan(values).all():
            transform = chosen_transform(values, named, schema.codes.get(name, 1))
            regressors[name] = options.model_copy(update={"transform": transform})
    return spec.model_copy(update={"regressors": regressors})


def _differences(spec: ModelSpec, schema: Schema, series: Series, design: Design) -> list[range]:
    """For each component, the orders of difference in which it enters.

    What shifts a target's level enters its equation as a difference, and what shifts its growth
    enters as it is. So both are offered, and the prior's shares choose.
    """
    most, orders = max(one.difference + one.persistent for one in design.treatments), []
    for regressor in design.regressors:
        named = spec.difference if isinstance(spec.difference, dict) else {}
        least = named.get(regressor.name, "auto")
        if least == "auto":
            values, code = series.regressors[:, regressor.column], schema.codes.get(regressor.name)
            least = coded_difference(values, code) if code and spec.difference != 0 else 0
        orders.append(range(least, max(least, most) + 1))
    return orders + [range(1)] * len(design.seasons) + [range(most + 1)] * bool(design.holidays)


def _columns(
    design: Design, orders: list[range], calendar: Calendar, series: Series
) -> tuple[Column, ...]:
    loadings, parts = design.loadings(calendar, series), defaultdict(list)
    states = [(s, o) for c, o in zip(design.components, orders, strict=True) for s in c.states()]
    for source, (state, differences) in enumerate(states):
        for order in differences:
            if column := _column(state, source, order, differenced(loadings[:, source], order)):
                parts[column.part].append(column)
    return tuple(
        column.model_copy(update={"weight": round(column.weight / total, 8)})
        for part in parts.values()
        for total in [sum(column.weight for column in part)]
        for column in part
    )


def _column(state: State, source: int, order: int, values: Floats) -> Column | None:
    known = values[~np.isnan(values)]
    if not state.first or len(known) < 2 or known.std() < 1e-5:
        return None
    suffix = ("", " (change)", " (second difference)")[order]
    return Column(
        name=state.name + suffix,
        part=state.first[0].name + suffix,
        source=source,
        difference=order,
        center=known.mean(),
        sd=known.std(),
        weight=state.first[1] * known.var(),
        unit=known.std() * (state.unit or 1),
    )


def _seasons(spec: ModelSpec, schema: Schema, series: Series) -> Iterator[Season]:
    """`auto` keeps a season if an F test finds it in any target, or in its changes."""
    calendar, any_target = schema.calendar, np.fmax.reduce(series.target, axis=1)
    if np.isnan(any_target).all():
        return
    window = Window(calendar, steps_of(series), series.target, series.regressors)
    levels = [np.log(y) if (y[~np.isnan(y)] > 0).all() else y for y in series.target.T]
    for season in choices.seasons_for(spec, calendar, any_target, None):
        waves = season.loadings(window)
        chances = [_chance(differenced(y, order), waves) for y in levels for order in (0, 1)]
        if spec.seasons != "auto" or min(chances) < _SEASONAL / len(chances):
            yield season


def _chance(z: Floats, waves: Floats) -> float:
    """Beside the first lag."""
    table = np.column_stack([z[1:], z[:-1], np.ones(len(z) - 1), waves[1:]])
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) <= table.shape[1] or not table[:, 0].std():
        return 1
    table[:, :2] = (table[:, :2] - table[:, 0].mean()) / table[:, 0].std()
    misfits, ranks = list[float](), list[int]()
    for columns in (table[:, 1:3], table[:, 1:]):
        slopes, _, rank, _ = np.linalg.lstsq(columns, table[:, 0], rcond=1e-9)
        misfits.append(((table[:, 0] - columns @ slopes) ** 2).sum() + 1e-9)
        ranks.append(int(rank))
    added, left = max(ranks[1] - ranks[0], 1), len(table) - ranks[1]
    return float(fdtrc(added, left, max(misfits[0] / misfits[1] - 1, 0) * left / added))
