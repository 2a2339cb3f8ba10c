"""Times as people write them, read into ticks. pandas parses; this module settles what is meant."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posterity_models.arrays import Floats, Ints
from posterity_models.errors import InputError
from posterity_models.spec.data import NUMERIC_FORMATS
from posterity_models.tables.calendar import SECOND, recount
from posterity_models.tables.cells import Column, distinct_texts, fold
from posterity_models.tables.dates import (
    NAT,
    THREE_FIELDS,
    are_fiscal_years,
    day_and_month,
    parse,
    refuse_days_of_months,
    refuse_leading_years,
)

UNREAD, INTEGER, DATE, WEEK, MONTH, QUARTER, HALF, YEAR = range(8)
"""What a time names. Only those from WEEK on tell a frequency by themselves."""

MONTHS_IN = {MONTH: 1, QUARTER: 3, HALF: 6, YEAR: 12}
MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_NUMERIC = r"[-+]?\d{1,18}(?:[.,]\d+)?"
_OFFSET = (
    r"(?i)^(.*\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([-+]\d\d:?(?:\d\d)?))$"
)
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
    times = try_times(column, date_format)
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


def try_times(column: Column, date_format: str | None) -> Times:
    """The same, but such a cell's kind is UNREAD."""
    if column.dtype.kind == "M":
        return _from_timestamps(pd.DatetimeIndex(column))
    codes, texts = distinct_texts(column)
    return _from_texts(texts, date_format, str(column.name))[codes]


def is_year_and_day(date_format: str | None) -> bool:
    """Under such a format, no cell can be taken for an ISO date."""
    return bool(re.match("%Y.?%d", date_format or ""))


def _from_timestamps(index: pd.DatetimeIndex) -> Times:
    ticks = index.tz_localize(None).to_numpy("M8[us]").view(np.int64)
    kinds = np.where(index.isna(), UNREAD, DATE)
    if index.tz is None:
        return Times(ticks, kinds, np.full(len(ticks), np.nan))
    offsets = ticks - index.tz_convert(None).to_numpy("M8[us]").view(np.int64)
    zone = getattr(index.tz, "key", None) or getattr(index.tz, "zone", None)
    return Times(ticks, kinds, offsets.astype(float), zone)


def _from_texts(texts: Column, date_format: str | None, name: str) -> Times:
    ticks, kinds = np.full(len(texts), NAT), np.full(len(texts), UNREAD)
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
        ticks[part.index], kinds[part.index] = read, np.where(read == NAT, UNREAD, kind)

    if date_format and date_format not in NUMERIC_FORMATS:
        form = re.sub(r" ?%[zZ]|Z$", "", date_format)
        if re.search("%[VWU]", form) and not re.search("%[uwaA]", form):
            accept(texts, parse(texts + "-1", form + "-%u"), DATE)
        else:
            accept(texts, parse(texts, form), DATE)
        if is_year_and_day(form):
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
    if len(part := unread(r"\d{4}[-/]\d\d")) and are_fiscal_years(part):
        accept(part, parse(part.str[:4], "%Y"), YEAR)
    for kind, pattern, rewriting, form in _PERIODS:
        if (kinds == UNREAD).any() and len(part := unread(pattern)):
            read = parse(part.str.lower().str.replace(f"^{pattern}$", rewriting, regex=True), form)
            if kind in (QUARTER, HALF):
                months = recount(read, "us", "M")
                read = recount(months + months % 12 * (2 if kind == QUARTER else 5), "M", "us")
            if form == "%y-%b":
                refuse_days_of_months(part, read, name)
            accept(part, read, kind)
    if len(part := unread(THREE_FIELDS)):
        read, order = day_and_month(part, date_format, name)
        if not date_format:
            refuse_leading_years(part, read, name)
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
        if in_years and (parse(texts, form) != NAT).mean() >= 0.9:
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
        return np.where(values % 1 == 0, whole, NAT), INTEGER
    if form == "%Y":  # R writes April 1998 as 1998.25.
        months = np.rint((values - 1970) * 12).astype(np.int64)
        exact = np.abs((values - 1970) * 12 - months) < 0.07
        kind = DATE if (values % 1).any() else YEAR
        return np.where(exact, recount(months, "M", "us"), NAT), kind
    if form == "%G%V":
        return parse(texts + "-1", "%G%V-%u"), WEEK
    if form.startswith("%"):
        return parse(texts, form), MONTH if form == "%Y%m" else DATE
    seconds = {"excel": np.rint((values - 25_569) * 86_400), "unix": values}.get(form, values / 1e3)
    possible = np.abs(seconds) < 5e10
    return np.where(possible, np.rint(seconds * possible * 1e3).astype(np.int64) * 1000, NAT), DATE
