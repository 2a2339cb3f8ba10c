"""Models, versions and refits as data frames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from posterity_jobs.records import ModelHealth, Refit, ScheduleState, VersionSummary
from posterity_models.assessment.report import Hindsight

_OF_THE_CHAMPION = ("kind", "series", "created", "data_end", "r_hat", "skill")


def models(listed: Sequence[ModelHealth]) -> pd.DataFrame:
    rows = [
        {
            **dict(one),
            **{name: getattr(one.champion, name, None) for name in _OF_THE_CHAMPION},
            **dict(one.schedule or {}),
            "latest": one.latest and one.latest.version,
            "refit": one.refit and one.refit.status,
        }
        for one in listed
    ]
    standing = ["name", "version", "held", "latest", "refit"]
    return _frame(rows, [*standing, *_OF_THE_CHAMPION, *ScheduleState.model_fields])


def versions(listed: Sequence[VersionSummary]) -> pd.DataFrame:
    rows = [dict(one) | dict(one.hindsight or {}) for one in listed]
    columns = [*VersionSummary.model_fields, *Hindsight.model_fields]
    return _frame(rows, columns).drop(columns="hindsight")


def refits(listed: Sequence[Refit]) -> pd.DataFrame:
    rows = [dict(one) | {"stage": one.progress and one.progress.stage} for one in listed]
    columns = ["id", "created", "finished", "trigger", "status", "stage", "version", "reasons"]
    return _frame(rows, columns)


def _frame(rows: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    """Whole numbers stay whole beside missing ones."""
    frame = pd.DataFrame(rows, columns=columns)
    counts = {name for row in rows for name, cell in row.items() if type(cell) is int}
    whole = [name for name in columns if name in counts and frame[name].dtype == float]
    return frame.astype(dict.fromkeys(whole, "Int64"))
