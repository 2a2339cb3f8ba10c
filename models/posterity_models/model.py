"""A fitted model: a fleet of one or more series that answers forecast requests."""

import difflib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from posterity_models import storage
from posterity_models.description import Description
from posterity_models.diagnostics import Diagnostics
from posterity_models.errors import InputError, NotFoundError, about, naming
from posterity_models.forecast import Answer, Forecast, SeriesForecast, Skipped
from posterity_models.regression.member import Member
from posterity_models.request import MAX_HORIZON, ForecastRequest
from posterity_models.spec import Spec
from posterity_models.tables import Rows, Schema
from posterity_models.timeline import last_observed, last_step, listed

if TYPE_CHECKING:
    import xarray as xr

type Key = tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    spec: Spec
    schema: Schema
    digest: str
    """A hash of the data that it was fitted to."""
    description: Description
    diagnostics: Diagnostics
    members: tuple[Member, ...]

    def forecast(self, horizon: int, **fields: Any) -> pd.DataFrame:
        """A long table of forecasts. Takes `ForecastRequest`'s fields; tables may be data frames.

        The answer's notes and skipped series are in the table's `attrs`.
        """
        return self.answer(ForecastRequest(horizon=horizon, **fields)).frame()

    def answer(self, request: ForecastRequest) -> Forecast:
        schema, calendar = self.schema, self.schema.calendar
        history = self._known(schema.rows(request.history, "history"), "history")
        future = self._known(schema.rows(request.future, "future"), "future")
        origin = max([self._origin, *(int(rows.steps[-1]) for rows in history.values())])
        if origin - self._origin > MAX_HORIZON:
            raise InputError(
                f"history reaches {listed(calendar, [origin])}, over {MAX_HORIZON} periods after "
                "the fitted data. Check its times, or refit."
            )
        steps = origin + 1 + np.arange(request.horizon)
        times, forecasts, skipped, notes = calendar.labels(steps), [], [], []
        long_ago = min(max(calendar.period("year") or 52, 3), MAX_HORIZON)
        for key in self._asked(request):
            member, passed = self._by_key[key]
            record, end = schema.key_record(key), last_step(member.series)
            if key in history:
                end = max(end, int(history[key].steps[-1]))
            if origin - end > long_ago:
                skipped.append(Skipped(series=record, reason=f"ended {listed(calendar, [end])}"))
                continue
            with naming(record):
                if not np.isfinite(member.draws.sigma).all():
                    raise InputError("Sampling was cut short. Refit with more sampler.max_seconds.")
                paths, remarks = member.paths(
                    history.get(key), future.get(key), origin, request.horizon
                )
            if not passed:
                remarks.append("The fit did not pass the gate; see the diagnostics.")
            notes += [about(record, remark) for remark in remarks]
            forecasts.append(
                SeriesForecast.of(paths, request, series=record, target=schema.target, time=times)
            )
        answer = Answer.model_construct(
            origin=calendar.labels([origin])[0],
            time_column=schema.time,
            skipped=skipped,
            notes=notes,
            forecasts=forecasts,
        )
        return Forecast(answer, calendar.times(steps))

    @cached_property
    def posterior(self) -> "xr.DataTree":
        """The draws, for ArviZ. A table with key columns adds the dimension `member`."""
        import xarray as xr

        from posterity_models.regression.posterior import labelled

        datasets = [labelled(member) for member in self.members]
        if self.schema.keys:
            names = pd.Index([", ".join(key) for key in self._by_key], name="member")
            joined = xr.concat(datasets, names, data_vars="all", join="outer")
            datasets = [joined.transpose("chain", "draw", "member", ...)]
        return xr.DataTree.from_dict({"posterior": datasets[0]})

    def warm(self) -> None:
        """Load the kernels that requests use, so that the first one is as quick as the rest."""
        member = self.members[0]
        end, width = last_step(member.series), len(self.schema.regressors)
        known = [column[~np.isnan(column)] for column in member.series.regressors.T]
        typical = np.array([values[-1] if len(values) else np.nan for values in known])
        observed = member.series.target[last_observed(member.series) - member.series.start]
        history, future = (
            Rows(np.array([end + ahead]), np.array([target]), typical.reshape(1, width))
            for ahead, target in ((1, observed), (2, np.nan))
        )
        member.paths(history, future, end + 1, 1)

    def save(self, folder: str | Path) -> None:
        storage.write(Path(folder), self)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls(**storage.read(Path(folder)))

    def __repr__(self) -> str:
        verdict = "passed" if self.diagnostics.passed else "failed"
        return f"<Model {self.spec.name!r}: {len(self.members)} series, {verdict} the gate>"

    @cached_property
    def _by_key(self) -> dict[Key, tuple[Member, bool]]:
        pairs = zip(self.members, self.diagnostics.members, strict=True)
        return {member.series.key: (member, verdict.passed) for member, verdict in pairs}

    @cached_property
    def _origin(self) -> int:
        return max(last_step(member.series) for member in self.members)

    def _asked(self, request: ForecastRequest) -> list[Key]:
        if request.series is None:
            return list(self._by_key)
        keys = [self.schema.key(item, f"series[{n}]") for n, item in enumerate(request.series)]
        for key in keys:
            if key not in self._by_key:
                raise NotFoundError(f"There is no series {self._nearest(key)}")
        return list(dict.fromkeys(keys))

    def _known(self, rows: dict[Key, Rows], field: str) -> dict[Key, Rows]:
        for key in rows:
            if key not in self._by_key:
                raise InputError(f"{field} has rows of an unknown series, {self._nearest(key)}")
        return rows

    def _nearest(self, key: Key) -> str:
        def spelled(key: Key) -> str:
            return ", ".join(f"{n}={v}" for n, v in zip(self.schema.keys, key, strict=True))

        close = difflib.get_close_matches(spelled(key), map(spelled, self._by_key), cutoff=0)
        return f"{spelled(key)}. The nearest are: {'; '.join(close)}."
