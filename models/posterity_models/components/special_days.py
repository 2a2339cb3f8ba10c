"""Days that differ from their neighbours every year: holidays, and peaks seen in the data."""

from collections import defaultdict
from functools import lru_cache
from typing import Self

import holidays
import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.components import Part, State, Window
from posterity_models.tables import Calendar
from posterity_models.value import Value


@lru_cache(maxsize=4096)
def _holidays(region: str, year: int) -> dict[str, list[int]]:
    """Each holiday's days since 1970. The language is set, or the names would follow the locale."""
    country, _, subdivision = region.partition("-")
    known = holidays.country_holidays(country)
    language = "en_US" if "en_US" in known.supported_languages else known.default_language
    listed = holidays.country_holidays(country, subdivision or None, year, language=language)
    days = defaultdict(list)
    for day in sorted(listed):
        for name in listed.get_list(day):
            days[name].append(int(np.datetime64(day, "D").astype(np.int64)))
    return days


def _spans(calendar: Calendar, steps: Ints) -> tuple[Ints, Ints, range]:
    """Each period's first and last day since 1970, and the years that they touch."""
    first, last = calendar.days(steps)
    years = np.array([first.min(), last.max()]).astype("M8[Y]").astype(np.int64) + 1970
    return first.view(np.int64), last.view(np.int64), range(years[0], years[1] + 1)


def _count(days: list[int], first: Ints, last: Ints) -> Floats:
    ordered = np.unique(days)
    return (np.searchsorted(ordered, last, "right") - np.searchsorted(ordered, first)) * 1.0


def _holiday_counts(region: str, calendar: Calendar, steps: Ints) -> dict[str, Floats]:
    """How many days of each period each holiday takes, and all of them together."""
    first, last, years = _spans(calendar, steps)
    days: dict[str, list[int]] = defaultdict(list, {"any holiday": []})
    for year in years:
        for name, dates in _holidays(region, year).items():
            days[name] += dates
            days["any holiday"] += dates
    return {name: _count(dates, first, last) for name, dates in days.items()}


class Holidays(Value):
    """An effect common to all holidays, and one of its own for each that the history shows.

    A holiday that is first met in the future gets the common effect. All effects have one prior
    scale, which `variance`, the summed variance of the columns, sets.
    """

    region: str
    names: tuple[str, ...]
    variance: float

    @classmethod
    def measure(cls, region: str, calendar: Calendar, steps: Ints) -> Self | None:
        """None if holidays do not tell the periods apart."""
        variances = {n: c.var() for n, c in _holiday_counts(region, calendar, steps).items()}
        names = tuple(sorted(name for name, variance in variances.items() if variance > 0))
        return cls(region=region, names=names, variance=sum(variances.values())) if names else None

    def states(self) -> list[State]:
        share = (Part("signal", "holidays"), 1 / self.variance)
        return [State(name, share, unit=1) for name in self.names]

    def loadings(self, window: Window) -> Floats:
        counts = _holiday_counts(self.region, window.calendar, window.steps)
        absent = np.zeros(len(window.steps))
        return np.column_stack([counts.get(name, absent) for name in self.names])


class Peaks(Value):
    """Dates such as 12-24 with a peak or dip too sharp for the yearly season to follow."""

    dates: tuple[str, ...]
    periods_a_year: float

    def states(self) -> list[State]:
        share = (Part("signal", "peaks"), self.periods_a_year / len(self.dates))
        return [State(f"peak {date}", share, unit=1) for date in self.dates]

    def loadings(self, window: Window) -> Floats:
        first, last, years = _spans(window.calendar, window.steps)
        days = np.array([[f"{y:04}-{date}" for y in years] for date in self.dates], "M8[D]")
        return np.column_stack([_count(list(row), first, last) for row in days.view(np.int64)])
