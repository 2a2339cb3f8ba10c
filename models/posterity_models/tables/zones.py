"""Time zones: whether a grid follows the wall clock or elapsed time, and in which zone."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from posterity_models.arrays import Flags, Ints
from posterity_models.errors import InputError
from posterity_models.spec.data import DataSpec
from posterity_models.tables.calendar import DAY, HOUR, Calendar, universal, wall_clock
from posterity_models.tables.frequency import IrregularTimesError, Sample, infer_calendar
from posterity_models.tables.times import INTEGER, Times

_LIKELY_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


def zoned_calendar(times: Times, sample: Sample, data: DataSpec) -> tuple[Calendar, list[str]]:
    """The calendar of times with or without offsets, and notes on what had to be assumed."""
    naive = np.isnan(times.offsets)
    if naive.all():
        return _from_wall_clock(sample, data)
    if naive.any():
        raise InputError(
            f"Time column {data.time!r} mixes times with and without a UTC offset, such as "
            f"{pd.Timestamp(times.ticks[naive][0], unit='us')}. Write them all one way."
        )
    instants = times.ticks - times.offsets.astype(np.int64)
    zone, notes = zone_of(times, instants, data)
    local = data.timezone or zone
    # Days, and steps of several hours, usually keep their place on some wall clock.
    for clock in dict.fromkeys((zone, local) if not (times.ticks % DAY).any() else (local, zone)):
        wall = wall_clock(instants, clock)
        with suppress(IrregularTimesError):
            calendar = infer_calendar(replace(sample, ticks=wall), data)
            hours = calendar.unit == "microsecond" and calendar.stride > HOUR and clock == local
            if (hours or calendar.unit != "microsecond") and calendar.locate(wall)[1].all():
                return calendar.model_copy(update={"zone": clock}), notes
    calendar = infer_calendar(replace(sample, ticks=instants), data)
    if calendar.unit != "microsecond":
        return calendar.model_copy(update={"zone": "UTC"}), notes
    return calendar.model_copy(update={"zone": zone, "local": local}), notes


def ticks_on(calendar: Calendar, times: Times, series: Ints) -> Ints:
    """Times as the ticks that `calendar.locate` takes. Those with no offset are local."""
    naive = np.isnan(times.offsets)
    instants = times.ticks - np.nan_to_num(times.offsets).astype(np.int64)
    if calendar.local:
        if naive.any():
            instants[naive] = _localise(times.ticks[naive], series[naive], calendar.local)
        return instants
    if calendar.zone is None:
        return times.ticks
    dates = (times.ticks % DAY == 0) & (calendar.unit != "microsecond") & (calendar.clock == 0)
    return np.where(naive | dates, times.ticks, wall_clock(instants, calendar.zone))


def unclear_offsets(calendar: Calendar, times: Times) -> list[tuple[Flags, str]]:
    """Which times `ticks_on` could only guess at, and what is wrong with them."""
    naive = np.isnan(times.offsets)
    return [
        (
            naive & (calendar.local not in (None, calendar.zone)),
            f"may be in {calendar.zone} or in {calendar.local}; add its UTC offset",
        ),
        (
            ~naive & (calendar.unit == "microsecond" and calendar.zone is None),
            "has a UTC offset, but the model's times have none; write it as the table does",
        ),
    ]


def _from_wall_clock(sample: Sample, data: DataSpec) -> tuple[Calendar, list[str]]:
    calendar, zone = infer_calendar(sample, data), data.timezone
    if zone is None or sample.kind == INTEGER:
        return calendar, []
    if calendar.unit != "microsecond" or calendar.stride > HOUR:
        return calendar, []
    instants = _localise(sample.ticks, sample.series, zone)
    if ((wall_clock(instants, zone) != sample.ticks) & sample.observed).any():
        return calendar, [f"The times run on where clocks in {zone} skip; kept them as written."]
    calendar = infer_calendar(replace(sample, ticks=instants), data)
    return calendar.model_copy(update={"zone": zone, "local": zone}), []


def _localise(wall: Ints, series: Ints, zone: str) -> Ints:
    """When clocks go back, an hour's two passes are told apart by the order of the rows."""
    newest_first = np.sign(np.diff(wall)).sum() < 0
    repeats = pd.DataFrame({"series": series, "wall": wall}).duplicated(
        keep="last" if newest_first else "first"
    )
    return universal(wall, zone, ~repeats.to_numpy())


def zone_of(times: Times, instants: Ints, data: DataSpec) -> tuple[str, list[str]]:
    """A zone whose clocks show the times as they are written."""
    if times.zone:
        return times.zone, []
    offsets = times.ticks - instants
    if data.timezone and (wall_clock(instants, data.timezone) - instants == offsets).all():
        return data.timezone, []
    if not np.ptp(offsets):
        return str(timezone(timedelta(microseconds=int(offsets[0])))), []
    if data.timezone:
        return data.timezone, []
    first = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(instants[0]))
    for zone in (*_LIKELY_ZONES, *sorted(available_timezones())):
        starts = first.astimezone(ZoneInfo(zone)).utcoffset() == timedelta(0, 0, int(offsets[0]))
        if starts and (wall_clock(instants, zone) - instants == offsets).all():
            return zone, [f"The UTC offsets change as in {zone}; assumed it for data.timezone."]
    raise InputError(
        f"The UTC offsets in column {data.time!r} fit no one time zone. Set data.timezone to "
        "where the seasons happen."
    )
