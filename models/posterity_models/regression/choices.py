"""What `auto` means: from a spec and a series to a design."""

import math
from typing import Literal

import numpy as np

from posterity_models import transforms
from posterity_models.arrays import Floats, Ints
from posterity_models.components.lags import Lags
from posterity_models.components.regressor import Regressor
from posterity_models.components.season import COMPLETE_UP_TO, Season
from posterity_models.components.special_days import Holidays, Peaks
from posterity_models.components.trend import Term, Trend
from posterity_models.errors import InputError
from posterity_models.regression.design import Design, Quirks, Scale
from posterity_models.spec.model import MAX_LAG, ModelSpec, Transform
from posterity_models.tables import Calendar, Series
from posterity_models.timeline import steps_of

_CYCLES: tuple[Literal["day", "week", "year"], ...] = ("day", "week", "year")
_LONG_ROWS, _LONG_COST = 5_000, 2e7  # Past both, in rows × states², filtering is too slow.


def choose(spec: ModelSpec, calendar: Calendar, series: Series, quirks: Quirks) -> Design:
    steps = steps_of(series)
    transform = spec.transform
    if transform == "auto":
        transform = "sqrt" if np.nanmin(series.target) >= 0 else "none"
    values = transforms.forward(transform, series.target)
    values = np.where(np.isin(steps, quirks.outliers), np.nan, values)
    seen = ~np.isnan(values)

    regressors = tuple(
        Regressor.measure(name, column, options, known)
        for column, (name, options) in enumerate(spec.regressors.items())
        if len(np.unique(known := _known(series.regressors[seen, column]))) > 1
    )
    seasons = _seasons(spec, calendar, values)
    terms, lags = _terms(spec, calendar, steps[seen]), list(range(1, spec.lags + 1))
    states = 4 + len(regressors) + sum(2 * len(season.harmonics) for season in seasons)
    if spec.trend == "auto" and len(steps) > max(_LONG_ROWS, _LONG_COST / states**2):
        terms, lags = [], lags or _seasonal_lags(seasons)
    seasons = [season.model_copy(update={"wanders": "level" in terms}) for season in seasons]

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
        regressors=regressors,
        holidays=Holidays.measure(spec.holidays, calendar, steps[seen]) if spec.holidays else None,
        peaks=Peaks(dates=quirks.peaks, periods_a_year=year) if quirks.peaks and year else None,
    )


def floor(spec: ModelSpec, series: Series) -> float | None:
    if spec.floor == "auto":
        return 0.0 if np.nanmin(series.target) >= 0 else None
    return None if spec.floor == "none" else spec.floor


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _terms(spec: ModelSpec, calendar: Calendar, observed: Ints) -> list[Term]:
    if spec.trend != "auto":
        named: dict[str, list[Term]] = {"level": ["level"], "damped": ["level", "slope"]}
        return named.get(spec.trend, [])
    # Within two years, a slope cannot be told from the yearly season.
    sloped = len(observed) >= max(4, min(2 * (calendar.period("year") or 0), 48))
    terms: list[Term] = ["level", "slope", "drift"] if sloped else ["level"]
    return terms if spec.lags else [*terms, "ar"]


def _seasons(spec: ModelSpec, calendar: Calendar, values: Floats) -> list[Season]:
    periods: dict[float, Literal["day", "week", "year"] | None] = {}
    if spec.seasons == "auto":
        span = np.ptp(np.flatnonzero(~np.isnan(values))) + 1
        periods = {p: cycle for cycle in _CYCLES if (p := calendar.period(cycle)) and span > p}
        if repeat := _exact_period(values):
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
    cycles = [round(season.period) for season in seasons if season.period < MAX_LAG]
    return sorted({1, 2, 3} | {cycle + offset for cycle in cycles for offset in (-1, 0, 1)})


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
        least_noise=max(doubt, 1e-3),
    )
