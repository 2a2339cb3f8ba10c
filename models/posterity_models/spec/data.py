"""The `data` section of a spec: where the table is and what its columns mean."""

import re
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import available_timezones

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from posterity_models.value import Value

NUMERIC_FORMATS = ("integer", "excel", "unix", "unix_ms")
_SELECT = r"(?is)(?>[\s(]|--[^\r\n]*|/\*.*?\*/)*+(select|with)\b"


def _text(value: Any) -> Any:
    """Spell what JSON or Python brings as YAML would, so that a spec survives being stored."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | pd.Period) or hasattr(value, "dtype"):
        return str(value)
    return value


def _many(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set | range | dict) else [value]


def _one_alone(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) < 2:
        return next(iter(value), "")
    return value


type Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
type Texts = Annotated[tuple[Text, ...], BeforeValidator(_many)]
type Mark = Literal[".", ","]


class Frequency(NamedTuple):
    unit: Literal["integer", "month", "day", "weekday", "microsecond"]
    size: int


_ALIASES = {
    "": Frequency("integer", 1),
    "b?[ya][se]?|years?|yearly|annual": Frequency("month", 12),
    "b?q[se]?|quarters?|quarterly": Frequency("month", 3),
    "(?-i:ms|L)": Frequency("microsecond", 1000),
    "b?m[se]?|months?|monthly": Frequency("month", 1),
    "w|weeks?|weekly": Frequency("day", 7),
    "d|days?|daily": Frequency("day", 1),
    "b|weekdays": Frequency("weekday", 1),
    "h|hours?|hourly": Frequency("microsecond", 3_600_000_000),
    "t|min|minutes?": Frequency("microsecond", 60_000_000),
    "s|seconds?": Frequency("microsecond", 1_000_000),
}


def read_frequency(alias: str) -> Frequency | None:
    """The length of a period; None for auto. An anchor, as in W-SUN, yields to the data's own."""
    if alias == "auto":
        return None
    for names, (unit, size) in _ALIASES.items():
        pattern = rf"([1-9]\d{{0,5}})? ?(?:{names})(?:-[a-z]{{3}})?"
        match = re.fullmatch(pattern, alias, re.IGNORECASE)
        if match and not (unit == "weekday" and int(match[1] or 1) > 1):
            return Frequency(unit, size * int(match[1] or 1))
    raise ValueError(
        f"{alias!r} is not a frequency; use auto, a pandas alias such as Y, Q, M, "
        "W, D, B, h or 15min, or a number for integer time"
    )


class Query(Value):
    """SQL on a connection that the operator has named."""

    connection: str
    query: str = Field(max_length=100_000)

    @field_validator("connection")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w{1,100}", name, re.ASCII):
            raise ValueError("give the NAME of a variable POSTERITY_CONNECTION_NAME, not a URL")
        return name.lower()

    @field_validator("query")
    @classmethod
    def _only_selects(cls, query: str) -> str:
        """Databases differ on what quotes a semicolon, so none may stand even in quotes."""
        query = query.strip().rstrip("; \t\r\n")
        if ";" in query or not re.match(_SELECT, query):
            raise ValueError("give one SELECT statement, with no semicolon inside it")
        return query


def _one_source(value: Any) -> Any:
    """Settled here, so that a message speaks of one kind of source only."""
    return Query.model_validate(value) if isinstance(value, dict) else value


type Source = str | Query


class DataSpec(Value):
    source: Annotated[Source | None, BeforeValidator(_one_source)] = None
    time: Text = "ds"
    target: Annotated[Text | tuple[Text, ...], BeforeValidator(_one_alone)] = "y"
    series: Texts | None = None
    members: Annotated[Source | None, BeforeValidator(_one_source)] = None
    where: dict[str, Annotated[Texts, Field(min_length=1)]] = Field(default_factory=dict)
    start: Text | None = None
    end: Text | None = None
    frequency: Text = "auto"
    timezone: str | None = None
    gaps: Literal["missing", "zero"] = "missing"
    exclude: tuple[tuple[Text, Text], ...] = ()
    layout: Literal["long", "wide"] = "long"
    sheet: Text | None = None
    date_format: Text | None = None
    decimal: Mark | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    @field_validator("frequency")
    @classmethod
    def _known_frequency(cls, alias: str) -> str:
        read_frequency(alias)
        return alias

    @field_validator("date_format")
    @classmethod
    def _known_format(cls, form: str | None) -> str | None:
        if form is not None and "%" not in form and form not in NUMERIC_FORMATS:
            raise ValueError(f"use strftime codes, as in %d/%m/%Y, or {', '.join(NUMERIC_FORMATS)}")
        return form

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is None:
            return None
        try:
            pd.Timestamp(0, tz=zone)
        except (KeyError, ValueError, OSError, IndexError):
            for known in available_timezones():
                if known.casefold() == zone.casefold():
                    return known
            raise ValueError(
                f"{zone!r} is no time zone; use a name such as Europe/Helsinki, or +05:30"
            ) from None
        return zone

    @field_validator("exclude", mode="before")
    @classmethod
    def _windows_are_pairs(cls, windows: Any) -> Any:
        if not all(isinstance(w, list | tuple) and len(w) == 2 for w in _many(windows)):
            raise ValueError("give a list of [first, last] pairs: [[2020-03-01, 2020-08-31]]")
        return windows

    @model_validator(mode="after")
    def _one_role_per_column(self) -> Self:
        names = [self.time, *self.targets, *(self.series or ())]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"time, target and series name the column {name!r} twice")
        if self.layout == "wide" and len(self.series or ()) > 1:
            raise ValueError("a wide table has one key, its headers; give series one name at most")
        if self.layout == "wide" and len(self.targets) > 1:
            raise ValueError("a VAR's targets are columns already, so leave layout out")
        return self
