"""The `data` section of a spec: where the table is and what its columns mean."""

from datetime import date
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from posterity_models.value import Value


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


type Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
type Texts = Annotated[tuple[Text, ...], BeforeValidator(_many)]
type Mark = Literal[".", ","]


class DataSpec(Value):
    source: str | None = None
    time: Text = "ds"
    target: Text = "y"
    series: Texts | None = None
    where: dict[str, Annotated[Texts, Field(min_length=1)]] = {}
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
        names = [self.time, self.target, *(self.series or ())]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"time, target and series name the column {name!r} twice")
        if self.layout == "wide" and len(self.series or ()) > 1:
            raise ValueError("a wide table has one key, its headers; give series one name at most")
        return self
