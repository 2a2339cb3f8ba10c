"""What a fitted model remembers of its table, to join a request's rows to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from posterity_models.tables.calendar import Calendar, Floats, Ints
from posterity_models.value import Value


@dataclass(frozen=True)
class Rows:
    steps: Ints
    target: Floats
    regressors: Floats


class Schema(Value):
    time: str
    target: str
    keys: tuple[str, ...]
    regressors: tuple[str, ...]
    calendar: Calendar

    def key(self, record: Mapping[str, Any], field: str) -> tuple[str, ...]:
        return tuple(str(record[name]) for name in self.keys)

    def key_record(self, key: tuple[str, ...]) -> dict[str, str | int]:
        return dict(zip(self.keys, key, strict=True))

    def rows(
        self, records: list[dict[str, Any]], field: Literal["history", "future"]
    ) -> dict[tuple[str, ...], Rows]:
        groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        for record in records:
            groups.setdefault(self.key(record, field), []).append(record)
        rows = {}
        for key, group in groups.items():
            kind = np.int64 if self.calendar.unit == "integer" else "M8[us]"
            ticks = np.array([r[self.time] for r in group], kind).view(np.int64)
            names = (self.target, *self.regressors)
            values = np.array(
                [[r.get(n) or r.get(n) == 0 and "0" or "nan" for n in names] for r in group], float
            )
            order = np.argsort(ticks)
            rows[key] = Rows(
                self.calendar.locate(ticks)[0][order], values[order, 0], values[order, 1:]
            )
        return rows
