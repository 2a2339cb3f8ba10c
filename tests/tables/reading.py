"""Short ways to read a table in tests."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from posterity_models import Spec
from posterity_models.tables import Panel, read_panel, read_table


def spec_of(regressors: Sequence[str] = (), **data: Any) -> Spec:
    return Spec.model_validate({"name": "t", "data": data, "model": {"regressors": regressors}})


def read(table: str | bytes | pd.DataFrame, regressors: Sequence[str] = (), **data: Any) -> Panel:
    spec = spec_of(regressors, **data)
    if not isinstance(table, pd.DataFrame):
        table = read_table(table.encode() if isinstance(table, str) else table, spec.data)
    return read_panel(table, spec)


def timed(times: Any, **data: Any) -> Panel:
    """A single series that counts 0, 1, 2, ... at these times."""
    return read(pd.DataFrame({"ds": times, "y": range(len(times))}), **data)


def labels(panel: Panel) -> list[str | int]:
    first = panel.series[0]
    return panel.schema.calendar.labels(range(first.start, first.start + len(first.target)))


def ahead(panel: Panel, horizon: int = 2) -> list[str | int]:
    end = panel.series[0].start + len(panel.series[0].target)
    return panel.schema.calendar.labels(range(end, end + horizon))
