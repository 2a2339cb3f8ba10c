"""The grid of periods that a table lies on. Steps are consecutive integers along it.

A tick is a time as an integer: itself for integer time, else microseconds since 1970.
"""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from posterity_models.arrays import Flags, Floats, Ints
from posterity_models.errors import InputError
from posterity_models.value import Value

type Days = NDArray[np.datetime64]
type Season = Literal["day", "week", "year"]
type MonthDay = int | Literal["last", "first weekday", "last weekday"]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
EVERY_DAY = "1111111"
WEEKDAYS = "1111100"
DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_CYCLE_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}
_MONDAY = np.datetime64("1969-12-29")
_LAST_TICK = np.datetime64("9999-12-31", "us").astype(np.int64)


def recount(counts: NDArray[Any], unit: str, to: str) -> Ints:
    """Turn counts of one NumPy time unit since 1970 into counts of another, rounding down."""
    return counts.view(f"M8[{unit}]").astype(f"M8[{to}]").view(np.int64)


def weekday(days: Ints) -> Ints:
    """0 for Monday."""
    return (days + 3) % 7


def wall_clock(instants: Ints, zone: str) -> Ints:
    """What clocks in a zone show at ticks of UTC."""
    index = pd.DatetimeIndex(instants.view("M8[us]"), tz="UTC")
    return index.tz_convert(zone).tz_localize(None).to_numpy().view(np.int64)


def universal(wall: Ints, zone: str, first: Flags | None = None) -> Ints:
    """The inverse of `wall_clock`. `first` picks among the two passes of a repeated hour."""
    index = pd.DatetimeIndex(wall.view("M8[us]")).tz_localize(
        zone, np.ones(len(wall), bool) if first is None else first, "shift_forward"
    )
    return index.tz_convert(None).to_numpy().view(np.int64)


def timestamps(
    labels: Sequence[str | int], zone: str | None, time_of_day: time | None
) -> "pd.Index[Any]":
    """From what `Calendar.labels` gives to what `Calendar.times` does."""
    if not labels or isinstance(labels[0], int):
        return pd.Index(labels)
    texts = [f"{label}T{time_of_day}" if time_of_day else str(label) for label in labels]
    written = pd.to_datetime(texts, format="ISO8601", utc=True).as_unit("us")
    if zone and datetime.fromisoformat(texts[0]).tzinfo:
        return written.tz_convert(zone)
    wall = written.tz_localize(None)
    if zone is None:
        return wall
    instants = universal(wall.to_numpy().view(np.int64), zone)
    return pd.DatetimeIndex(instants.view("M8[us]"), tz="UTC").tz_convert(zone)


