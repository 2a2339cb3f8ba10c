"""Which period of a table each of some further rows falls in, and how that table would write it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from posterity_models.arrays import Flags, Ints
from posterity_models.errors import InputError
from posterity_models.spec import Spec
from posterity_models.spec.data import NUMERIC_FORMATS
from posterity_models.tables import times as kind
from posterity_models.tables.calendar import universal, wall_clock
from posterity_models.tables.cells import Column, cell_text
from posterity_models.tables.long import long_table
from posterity_models.tables.panel import lay_out
from posterity_models.tables.times import MONTHS_IN, Times, read_times, try_times
from posterity_models.tables.zones import ticks_on, unclear_offsets, zone_of

_SPELLINGS = {kind.YEAR: "%Y", kind.MONTH: "%YM%m", kind.WEEK: "%G-W%V"}
_PARTS_OF_YEARS = {kind.HALF: "H", kind.QUARTER: "Q"}


class Periods:
    """A period is a pair: its kind, as in `times`, and the tick by which the table dates it."""

    def __init__(self, table: pd.DataFrame, spec: Spec) -> None:
        rows, keys, _ = long_table(table, spec)
        self._data, column = spec.data, rows[spec.data.time]
        timeline = lay_out(rows, keys, spec, [])[-1]
        self.calendar, self._format = timeline.calendar, timeline.date_format
        times = read_times(column, spec.data.date_format, str)
        self._kept, self._dtype = times[timeline.rows], column.dtype
        self._kind = int(self._kept.kinds.min())
        self._ignored = np.setdiff1d(times.kinds, self._kept.kinds)

    def stored(self, column: Column, series: Ints) -> tuple[Ints, Ints]:
        """Those of the table's own rows. Outside `data.where`, a cell may be no time at all."""
        times = try_times(column, self._format)
        return self._periods(times, series, self._located(times, series)[1])

    def read(self, column: Column) -> Times:
        """Further rows' times: as the table's show that they are meant, or else by themselves."""

        def place(row: int) -> str:
            return f"row {column.index[row]}"

        integers = self._kind == kind.INTEGER
        # Any number passes for seconds since 1970, so that is not carried over as a guess.
        if integers or self._data.date_format or self._format not in NUMERIC_FORMATS:
            with suppress(InputError):
                form = "integer" if integers else self._format
                return self._checked(read_times(column, form, place), column)
        return self._checked(read_times(column, None, place), column)

    def further(self, times: Times, series: Ints, counted: Flags) -> tuple[Ints, Ints]:
        """Theirs. If one that counts is off the grid, the merged table must find its own."""
        on_grid = self._located(times, series)[1]
        stray = counted & ~on_grid & ~self._is_foreign(times.kinds)
        return self._periods(times, series, on_grid & ~stray.any())

    def spelled(self, kinds: Ints, ticks: Ints, given: Times) -> Column:
        """Periods as cells that are read alike beside the table's own."""
        if self._kind == kind.INTEGER:
            return pd.Series(ticks).astype(str)
        stamps, zone = pd.DatetimeIndex(ticks.view("M8[us]")), self.calendar.zone
        if zone and not np.isnan(self._kept.offsets).all():
            zone = getattr(self._dtype, "tz", None) or self._zone(given) or zone
            instants = ticks if self.calendar.local else universal(ticks, str(zone))
            stamps = pd.DatetimeIndex(instants.view("M8[us]"), tz="UTC").tz_convert(zone)
        elif self.calendar.local:
            stamps = pd.DatetimeIndex(wall_clock(ticks, self.calendar.local).view("M8[us]"))
        if self._dtype.kind == "M" and (kinds == kind.DATE).all():
            return pd.Series(stamps)
        return pd.Series(list(map(self._spelling, stamps, kinds.tolist())), dtype=str)

    def _spelling(self, stamp: pd.Timestamp, named: int) -> str:
        if letter := _PARTS_OF_YEARS.get(named):
            return f"{stamp.year}{letter}{(stamp.month - 1) // MONTHS_IN[named] + 1}"
        if kind.is_year_and_day(self._format):
            return stamp.strftime(str(self._format))
        return stamp.strftime(_SPELLINGS[named]) if named in _SPELLINGS else cell_text(stamp)

    def _zone(self, given: Times) -> str | None:
        """A table that has seen only winter learns its zone from the first rows of summer."""
        kept, zoned = self._kept, given[~np.isnan(given.offsets)]
        if self._data.timezone or np.ptp(kept.offsets):
            return None
        ticks, offsets = np.r_[kept.ticks, zoned.ticks], np.r_[kept.offsets, zoned.offsets]
        both = replace(kept, ticks=ticks, offsets=offsets)
        with suppress(InputError):
            return zone_of(both, ticks - offsets.astype(np.int64), self._data)[0]
        return None

    def _checked(self, times: Times, column: Column) -> Times:
        integers = self._kind == kind.INTEGER
        due = f"is not {'an integer' if integers else 'a date'}, as the table's times are"
        for wrong, problem in (
            ((times.kinds == kind.INTEGER) != integers, due),
            *unclear_offsets(self.calendar, times),
        ):
            if wrong.any():
                row = int(wrong.argmax())
                raise InputError(
                    f"Time column {column.name!r}, row {column.index[row]}: "
                    f"{cell_text(column.iloc[row])!r} {problem}."
                )
        return times

    def _is_foreign(self, kinds: Ints) -> Flags:
        """Of another frequency, as a year is among quarters."""
        calendar = self.calendar
        months = calendar.stride * (calendar.unit == "month")
        longer = [named for named, length in MONTHS_IN.items() if length > months]
        longer += [kind.WEEK] * (calendar.unit != "day" or calendar.stride < 7)
        return np.isin(kinds, [kind.UNREAD, *longer, *self._ignored])

    def _located(self, times: Times, series: Ints) -> tuple[Ints, Flags]:
        """The calendar's own tick for each time that is on it."""
        ticks, on_grid = times.ticks.copy(), ~self._is_foreign(times.kinds)
        steps, placed = self.calendar.locate(
            ticks_on(self.calendar, times[on_grid], series[on_grid])
        )
        ticks[on_grid] = self.calendar.ticks(steps)
        on_grid[on_grid] = placed
        return ticks, on_grid

    def _periods(self, times: Times, series: Ints, snapped: Flags) -> tuple[Ints, Ints]:
        ticks, native = times.ticks.copy(), ~self._is_foreign(times.kinds)
        ticks[native] = ticks_on(self.calendar, times[native], series[native])
        ticks[snapped] = self._located(times, series)[0][snapped]
        return np.where(snapped, self._kind, times.kinds), ticks
