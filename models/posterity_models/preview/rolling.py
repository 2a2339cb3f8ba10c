"""A regressor's coefficient in rolling windows, and whether it moves more than chance allows.

Rows are first made independent. With x a column less what the others explain of it, and e the
residuals of least squares, a window's coefficient is the overall one plus Σ x e / Σ x². The test
is the score test for a coefficient of its own in each of a few blocks of rows, in the form that
allows the noise's variance to change (Wooldridge's robust Lagrange multiplier test).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from posterity_models.arrays import Floats, Ints
from posterity_models.components.trend import Trend
from posterity_models.kernels import kalman
from posterity_models.kernels.system import Rows
from posterity_models.regression.design import System
from posterity_models.regression.member import Settled
from posterity_models.regression.pilot import Pilot
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Series
from posterity_models.timeline import between, last_observed, steps_of
from posterity_models.value import Value
from posterity_models.var.settled import Settled as VarSettled

FALSE_ALARMS = 0.05  # The chance of any, among all the effects of a preview.
_RECENT = 2_500  # Periods.
_WINDOWS, _BLOCKS, _LEAST_BLOCK = 10, 6, 15


class Rolling(Value):
    """Coefficients are in units of the transformed target, per unit of the transformed column."""

    series: dict[str, str | int]
    target: str
    regressor: str
    term: str
    """The regressor, or one of its lags, segments or differences."""
    overall: float
    ends: tuple[str | int, ...]
    """Of the windows, each a quarter of the rows. One where the column stands still is left out."""
    coefficients: tuple[float, ...]
    errors: tuple[float, ...]
    """Their standard errors."""
    chance: float | None
    """Of so much movement under a constant effect. None if the data cannot tell."""
    varies: bool = False
    remedy: str
    """What to do if it varies; empty if the model allows for that already."""


class _Column(NamedTuple):
    regressor: str
    term: str
    at: int
    unit: float
    """Of the target's, for a coefficient of 1."""
    remedy: str
    values: Floats
    """Before the rows were made independent."""


def judged(effects: Sequence[Rolling]) -> tuple[Rolling, ...]:
    """With their verdicts, by Bonferroni's rule."""
    tested = sum(effect.chance is not None for effect in effects)
    return tuple(
        one.model_copy(update={"varies": one.chance * tested < FALSE_ALARMS})
        if one.chance is not None
        else one
        for one in effects
    )


def of_regression(schema: Schema, series: Series, settled: Settled) -> Iterator[Rolling]:
    """The rest of the model, around a level that may wander, is filtered out of every column."""
    design, end = settled.design, last_observed(series)
    if not design.regressors:
        return
    constant = tuple(
        one.model_copy(update={"options": one.options.model_copy(update={"effect": "constant"})})
        for one in design.regressors
    )
    changes = {"regressors": constant, "ma": None, "trend": Trend(terms=("level", "slope", "ar"))}
    system = System(design.model_copy(update=changes), schema.calendar)
    recent = between(series, max(series.start, end - _RECENT + 1), end)
    rows = system.rows(recent, settled.quirks)
    pilot = Pilot.of(system, settled.pilot).fitted(rows)

    pairs = zip(design.regressors, constant, strict=True)
    owners = [(regressor, state) for regressor, same in pairs for state in same.states()]
    at, used = [system.states.index(state) for _, state in owners], np.isfinite(rows.noise)
    rest = rows._replace(loadings=rows.loadings.copy())
    rest.loadings[:, at] = 0
    y, *x = (_innovations(pilot, rest, v)[used] for v in (rows.target, *rows.loadings[:, at].T))
    columns = [
        _Column(
            one.name,
            state.name,
            k,
            design.scale.unit / (state.unit or 1),
            f"set effect: varying for {one.name}" if one.options.effect == "constant" else "",
            rows.loadings[used, at[k]],
        )
        for k, (one, state) in enumerate(owners)
    ]
    yield from _rolled(
        schema, series, schema.target, steps_of(recent)[used], np.array(x).T, y, columns
    )


