"""What `auto` means: from a spec and a series to a design."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from posterity_models import transforms
from posterity_models.arrays import Floats, Ints
from posterity_models.components.lags import Lags
from posterity_models.components.moving_average import MovingAverage
from posterity_models.components.regressor import Regressor
from posterity_models.components.season import COMPLETE_UP_TO, Season
from posterity_models.components.special_days import Holidays, Peaks
from posterity_models.components.trend import Term, Trend
from posterity_models.errors import InputError
from posterity_models.limits import MAX_LAG
from posterity_models.regression.design import Design, Quirks, Scale
from posterity_models.spec.model import ModelSpec, Transform
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import steps_of

_CYCLES: tuple[Literal["day", "week", "year"], ...] = ("day", "week", "year")
_FEW = 16  # Observations, below which a member's own spread of a regressor is not trusted.
_LEAST_NOISE = 1e-3
_LONG_ROWS, _LONG_COST = 5_000, 2e7  # Past both, in rows × states², filtering is too slow.


def choose(
    spec: ModelSpec, calendar: Calendar, series: Series, quirks: Quirks, like: Design | None = None
) -> Design:
    """`like` is a fleet's design. Its components are taken, on this series' own scale."""
    steps, transform = steps_of(series), spec.transform_of()
    if transform == "auto":
        signed = np.nanmin(series.target) < 0 or (like and like.scale.transform == "none")
        transform = "none" if signed else "sqrt"
    values = transforms.forward(transform, series.target)
    values = np.where(np.isin(steps, quirks.outliers), np.nan, values)
    seen = ~np.isnan(values)
    if like:
        terms, seasons = list(like.trend.terms), list(like.seasons)
        lags, holidays = list(like.lags.lags if like.lags else ()), like.holidays
        known = series.regressors[seen]
        regressors = tuple(
            r.adapted(_known(known[:, r.column]), len(known) < _FEW) for r in like.regressors
        )
    else:
        regressors = regressors_for(spec, series.regressors[seen])
        terms, seasons, lags = _structure(spec, calendar, values, len(regressors), exact=True)
        holidays = holidays_for(spec, calendar, steps[seen])

    if "level" in terms:
        changes = np.diff(values, prepend=np.nan)
        changes[np.isin(steps, [step for step, _ in quirks.shifts])] = np.nan
        unit = _change_sd(changes, values[seen], seasons)
    else:
        unit = float(values[seen].std())
    scale = _scale(transform, values[seen], unit)
    year = calendar.period("year")
    return Design(
        scale=scale,
        trend=Trend(terms=tuple(terms)),
        seasons=tuple(seasons),
        lags=Lags(lags=tuple(lags), sd=scale.sd) if lags else None,
        ma=_moving_average(spec),
        regressors=regressors,
        holidays=holidays,
        peaks=Peaks(dates=quirks.peaks, periods_a_year=year) if quirks.peaks and year else None,
    )


def choose_for_fleet(spec: ModelSpec, calendar: Calendar, fleet: Sequence[Series]) -> Design:
    """The components that all members get: those that the longest one supports.

    The transform `auto` is the square root if nine in ten members are never negative.
    """
    if spec.prior.family != "arr2":
        raise InputError(
            f"model.prior.family: {spec.prior.family} is for a single series, as several learn "
            "their prior from each other. Remove it, or choose one series with data.where."
        )
    seen = [~np.isnan(series.target) for series in fleet]
    longest = fleet[int(np.argmax([flags.sum() for flags in seen]))]
    known = np.concatenate([s.regressors[flags] for s, flags in zip(fleet, seen, strict=True)])
    steps = np.concatenate([steps_of(s)[flags] for s, flags in zip(fleet, seen, strict=True)])
    regressors, transform = regressors_for(spec, known), spec.transform_of()
    terms, seasons, lags = _structure(spec, calendar, longest.target, len(regressors), exact=False)
    if transform == "auto":
        transform = "sqrt" if np.mean([np.nanmin(s.target) >= 0 for s in fleet]) >= 0.9 else "none"
    return Design(
        scale=Scale(transform=transform, center=0, unit=1, sd=1, least_noise=_LEAST_NOISE),
        trend=Trend(terms=tuple(terms)),
        seasons=tuple(seasons),
        lags=Lags(lags=tuple(lags), sd=1) if lags else None,
        ma=_moving_average(spec),
        regressors=regressors,
        holidays=holidays_for(spec, calendar, np.unique(steps)),
        peaks=None,
    )


def floor(spec: ModelSpec, target: Floats) -> float | None:
    if spec.floor == "auto":
        return 0.0 if np.nanmin(target) >= 0 else None
    return None if spec.floor == "none" else spec.floor


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def regressors_for(spec: ModelSpec, table: Floats) -> tuple[Regressor, ...]:
    return tuple(
        Regressor.measure(name, column, options, known)
        for column, (name, options) in enumerate(spec.regressors.items())
        if len(known := _known(table[:, column])) and known.min() < known.max()
    )


def _moving_average(spec: ModelSpec) -> MovingAverage | None:
    return MovingAverage(order=spec.ma) if spec.ma else None


def holidays_for(spec: ModelSpec, calendar: Calendar, steps: Ints) -> Holidays | None:
    return Holidays.measure(spec.holidays, calendar, steps) if spec.holidays else None


def _structure(
    spec: ModelSpec, calendar: Calendar, values: Floats, regressors: int, exact: bool
) -> tuple[list[Term], list[Season], list[int]]:
    """The trend's terms, the seasons and the lags. `exact` looks for a pattern that repeats."""
    seasons = seasons_for(spec, calendar, values, _exact_period(values) if exact else None)
    terms, lags = _terms(spec, calendar, len(_known(values))), list(range(1, spec.lags + 1))
    states = 4 + regressors + sum(2 * len(season.harmonics) for season in seasons)
    # Within a day, lags serve well after a few weeks. Coarser data keep their trend for longer.
    least = 0 if calendar.period("day") else _LONG_ROWS
    if spec.trend == "auto" and len(values) > max(least, _LONG_COST / states**2):
        terms, lags = [], lags or _seasonal_lags(seasons)
    return terms, [s.model_copy(update={"wanders": "level" in terms}) for s in seasons], lags


