"""Times as people write them, read into ticks. pandas parses; this module settles what is meant."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posterity_models.errors import InputError
from posterity_models.tables.calendar import DAY, SECOND, Floats, Ints, Mask, recount
from posterity_models.tables.cells import Column, distinct_texts, fold

UNREAD, INTEGER, DATE, WEEK, MONTH, QUARTER, HALF, YEAR = range(8)
"""What a time names. Only those from WEEK on tell a frequency by themselves."""

MONTHS_IN = {MONTH: 1, QUARTER: 3, HALF: 6, YEAR: 12}
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
NUMERIC_FORMATS = ("integer", "excel", "unix", "unix_ms")
MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_NAT = np.iinfo(np.int64).min
_NUMERIC = r"[-+]?\d{1,18}(?:[.,]\d+)?"
_OFFSET = (
    r"(?i)^(.*\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([-+]\d\d:?(?:\d\d)?))$"
)
_THREE_FIELDS = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?:,?[ T]+(\d.*))?$"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H.%M")
_PERIODS = (  # What it names; a pattern; its rewriting; the format of the rewritten text.
    (YEAR, r"(\d{4})", r"\1", "%Y"),
    (HALF, r"(\d{4})[- ]?[hs]([12])", r"\1-\2", "%Y-%m"),
    (QUARTER, r"(\d{4})[- :/.]?q([1-4])", r"\1-\2", "%Y-%m"),
    (QUARTER, r"q([1-4])[- /]?(\d{4})", r"\2-\1", "%Y-%m"),
    (QUARTER, r"([1-4])q[- /]?(\d{4})", r"\2-\1", "%Y-%m"),
    (MONTH, r"(\d{4})(?:[-/.]|[- :]?m)(\d\d?)", r"\1-\2", "%Y-%m"),
    (MONTH, r"(\d\d?)[-/.](\d{4})", r"\2-\1", "%Y-%m"),
    (MONTH, r"(\d{4})[- /]?([a-z]{3})[a-z]*\.?", r"\1-\2", "%Y-%b"),
    (MONTH, r"([a-z]{3})[a-z]*[.,]?[- /]?(\d{4})", r"\2-\1", "%Y-%b"),
    (MONTH, r"([a-z]{3})[a-z]*[- ]'?(\d\d)", r"\2-\1", "%y-%b"),
    (WEEK, r"(\d{4})[- ]?w(\d\d?)", r"\1-\2-1", "%G-%V-%u"),
    (WEEK, r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", r"\1", "%Y-%m-%d"),
    (DATE, r"(\d\d?)[- ]?([a-z]{3})[a-z]*[- ]?(\d\d)", r"\3-\2-\1", "%y-%b-%d"),
)
_COUNTERS = {"t", "step", "index", "idx", "week", "hour", "d", "n", "id", "instant", "timeidx"}


@dataclass(frozen=True)
class Times:
    ticks: Ints
    """Integers, or wall-clock times as written."""
    kinds: Ints
    offsets: Floats
    """From UTC, in microseconds; NaN where none is written."""
    zone: str | None = None
    date_format: str | None = None
    """How later rows are to be read, given what these have shown."""

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(
            self, ticks=self.ticks[rows], kinds=self.kinds[rows], offsets=self.offsets[rows]
        )


def read_times(column: Column, date_format: str | None, place: Callable[[int], str]) -> Times:
    """Read a column of any type. A cell that is no time is refused."""
    if column.dtype.kind == "M":
        times = _from_timestamps(pd.DatetimeIndex(column))
    else:
        codes, texts = distinct_texts(column)
        times = _from_texts(texts, date_format, str(column.name))[codes]
    if (unread := times.kinds == UNREAD).any():
        row = int(unread.argmax())
        text = distinct_texts(column.iloc[[row]])[1][0]
        problem = f"{text[:60]!r} is not a date, a period or an integer" if text else "it is blank"
        if text and date_format:
            problem = f"{text[:60]!r} does not fit the date format {date_format!r}"
        raise InputError(
            f"Time column {column.name!r}, {place(row)}: {problem}. Correct it, or check "
            "data.time; data.date_format (such as %d/%m/%Y) describes an unusual spelling."
        )
    return times


def parse(texts: Column, date_format: str) -> Ints:
    """Ticks by one strftime format; the smallest integer where a text does not fit."""
    try:
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format {date_format!r} cannot be used: {error}") from None
    ticks = parsed.dt.tz_localize(None).to_numpy("M8[us]").view(np.int64).copy()
    return _in_one_century(ticks) if "%y" in date_format else ticks


def _from_timestamps(index: pd.DatetimeIndex) -> Times:
    ticks = index.tz_localize(None).to_numpy("M8[us]").view(np.int64)
    kinds = np.where(index.isna(), UNREAD, DATE)
    if index.tz is None:
        return Times(ticks, kinds, np.full(len(ticks), np.nan))
    offsets = ticks - index.tz_convert(None).to_numpy("M8[us]").view(np.int64)
    zone = getattr(index.tz, "key", None) or getattr(index.tz, "zone", None)
    return Times(ticks, kinds, offsets.astype(float), zone)


def _from_texts(texts: Column, date_format: str | None, name: str) -> Times:
    ticks, kinds = np.full(len(texts), _NAT), np.full(len(texts), UNREAD)
    offsets = np.full(len(texts), np.nan)
    texts = texts.str.replace("[\\s\xa0\u202f]+", " ", regex=True)
    if (zoned := texts.str.match(_OFFSET).to_numpy()).any():
        codes, written = pd.factorize(texts[zoned].str.replace(_OFFSET, r"\2", regex=True))
        offsets[zoned] = np.array([_offset(text) for text in written])[codes]
        texts = texts.str.replace(_OFFSET, r"\1", regex=True)

    def unread(pattern: str) -> Column:
        rest = texts[kinds == UNREAD]
        fitting: Column = rest[rest.str.fullmatch(pattern, case=False)]
        return fitting

    def accept(part: Column, read: Ints, kind: int) -> None:
        ticks[part.index], kinds[part.index] = read, np.where(read == _NAT, UNREAD, kind)

    if date_format and date_format not in NUMERIC_FORMATS:
        form = re.sub(r" ?%[zZ]|Z$", "", date_format)
        if re.search("%[VWU]", form) and not re.search("%[uwaA]", form):
            accept(texts, parse(texts + "-1", form + "-%u"), DATE)
        else:
            accept(texts, parse(texts, form), DATE)
        if re.match("%Y.?%d", form):
            return Times(ticks, kinds, offsets, None, date_format)

    numeric = unread(_NUMERIC)
    dotted_months = numeric.str.fullmatch(r"\d{4}\.(0[1-9]|1[0-2])|\d\d?\.\d{4}").all()
    if not dotted_months and len(numeric):
        alone = len(numeric) == len(texts) or not len(unread(r".*\d{4}.*[^\d.,].*|.*\d[-/]\d.*"))
        if date_format and date_format in NUMERIC_FORMATS:
            form = date_format
        else:
            form = _numeric_format(numeric, counts=alone and fold(name) in _COUNTERS)
        if alone or form != "integer":
            accept(numeric, *_from_numbers(numeric, form))
        if (kinds == INTEGER).any() or len(numeric) == len(texts):
            return Times(ticks, kinds, offsets, None, date_format or form)

    iso = unread(r"\d{4}([-/.]\d\d?[-/.]\d\d?([ t][\d:.]+)?|\d{4}t[\d:.]+)")
    accept(iso, parse(iso, "ISO8601"), DATE)
    for kind, pattern, rewriting, form in _PERIODS:
        if (kinds == UNREAD).any() and len(part := unread(pattern)):
            read = parse(part.str.lower().str.replace(f"^{pattern}$", rewriting, regex=True), form)
            if kind in (QUARTER, HALF):
                months = recount(read, "us", "M")
                read = recount(months + months % 12 * (2 if kind == QUARTER else 5), "M", "us")
            if form == "%y-%b":
                _refuse_days_of_months(part, read, name)
            accept(part, read, kind)
    if len(part := unread(_THREE_FIELDS)):
        read, order = _day_and_month(part, date_format, name)
        accept(part, read, DATE)
        date_format = date_format or order
    if len(
        part := unread(rf"(.*{MONTH_NAME}.*\d{{4}}|\d{{4}}[- /]({MONTH_NAME}|(0?\d|1[0-2])[-/])).*")
    ):
        with warnings.catch_warnings(action="ignore"):
            accept(part, parse(part, "mixed"), DATE)
    return Times(ticks, kinds, offsets, None, date_format)


def _offset(text: str) -> int:
    digits = text[1:].replace(":", "").ljust(4, "0")
    return (-1 if text[:1] == "-" else 1) * (int(digits[:2]) * 60 + int(digits[2:])) * 60 * SECOND


def _values(texts: Column) -> Floats:
    return texts.str.replace(",", ".").to_numpy(np.float64)


def _numeric_format(texts: Column, counts: bool) -> str:
    """What a column of bare numbers is. `counts`: its header says that it counts steps."""
    values = _values(texts)
    low, high = values.min(), values.max()
    if low >= 1600_01 and high <= 2200_53 and ((values % 100 >= 1) & (values % 100 <= 53)).all():
        return "%Y%m" if (values % 100 <= 12).all() and not counts else "%G%V"
    for form, width in (("%Y%m%d", 8), ("%Y%m%d%H", 10), ("%Y%m%d%H%M", 12), ("%Y%m%d%H%M%S", 14)):
        in_years = low >= 19 * 10 ** (width - 2) and high < 21 * 10 ** (width - 2)
        if in_years and (parse(texts, form) != _NAT).mean() >= 0.9:
            return form
    if counts:
        return "integer"
    if low >= 1600 and high <= 2200:
        return "%Y"
    if low >= 10_000 and 20_000 <= high <= 60_000:
        return "excel"
    if max(-low, high) >= 1e10 and max(-low, high) < 1e13:
        return "unix_ms"
    return "unix" if 1e8 <= high < 1e10 else "integer"


def _from_numbers(texts: Column, form: str) -> tuple[Ints, int]:
    values = _values(texts)
    if form == "integer":
        whole = texts.str.replace(r"[.,]\d+", "", regex=True).to_numpy(np.int64)
        return np.where(values % 1 == 0, whole, _NAT), INTEGER
    if form == "%Y":  # R writes April 1998 as 1998.25.
        months = np.rint((values - 1970) * 12).astype(np.int64)
        exact = np.abs((values - 1970) * 12 - months) < 0.07
        kind = DATE if (values % 1).any() else YEAR
        return np.where(exact, recount(months, "M", "us"), _NAT), kind
    if form == "%G%V":
        return parse(texts + "-1", "%G%V-%u"), WEEK
    if form.startswith("%"):
        return parse(texts, form), MONTH if form == "%Y%m" else DATE
    seconds = {"excel": np.rint((values - 25_569) * 86_400), "unix": values}.get(form, values / 1e3)
    possible = np.abs(seconds) < 5e10
    return np.where(possible, np.rint(seconds * possible * 1e3).astype(np.int64) * 1000, _NAT), DATE


def _day_and_month(texts: Column, date_format: str | None, name: str) -> tuple[Ints, str | None]:
    """Read dates such as 01/02/2020 in the order that the spec or the whole column shows."""
    fields = texts.str.replace(_THREE_FIELDS, r"\1/\2/\3 \4", regex=True).str.strip()

    def read(order: str) -> Ints:
        ticks = np.full(len(fields), _NAT)
        for form in (order, order.replace("Y", "y")):
            fits = fields.str.match(r"\d+/\d+/\d{4}").to_numpy() == (form == order)
            for clock in _CLOCKS:
                if (rest := fits & (ticks == _NAT)).any():
                    ticks[rest] = parse(fields[rest], form + clock)
        return ticks

    if date_format and "%d" in date_format and "%m" in date_format:
        order = DAY_FIRST if date_format.index("%d") < date_format.index("%m") else MONTH_FIRST
        return read(order), order
    readings = {order: read(order) for order in (DAY_FIRST, MONTH_FIRST)}
    by_day, by_month = readings.values()
    if (by_day == by_month).all():
        return by_day, None
    scores = {
        order: ((ticks != _NAT).sum(), _month_starts_over_years(ticks))
        for order, ticks in readings.items()
    }
    if scores[DAY_FIRST] != scores[MONTH_FIRST]:
        order = max(scores, key=lambda order: scores[order])
        return readings[order], order
    if texts.str.match(r"\d+\.").all():  # Where dates are written with points, the day leads.
        return by_day, DAY_FIRST
    example = texts.iloc[int((by_day != by_month).argmax())]
    raise InputError(
        f"Time column {name!r}: {example!r} may have the day or the month first, and no other "
        f"row tells. Set data.date_format to '{DAY_FIRST}' or '{MONTH_FIRST}'."
    )


def _month_starts_over_years(ticks: Ints) -> bool:
    """Read the other way round, these would be the first days of several Januaries."""
    starts: Mask = recount(recount(ticks, "us", "M"), "M", "D") == ticks // DAY
    return bool(starts.all()) and len(np.unique(recount(ticks, "us", "Y"))) > 1


def _refuse_days_of_months(texts: Column, ticks: Ints, name: str) -> None:
    """Jan-20 is a month, unless the column runs Jan-20, Jan-21, Jan-22."""
    steps = np.diff(recount(ticks[ticks != _NAT], "us", "M"))
    if len(steps) and np.median(np.abs(steps)) >= 12:
        raise InputError(
            f"Time column {name!r}: {texts.iloc[0]!r} may be a month, or a day with no year. "
            "Add the year, or set data.date_format to '%b-%y' for months."
        )


def _in_one_century(ticks: Ints) -> Ints:
    """Place two-digit years in one unbroken run that ends before 2050."""
    years = np.unique(recount(ticks[ticks != _NAT], "us", "Y"))
    if not len(years):
        return ticks
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    late = recount(ticks, "us", "Y") > (last - 100 if last >= 80 else last)
    dates = pd.DatetimeIndex(ticks[late].view("M8[us]")) - pd.DateOffset(years=100)
    ticks[late] = dates.to_numpy("M8[us]").view(np.int64)
    return ticks