class Calendar(Value):
    """Step k is dated `k * stride + offset` units after 1970, or after 0 for integer time."""

    unit: Literal["integer", "month", "day", "microsecond"]
    stride: int = 1
    offset: int = 0
    day: MonthDay = 1
    """The day that dates a month."""
    clock: int = 0
    """The time of day that dates a month or a day, in microseconds."""
    weekdays: str = EVERY_DAY
    """The days that a daily grid has, from Monday."""
    zone: str | None = None
    """The zone in which times are written."""
    local: str | None = None
    """Set if the grid runs in UTC rather than by the wall clock: where its seasons happen."""
    loose: bool = False
    """The table's own times wander, so any time stands for the period that it falls in."""

    @property
    def frequency(self) -> str:
        if self.unit == "integer":
            return "integer steps" + (f" of {self.stride}" if self.stride > 1 else "")
        if self.weekdays == WEEKDAYS:
            return "weekdays"
        if self.weekdays != EVERY_DAY:
            days = (day for day, on in zip(DAY_NAMES, self.weekdays, strict=True) if on == "1")
            return f"daily ({', '.join(days)})"
        sizes = {
            "month": {"year": 12, "quarter": 3, "month": 1},
            "day": {"week": 7, "day": 1},
            "microsecond": {"hour": HOUR, "minute": 60 * SECOND, "second": SECOND, self.unit: 1},
        }[self.unit]
        name = next(name for name, size in sizes.items() if self.stride % size == 0)
        if self.stride > sizes[name]:
            return f"every {self.stride // sizes[name]} {name}s"
        if name.endswith(("minute", "second")):
            return f"every {name}"
        return "daily" if name == "day" else f"{name}ly"

    @property
    def time_of_day(self) -> time | None:
        return (datetime.min + timedelta(microseconds=self.clock)).time() if self.clock else None

    def times(self, steps: ArrayLike) -> "pd.Index[Any]":
        """Timestamps with the data's own anchor and zone, or integers."""
        ticks = self.ticks(steps)
        if self.unit == "integer":
            return pd.Index(ticks)
        if self.zone is None:
            return pd.DatetimeIndex(ticks.view("M8[us]"))
        instants = ticks if self.local else universal(ticks, self.zone)
        return pd.DatetimeIndex(instants.view("M8[us]"), tz="UTC").tz_convert(self.zone)

    def labels(self, steps: ArrayLike) -> list[str | int]:
        """The times for JSON: integers, dates when daily or coarser, else ISO 8601 times."""
        ticks = self.ticks(steps)
        if self.unit == "integer":
            return list(ticks.tolist())
        if self.unit == "microsecond" and self.zone:
            return [
                stamp.isoformat() for stamp in pd.DatetimeIndex(self.times(steps)).to_pydatetime()
            ]
        if self.unit == "microsecond":
            return [stamp.isoformat() for stamp in ticks.view("M8[us]").tolist()]
        return list(np.datetime_as_string(ticks.view("M8[us]"), "D").tolist())

    def period(self, season: Season) -> float | None:
        """Steps per cycle; None for integer time, or if the cycle has under two steps."""
        days = _CYCLE_DAYS[season]
        units = {
            "integer": 0,
            "month": 12 * (season == "year"),
            "day": days * self.weekdays.count("1") / 7,
            "microsecond": days * DAY,
        }[self.unit]
        return units / self.stride if units >= 2 * self.stride else None

    def phase(self, season: Season, steps: ArrayLike) -> Floats:
        """Position in the cycle, in [0, 1), by the local clock. Weeks begin on Monday."""
        steps = np.asarray(steps, np.int64)
        cycle: int | Ints
        if self.unit == "month" and season == "year":
            elapsed, cycle = steps * self.stride, 12
        elif self.weekdays != EVERY_DAY and season == "week":
            elapsed, cycle = steps, self.weekdays.count("1")
        elif season == "year":
            wall = self._wall(steps) - self.clock
            year = recount(wall, "us", "Y")
            begin = recount(year, "Y", "us")
            elapsed, cycle = wall - begin, recount(year + 1, "Y", "us") - begin
        else:
            elapsed = self._wall(steps) - self.clock + 3 * DAY  # 1970 began on a Thursday.
            cycle = DAY if season == "day" else 7 * DAY
        return np.asarray(elapsed % cycle / cycle, np.float64)

    def days(self, steps: ArrayLike) -> tuple[Days, Days]:
        """The first and last local day of each period.

        A week dated Friday, Saturday or Sunday ends on that day; any other begins on its date.
        """
        steps = np.asarray(steps, np.int64)
        if self.unit == "month":
            first = recount(steps * self.stride, "M", "D")
            last = recount((steps + 1) * self.stride, "M", "D") - 1
        elif self.unit == "day":
            first = self.ticks(steps) // DAY
            if self.stride % 7 == 0:
                first -= (weekday(first) >= 4) * (self.stride - 1)
            last = first + self.stride - 1
        else:
            wall = self._wall(steps)
            first, last = wall // DAY, (wall + self.stride - 1) // DAY
        return first.view("M8[D]"), last.view("M8[D]")

    def locate(self, ticks: Ints) -> tuple[Ints, Flags]:
        """The step of each tick, and whether the tick is a way to date that step.

        Ticks are UTC if `local` is set, else wall-clock times in `zone`. A month, a quarter or a
        year may be dated by the first or last day of any month in it.
        """
        if self.unit in ("integer", "microsecond"):
            steps = (ticks - self.offset + self.stride // 2) // self.stride
            return steps, (steps * self.stride + self.offset == ticks) | self.loose
        days, clock = np.divmod(ticks, DAY)
        on_time = (clock == 0) | (clock == self.clock) | self.loose
        if self.unit == "month":
            months = recount(days, "D", "M")
            edge = (days == recount(months, "M", "D")) | (recount(days + 1, "D", "M") > months)
            on_day = edge | (days == self.month_days(months)) | self.loose
            return months // self.stride, on_time & on_day
        if self.weekdays != EVERY_DAY:
            dates = days.view("M8[D]")
            steps = np.busday_count(
                _MONDAY, np.busday_offset(dates, 0, "backward", self.weekdays), self.weekdays
            )
            return steps, on_time & np.is_busday(dates, self.weekdays)
        steps = (days - self.offset + self.stride // 2) // self.stride
        return steps, on_time & ((steps * self.stride + self.offset == days) | self.loose)

    def dates(self, steps: Ints, ticks: Ints) -> Flags:
        """Whether each tick is its step's own date, and not just a time that stands for it."""
        return np.asarray(self.ticks(steps) == ticks)

    def between(self, first: int, last: int) -> tuple[int, int]:
        """The first and last step dated within two ticks; months count if they overlap."""
        steps = self.locate(np.array([first, last]))[0]
        if self.unit != "month":
            dated = self.ticks(steps) - self.clock
            steps += [int(dated[0] + self.clock < first), -int(dated[1] > last)]
        return int(steps[0]), int(steps[1])

    def month_days(self, months: Ints) -> Ints:
        """The day that dates each month."""
        first, last = recount(months, "M", "D"), recount(months + 1, "M", "D") - 1
        match self.day:
            case "last":
                return last
            case "first weekday":
                return np.busday_offset(first.view("M8[D]"), 0, "forward").view(np.int64)
            case "last weekday":
                return np.busday_offset(last.view("M8[D]"), 0, "backward").view(np.int64)
            case day:
                return np.minimum(first + day - 1, last)

    def ticks(self, steps: ArrayLike) -> Ints:
        ticks: Ints = np.asarray(steps, np.int64) * self.stride + self.offset
        if self.unit == "integer":
            return ticks
        if self.unit == "month":
            ticks = self.month_days(ticks)
        elif self.weekdays != EVERY_DAY:
            ticks = np.busday_offset(_MONDAY, ticks, "forward", self.weekdays).view(np.int64)
        if self.unit != "microsecond":
            ticks = ticks * DAY + self.clock
        if ticks.max(initial=0) > _LAST_TICK:
            raise InputError("The periods run past the year 9999; ask for a shorter horizon.")
        return ticks

    def _wall(self, steps: Ints) -> Ints:
        if self.unit == "integer":
            raise InputError(
                "Holidays and named seasons need dates, but data.time holds integers. Give "
                "seasons in steps, such as [52], or set data.date_format if these are dates."
            )
        ticks = self.ticks(steps)
        return wall_clock(ticks, self.local) if self.local else ticks
