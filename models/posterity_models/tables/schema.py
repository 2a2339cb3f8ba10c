"""What a fitted model remembers of its table, to join a request's rows to it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from posterity_models.arrays import Flags, Floats, Ints
from posterity_models.errors import InputError
from posterity_models.spec.data import Mark
from posterity_models.tables.calendar import Calendar
from posterity_models.tables.cells import cell_text, fold, listed
from posterity_models.tables.numbers import read_numbers
from posterity_models.tables.times import INTEGER, MONTHS_IN, read_times
from posterity_models.tables.zones import ticks_on, unclear_offsets
from posterity_models.value import Value

type Key = tuple[str, ...]

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_PLAIN_NUMBERS = {float, int, bool, type(None)}


@dataclass(frozen=True)
class Rows:
    """One series' rows in a request."""

    steps: Ints
    """(n,), ascending."""
    target: Floats
    """(n,), or (n, target) in a VAR. NaN where not given."""
    regressors: Floats
    """(n, R), NaN where not given."""


class Traits(Value):
    """What describes a member. Whatever is unknown is absent."""

    factors: dict[str, str] = Field(default_factory=dict)
    """Its level of each factor, keys included."""
    attributes: dict[str, float] = Field(default_factory=dict)


class Schema(Value):
    time: str
    targets: tuple[str, ...]
    """Sorted, so that the order in which a spec lists them changes nothing."""
    keys: tuple[str, ...]
    regressors: tuple[str, ...]
    calendar: Calendar
    factors: tuple[str, ...] = ()
    """The keys, then the other columns that `model.groups` names."""
    attributes: tuple[str, ...] = ()
    integer_keys: tuple[str, ...] = ()
    exclude: tuple[tuple[int, int], ...] = ()
    """The first and last step of each excluded window."""
    date_format: str | None = None
    decimal: Mark | None = None
    codes: dict[str, int] = Field(default_factory=dict)
    """By column: the transformation code that a FRED-MD or FRED-QD file gives it."""

    @property
    def target(self) -> str:
        return ", ".join(self.targets)

    @property
    def is_var(self) -> bool:
        return len(self.targets) > 1

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The target and the regressors of a table that holds them side by side."""
        count = len(self.targets)
        return values[:, :count] if self.is_var else values[:, 0], values[:, count:]

    def key(self, record: Mapping[str, Any], field: str) -> Key:
        """The key that one item of a request names. `field` is where it stands, for messages."""
        if record.keys() != set(self.keys):
            record = _respelled(record, self.keys, field)
        return self._key(record, field)

    def member(self, record: Mapping[str, Any], place: str) -> tuple[Key, Traits]:
        """A new member: its keys are required, and its other traits optional."""
        traits = self.traits(record, place)
        return self._key(traits.factors, place), traits

    def traits(self, record: Mapping[str, Any], place: str) -> Traits:
        """The factors and attributes that one item of a request gives."""
        record = _respelled(record, tuple(dict.fromkeys(self.factors + self.attributes)), place)
        levels = {name: cell_text(record.get(name)) for name in self.factors}
        numbers = {
            name: read_numbers(
                np.array([record[name]], object), self.decimal, name, lambda _: place
            )
            for name in self.attributes
            if name in record
        }
        return Traits(
            factors={name: level for name, level in levels.items() if level},
            attributes={name: value for name, (value,) in numbers.items() if not np.isnan(value)},
        )

    def key_record(self, key: Key) -> dict[str, str | int]:
        return {name: self.level(name, text) for name, text in zip(self.keys, key, strict=True)}

    def level(self, factor: str, text: str) -> str | int:
        """A level for answers: an integer where the whole column was, else text as typed."""
        return int(text) if factor in self.integer_keys and _is_integer(text) else text

    def describe(self, key: Key, step: int) -> str:
        """A series and a period, for messages: store 2, brand 1, week 40."""
        pairs = (*zip(self.keys, key, strict=True), (self.time, self.calendar.labels([step])[0]))
        return ", ".join(f"{name} {value}" for name, value in pairs)

    def excluded(self, steps: Ints) -> Flags:
        """Which steps lie in a window of `data.exclude`."""
        inside = np.zeros(len(steps), bool)
        for first, last in self.exclude:
            inside |= (steps >= first) & (steps <= last)
        return inside

    def rows(
        self, records: list[dict[str, Any]], field: Literal["history", "future"]
    ) -> dict[Key, Rows]:
        """Check a request's rows and sort them by series and time. Traits are ignored."""
        if not records:
            return {}

        def place(row: int) -> str:
            return f"{field}[{row}]"

        used = (self.time, *self.keys, *self.targets, *self.regressors)
        fields = tuple(dict.fromkeys(used + self.factors + self.attributes))
        known = set(fields)
        groups: dict[Key, list[int]] = {}
        records = list(records)
        for row, record in enumerate(records):
            if not record.keys() <= known:
                record = records[row] = _respelled(record, fields, place(row))
            if self.time not in record:
                raise InputError(f"{place(row)} lacks the time, {self.time!r}.")
            groups.setdefault(self._key(record, place(row)) if self.keys else (), []).append(row)
        steps = self._steps([record[self.time] for record in records], groups, place)
        values = self._values(records, place)
        if field == "history" and self.exclude:
            values[self.excluded(steps), : len(self.targets)] = np.nan

        joined, step_of = {}, steps.tolist()
        for key, rows in groups.items():
            first: dict[int, int] = {}
            for row in rows:
                if (earlier := first.setdefault(step_of[row], row)) != row:
                    raise InputError(
                        f"{place(earlier)} and {place(row)} both hold "
                        f"{self.describe(key, step_of[row])}. Send one row for each."
                    )
            order = np.array(sorted(rows, key=step_of.__getitem__))
            joined[key] = Rows(steps[order], *self.split(values[order]))
        return joined

    def _key(self, record: Mapping[str, Any], place: str) -> Key:
        key = tuple([cell_text(record.get(name)) for name in self.keys])
        if "" in key:
            raise InputError(
                f"{place} lacks {self.keys[key.index('')]!r}; a series is named by "
                f"{listed(self.keys)}."
            )
        return key

    def _values(self, records: list[dict[str, Any]], place: Callable[[int], str]) -> Floats:
        names = (*self.targets, *self.regressors)
        cells = [record.get(name) for record in records for name in names]
        if _PLAIN_NUMBERS.issuperset(map(type, cells)):
            with suppress(OverflowError):
                values = np.array(cells, np.float64).reshape(len(records), len(names))
                if not np.isinf(values).any():
                    return values
        table = np.fromiter(cells, object).reshape(len(records), len(names))
        return np.column_stack(
            [read_numbers(table[:, at], self.decimal, name, place) for at, name in enumerate(names)]
        )

    def _steps(
        self, cells: list[Any], groups: dict[Key, list[int]], place: Callable[[int], str]
    ) -> Ints:
        ticks = self._plain_ticks(cells)
        if ticks is None:
            series = np.empty(len(cells), np.int64)
            for member, rows in enumerate(groups.values()):
                series[rows] = member
            ticks = self._any_ticks(cells, series, place)
        steps, on_grid = self.calendar.locate(ticks)
        if not on_grid.all():
            row = int(on_grid.argmin())
            raise InputError(
                f"{place(row)}: {cell_text(cells[row])!r} is off the model's grid "
                f"({self.calendar.frequency}, such as {self.calendar.labels([steps[row]])[0]})."
            )
        return steps

    def _plain_ticks(self, cells: list[Any]) -> Ints | None:
        """Integers and ISO times, which are most requests, without the cost of pandas."""
        calendar = self.calendar
        with suppress(TypeError, ValueError, LookupError, OverflowError):
            if calendar.unit == "integer":
                return np.array([int(str(cell)) for cell in cells], np.int64)
            cells = [cell_text(cell) if isinstance(cell, datetime) else cell for cell in cells]
            if all(cell[4] == cell[7] == "-" for cell in cells) and "%Y-%d" not in str(
                self.date_format
            ):
                # Subtraction refuses a time with an offset where none is due, and the reverse.
                epoch = _EPOCH.replace(tzinfo=UTC) if calendar.local else _EPOCH
                return np.array(
                    [(datetime.fromisoformat(c) - epoch) // _MICROSECOND for c in cells]
                )
        return None

    def _any_ticks(self, cells: list[Any], series: Ints, place: Callable[[int], str]) -> Ints:
        calendar = self.calendar
        integers = calendar.unit == "integer"
        column = pd.Series(np.fromiter(cells, object), dtype=object, name=self.time)
        times = read_times(column, "integer" if integers else self.date_format, place)
        months = np.array([MONTHS_IN.get(kind, 0) for kind in times.kinds.tolist()])
        for wrong, problem in (
            (
                (times.kinds == INTEGER) != integers,
                f"is not {'an integer' if integers else 'a date'}, as the model's times are",
            ),
            (
                months > calendar.stride * (calendar.unit == "month"),
                f"is longer than a period of the model's grid ({calendar.frequency})",
            ),
            *unclear_offsets(calendar, times),
        ):
            if wrong.any():
                row = int(wrong.argmax())
                raise InputError(f"{place(row)}: {cell_text(cells[row])!r} {problem}.")
        return ticks_on(calendar, times, series)


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and str(int(text)) == text


def _respelled(record: Mapping[str, Any], names: tuple[str, ...], place: str) -> dict[str, Any]:
    """The record under the spec's names, whatever the case and spacing of its own."""
    spellings = {fold(name): name for name in names}
    respelled = {}
    for given, value in record.items():
        name = given if given in names else spellings.get(fold(given))
        if name is None:
            known = f"Its fields are {listed(names, 30)}" if names else "It is a single series"
            raise InputError(f"{place} has the field {given!r}, which the model lacks. {known}.")
        if name in respelled:
            raise InputError(f"{place} gives {name!r} twice.")
        respelled[name] = value
    return respelled
