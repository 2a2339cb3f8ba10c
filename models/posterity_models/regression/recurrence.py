"""Tell a peak that belongs to its season from one that does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.components.special_days import Peaks
from posterity_models.kernels.kalman import Score
from posterity_models.kernels.system import Rows
from posterity_models.regression.design import System
from posterity_models.tables import Series
from posterity_models.timeline import steps_of

_NEIGHBOURS = 3  # On each side, in the running median.


@dataclass(frozen=True)
class Recurrence:
    system: System
    series: Series
    rows: Rows

    @cached_property
    def observed(self) -> Ints:
        return np.flatnonzero(np.isfinite(self.rows.noise))

    @cached_property
    def excursions(self) -> Floats:
        """How far each row lies from the running median; 0 where unobserved."""
        values, out = self.rows.target[self.observed], np.zeros(len(self.rows.target))
        padded = np.pad(values, _NEIGHBOURS, "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
        out[self.observed] = values - np.median(windows, axis=1)
        return out

    def only_glimpse(self, row: int) -> bool:
        """Whether no other cycle shows this row's season. Then its peak may be Christmas."""
        seasons = self.system.design.seasons
        return bool(seasons and seasons[-1].complete and not self._other_cycles(row))

    def seasonal(self, row: int) -> bool:
        """Whether the other cycles have its peak too, within a factor of three."""
        own, others = self.excursions[row], self._other_cycles(row)
        if not others or abs(own) < 3 * np.median(np.abs(self.excursions[self.observed])):
            return False
        usual = np.median([np.max(np.sign(own) * self.excursions[near]) for near in others])
        return bool(abs(own) / 3 < usual < 3 * abs(own))

    def once(self, row: int) -> Peaks | None:
        """Add the row's date as a peak, so that it does not distort the rest of the year."""
        if self.system.design.seasons[-1].cycle != "year":
            return None
        first, last = self.system.calendar.days([self.series.start + row])
        return self._with(str(first[0] + (last[0] - first[0]) // 2)[5:])

    def yearly(self, score: Score) -> Peaks | None:
        """Add the date whose periods err most in one direction, in more than one year."""
        system = self.system
        if not any(s.cycle == "year" and s.period >= 52 for s in system.design.seasons):
            return None
        first, last = system.calendar.days(steps_of(self.series))
        u, d = score.spike
        days = first[:, None] + np.arange((last - first).max().astype(int) + 1)
        dates = np.strings.slice(np.datetime_as_string(days), 5, None)
        names, which = np.unique(dates, return_inverse=True)
        _, years = np.unique(days.astype("M8[Y]"), return_inverse=True)
        pull = np.zeros((len(names), years.max() + 1))
        np.add.at(pull, (which, years), (u / np.sqrt(np.maximum(d, 1e-12)))[:, None])
        pull *= np.sign(pull.sum(axis=1, keepdims=True))
        agreement = (pull.sum(axis=1) - pull.max(axis=1)) * ~np.isin(names, self._dates)
        best = agreement.argmax()
        return (
            self._with(str(names[best]))
            if agreement[best] >= max(4, pull[best].max() / 3)
            else None
        )

    @property
    def _dates(self) -> tuple[str, ...]:
        return self.system.design.peaks.dates if self.system.design.peaks else ()

    def _with(self, date: str) -> Peaks | None:
        if date in (*self._dates, "02-29"):
            return None
        year = self.system.calendar.period("year") or 1
        return Peaks(dates=tuple(sorted([*self._dates, date])), periods_a_year=year)

    def _other_cycles(self, row: int) -> list[Ints]:
        """For each other turn of the longest season, its observed rows at this row's phase."""
        if not self.system.design.seasons:
            return []
        season = self.system.design.seasons[-1]
        phase = season.phase(self.system.calendar, steps_of(self.series))
        distance = np.abs((phase[self.observed] - phase[row] + 0.5) % 1 - 0.5) * season.period
        # In a year of weeks or days, a date moves by up to one period.
        near = self.observed[distance < (0.5 if season.period.is_integer() else 1.05)]
        turns = np.round((near - row) / season.period)
        return [near[turns == turn] for turn in np.unique(turns[turns != 0])]