def _terms(spec: ModelSpec, calendar: Calendar, observed: int) -> list[Term]:
    if spec.trend != "auto":
        named: dict[str, list[Term]] = {
            "level": ["level"],
            "damped": ["level", "slope"],
            "stationary": ["stationary"],
        }
        return named.get(spec.trend, [])
    # Within two years, a slope cannot be told from the yearly season.
    sloped = observed >= max(4, min(2 * (calendar.period("year") or 0), 48))
    terms: list[Term] = ["level", "slope", "drift"] if sloped else ["level"]
    return terms if spec.lags or spec.ma else [*terms, "ar"]


def seasons_for(
    spec: ModelSpec, calendar: Calendar, values: Floats, repeat: int | None
) -> list[Season]:
    periods: dict[float, Literal["day", "week", "year"] | None] = {}
    if spec.seasons == "auto":
        span = np.ptp(np.flatnonzero(~np.isnan(values))) + 1
        periods = {p: cycle for cycle in _CYCLES if (p := calendar.period(cycle)) and span > p}
        if repeat:
            periods = {repeat: periods.get(repeat)}
    else:
        for season in spec.seasons:
            if not isinstance(season, str):
                periods.setdefault(season, None)
            elif period := calendar.period(season):
                periods[period] = season
            else:
                raise InputError(
                    f"model.seasons: the data ({calendar.frequency}) have no {season!r} season. "
                    "Remove it, or give the cycle as a number of periods."
                )
    seasons: list[Season] = []
    for period, cycle in sorted(periods.items()):
        most = period // 2 if period <= COMPLETE_UP_TO else 28 if cycle == "week" else 12
        taken = [k / shorter.period for shorter in seasons for k in shorter.harmonics]
        harmonics = tuple(
            k
            for k in range(1, int(most) + 1)
            if not any(math.isclose(k / period, frequency) for frequency in taken)
        )
        seasons.append(Season(cycle=cycle, period=period, harmonics=harmonics, wanders=False))
    return seasons


def _exact_period(values: Floats) -> int | None:
    """The period of a series that has shown exactly the same pattern at least twice."""
    for period in range(1, min(len(values) // 2, COMPLETE_UP_TO) + 1):
        compared = _known(values[period:] - values[:-period])
        if len(compared) >= max(period, 8) and not compared.any():
            return period if period > 1 else None
    return None


def _seasonal_lags(seasons: list[Season]) -> list[int]:
    """Those of a product of short autoregressions, one for the period and one for each cycle.

    With fewer, a smooth series is fitted with roots just outside the unit circle.
    """
    cycles = [round(season.period) for season in seasons]
    sums = [0, *cycles, *map(sum, combinations(cycles, 2))]
    return sorted({at + n for at in sums if at + 3 <= MAX_LAG for n in range(-1, 4)} - {-1, 0})


def _change_sd(changes: Floats, observed: Floats, seasons: list[Season]) -> float:
    """The sd of the first differences; about their seasonal means if there are three cycles."""
    positions = np.flatnonzero(~np.isnan(changes))
    if len(positions) < len(observed) // 4:  # Observations seldom follow each other.
        changes = np.diff(observed)
        positions, seasons = np.arange(len(changes)), []
    if not len(positions):
        return 0.0
    known = changes[positions]
    periods = [round(s.period) for s in seasons if s.complete and 3 * s.period <= len(observed)]
    slots = positions % max(periods, default=1)
    means = np.bincount(slots, known) / np.maximum(np.bincount(slots), 1)
    size = np.sqrt(np.mean(known**2))
    return float(max((known - means[slots]).std(), size * (0.05 if len(known) > 3 else 1)))


def _scale(transform: Transform, observed: Floats, unit: float) -> Scale:
    """A few points that happen to agree do not show that there is no noise.

    So one point is taken to be uncertain by about a fifth, and each further one halves that doubt.
    """
    doubt = max(0.5 ** (len(observed) - 1), 1e-9)
    size = 1.0 if transform == "log" else np.abs(observed).mean() or 1.0
    unit = max(unit, doubt * size * (0.1 if transform == "sqrt" else 0.2))
    return Scale(
        transform=transform,
        center=observed.mean(),
        unit=unit,
        sd=round(max(observed.std() / unit, 1.0), 6),
        least_noise=max(doubt, _LEAST_NOISE),
    )
