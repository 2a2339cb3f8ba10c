"""Answer a forecast request: find its members, simulate their joint paths, and summarise last."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import starmap
from operator import add, sub
from typing import TYPE_CHECKING

import numpy as np

from posterity_models import limits
from posterity_models.counts import CountOutlook
from posterity_models.draws import DRAWS
from posterity_models.errors import InputError, about, naming
from posterity_models.fleet import newcomers
from posterity_models.forecast import Answer, Forecast, SeriesForecast, Skipped
from posterity_models.limits import MAX_HORIZON
from posterity_models.paths import Paths, Scale
from posterity_models.regression.outlook import Outlook, Shared
from posterity_models.request import ForecastRequest
from posterity_models.summaries import Summary
from posterity_models.tables import Key, Rows, Traits
from posterity_models.timeline import listed
from posterity_models.var.outlook import VarOutlook

if TYPE_CHECKING:
    from posterity_models.model import Model


@dataclass(frozen=True)
class Question:
    model: "Model"
    request: ForecastRequest

    def forecast(self) -> Forecast:
        request, schema = self.request, self.model.schema
        self._check_totals()
        skipped, notes, forecasts, nowcasts = self._unfitted(), list[str](), [], []
        totals: dict[Key, list[Paths]] = {}
        for key, traits, target, versions in self._paths(skipped, notes):
            record, scale = schema.key_record(key), self._scale(key, target, notes)
            named = {"series": record, "new_member": key in self._new, "target": target}
            paths = _compared(versions, scale, record)
            forecasts.append(self._summary.ahead(paths, time=self._time, scale=scale, **named))
            if len(blanks := paths.values[1 : -request.horizon]):
                time = schema.calendar.labels(self._origin + np.arange(1 - len(blanks), 1))
                nowcasts.append(self._summary.of(blanks, time=time, scale=scale, **named))
            if request.total_by is not None:
                group = self._group(traits)
                totals[group] = (
                    list(map(add, totals[group], versions)) if group in totals else versions
                )
        answer = Answer(
            origin=schema.calendar.labels([self._origin])[0],
            time_column=schema.time,
            timezone=schema.calendar.zone,
            time_of_day=schema.calendar.time_of_day,
            skipped=skipped,
            notes=notes,
            forecasts=forecasts,
            totals=list(starmap(self._total, totals.items())),
            nowcasts=nowcasts,
        )
        earlier = max((len(nowcast.time) for nowcast in nowcasts), default=0)
        steps = self._origin + 1 + np.arange(-earlier, request.horizon)
        return Forecast(answer, schema.calendar.times(steps))

    def _check_totals(self) -> None:
        by, schema = self.request.total_by, self.model.schema
        if by is not None and schema.is_var:
            raise InputError(
                "total_by is not for a VAR. Ask for `paths`, which are joint over a series' "
                "targets, and add those up."
            )
        if unknown := [name for name in by or () if name not in schema.factors]:
            raise InputError(f"total_by: {unknown[0]!r} is not among {list(schema.factors)}.")
        if by is not None:
            groups = {self._group(self._traits(key)) for key in self._asked()}
            limits.TOTALS.check(len(groups) * self.request.horizon)

    def _traits(self, key: Key) -> Traits:
        model = self.model
        return self._new[key] if key in self._new else model.roster[model.positions[key]].traits

    def _group(self, traits: Traits) -> Key:
        return tuple(traits.factors.get(name, "") for name in self.request.total_by or ())

    def _total(self, group: Key, versions: list[Paths]) -> SeriesForecast:
        request, schema = self.request, self.model.schema
        levels = zip(request.total_by or (), group, strict=True)
        record = {name: schema.level(name, level) for name, level in levels}
        labels = {"series": record, "target": schema.target, "time": self._time}
        paths = _compared(versions, request.scale, record)
        return self._summary.ahead(paths, scale=request.scale, **labels)

    def _scale(self, key: Key, target: str, notes: list[str]) -> Scale:
        """A VAR mixes amounts with rates, and a rate that may cross zero has no growth."""
        schema = self.model.schema
        if self.request.scale == "growth" and schema.is_var:
            described = self.model.description.members[self.model.positions[key]]
            if described.targets[schema.targets.index(target)].transform == "none":
                remark = f"{target} is not logged, so it is given as its change and not in percent."
                notes.append(about(schema.key_record(key), remark))
                return "change"
        return self.request.scale

    def _paths(
        self, skipped: list[Skipped], notes: list[str]
    ) -> Iterator[tuple[Key, Traits, str, list[Paths]]]:
        model, request, origin = self.model, self.request, self._origin
        calendar, population = model.schema.calendar, model.population
        future = self._rows(request.future, "future")
        baseline = None if request.baseline is None else self._rows(request.baseline, "baseline")
        coupling = model.coupling
        index = population.index_paths(origin + request.horizon) if population else None
        long_ago = min(max(calendar.period("year") or 52, 3), MAX_HORIZON)
        for key in self._asked():
            record, history = model.schema.key_record(key), self._history.get(key)
            entry = None if key in self._new else model.roster[model.positions[key]]
            ends = [*([entry.end] if entry else []), *([history.steps[-1]] if history else [])]
            if origin - (end := max(ends, default=origin)) > long_ago:
                if entry and request.total_by is not None and model.end - end <= long_ago:
                    late = f"history reaches {listed(calendar, [origin])}, too late for the total."
                    raise InputError(
                        about(record, f"{late} Check its times, or give this one's too.")
                    )
                skipped.append(Skipped(series=record, reason=f"ended {listed(calendar, [end])}"))
                continue
            traits = self._traits(key)
            with naming(record):
                outlook = (
                    model.members[model.positions[key]].outlook(history)
                    if entry
                    else self._newcomer(key, (baseline or future).get(key))
                )
                shared = (
                    Shared(coupling.keys(traits), coupling.weights, index) if coupling else None
                )
                planned, remarks = self._by_target(outlook, future.get(key), shared)
                versions = [planned]
                if baseline is not None:
                    with naming({"in": "baseline"}):
                        versions.append(self._by_target(outlook, baseline.get(key), shared)[0])
            if entry and not entry.passed:
                remarks = [*remarks, "The fit did not pass the gate; see the diagnostics."]
            notes += [about(record, remark) for remark in remarks]
            for target in model.spec.data.targets:
                yield key, traits, target, [version[target] for version in versions]

    def _by_target(
        self,
        outlook: Outlook | CountOutlook | VarOutlook,
        future: Rows | None,
        shared: Shared | None,
    ) -> tuple[dict[str, Paths], list[str]]:
        ahead, split = (future, self._origin, self.request.horizon), self.request.components
        if isinstance(outlook, VarOutlook):
            return outlook.paths(*ahead, split)
        paths, notes = outlook.paths(*ahead, shared, split)
        return {self.model.schema.target: paths}, notes

    def _newcomer(self, key: Key, planned: Rows | None) -> Outlook | CountOutlook:
        model, traits = self.model, self._new[key]
        series = newcomers.first_rows(
            model.spec, model.schema, key, self._history.get(key), self._origin
        )
        if (rates := model.kin.rates(traits)) is not None:
            return CountOutlook.checked(model.spec, series, np.resize(rates, 2 * DRAWS))
        if model.population is None:
            raise InputError(
                "new_members needs a model that has learned from several series that vary."
            )
        about_it = series, traits, model.kin.siblings(traits), planned
        return newcomers.Newcomer(model.spec, model.schema, model.population, *about_it).outlook()

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self.request)

    @cached_property
    def _time(self) -> list[str | int]:
        return self.model.schema.calendar.labels(self._origin + 1 + np.arange(self.request.horizon))

    @cached_property
    def _new(self) -> dict[Key, Traits]:
        return self.model.new_members(self.request.new_members)

    @cached_property
    def _history(self) -> dict[Key, Rows]:
        return self._rows(self.request.history, "history")

    @cached_property
    def _origin(self) -> int:
        origin = max([self.model.end, *(int(rows.steps[-1]) for rows in self._history.values())])
        first = min(
            [origin, *(int(rows.steps[0]) for k, rows in self._history.items() if k in self._new)]
        )
        for step, far in ((origin, origin - self.model.end), (first, origin - first)):
            if far > MAX_HORIZON:
                raise InputError(
                    f"history reaches {listed(self.model.schema.calendar, [step])}, over "
                    f"{MAX_HORIZON} periods from the fitted data's end. Check its times, or refit."
                )
        return origin

    def _asked(self) -> list[Key]:
        request = self.request
        if request.series is None and not request.new_members:
            return list(self.model.positions)
        return [*self.model.keys(request.series or []), *self._new]

    def _unfitted(self) -> list[Skipped]:
        if self.request.series is not None or self.request.new_members:
            return []
        failed = (m for m in self.model.diagnostics.members if m.method == "none")
        return [Skipped(series=member.series, reason=member.reasons[0]) for member in failed]

    def _rows(self, records: list[dict[str, object]], field: str) -> dict[Key, Rows]:
        rows = self.model.schema.rows(records, field)  # type: ignore[arg-type]
        for key in rows:
            if key not in self.model.positions and key not in self._new:
                raise InputError(
                    f"{field} has rows of an unknown series, {self.model.nearest(key)} "
                    "A new series is declared in new_members."
                )
        return rows


def _compared(versions: list[Paths], scale: Scale, record: dict[str, str | int]) -> Paths:
    """The paths under `future`, less those under any baseline."""
    if scale == "level":
        return reduce(sub, versions)
    with naming(record):
        return reduce(sub, (version.on(scale) for version in versions))