def of_var(spec: Spec, settled: VarSettled) -> Iterator[Rolling]:
    schema, design, pilot = settled.schema, settled.design, settled.pilot
    used, first = pilot.weights > 0, design.count * design.lags + 1
    plain, roots = (
        pilot.columns[used] @ np.linalg.inv(design.mix),
        np.sqrt(pilot.weights[used, None]),
    )
    x, y = plain * roots, pilot.table[used, -design.count :] * roots
    steps = steps_of(settled.series)[design.memory :][used]
    sources = [regressor.name for regressor in design.regressors for _ in regressor.states()]
    remedy = "a VAR's effects are constant, so consider a later data.start"
    for name in spec.data.targets:
        j = schema.targets.index(name)
        columns = [
            _Column(sources[c.source], c.name, k, design.units[j] / c.unit, remedy, plain[:, k])
            for k, c in enumerate(design.columns, first)
            if c.source < len(sources)
        ]
        yield from _rolled(schema, settled.series, name, steps, x, y[:, j], columns)


def _innovations(pilot: Pilot, rows: Rows, values: Floats) -> Floats:
    """The filter's standardised errors, if the target were `values`."""
    at, rows = (pilot.log_variance, pilot.persistence), rows._replace(target=values.copy())
    errors, _ = kalman.filtered(*at, rows, pilot.system.dynamics)
    return np.asarray(errors[:, 0] * np.sqrt(errors[:, 1]))


def _rolled(
    schema: Schema,
    series: Series,
    target: str,
    steps: Ints,
    x: Floats,
    y: Floats,
    columns: Sequence[_Column],
) -> Iterator[Rolling]:
    """Nothing, if there are too few rows."""
    count, width = x.shape
    if (blocks := min(_BLOCKS, (count - width) // _LEAST_BLOCK)) < 2 or not columns:
        return
    inverse = np.linalg.pinv(x, rcond=1e-6)
    slopes, length = inverse @ y, max(count // 4, _LEAST_BLOCK)
    errors = (y - x @ slopes) * np.sqrt(count / (count - width))
    block = np.arange(count)[:, None] * blocks // count == np.arange(blocks)
    stops = np.unique(np.linspace(length, count, _WINDOWS).astype(int))
    for column in columns:
        alone = inverse[column.at] / (inverse[column.at] @ inverse[column.at] or 1)
        windows = [slice(stop - length, stop) for stop in stops]
        windows = [rows for rows in windows if np.ptp(column.values[rows]) and alone[rows].any()]
        moves, sds = np.reshape([_slope(alone[rows], errors[rows]) for rows in windows], (-1, 2)).T
        split = alone[:, None] * block[:, [np.ptp(column.values[rows]) > 0 for rows in block.T]]
        yield Rolling(
            series=schema.key_record(series.key),
            target=target,
            regressor=column.regressor,
            term=column.term,
            overall=slopes[column.at] * column.unit,
            ends=tuple(schema.calendar.labels([steps[rows.stop - 1] for rows in windows])),
            coefficients=tuple((slopes[column.at] + moves) * column.unit),
            errors=tuple(sds * column.unit),
            chance=_chance((split - x @ (inverse @ split))[:, 1:] * errors[:, None]),
            remedy=column.remedy,
        )


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    """Through the origin, with White's standard error."""
    slope = x @ y / (x @ x)
    return float(slope), float(np.linalg.norm(x * (y - slope * x)) / (x @ x))


def _chance(scores: Floats) -> float | None:
    """That (row, added column) scores with a mean of 0 sum to as much as these."""
    if not scores.any():
        return None
    slopes, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(scores)), rcond=1e-6)
    return float(chdtrc(int(rank), abs(float(scores.sum(axis=0) @ slopes))))
