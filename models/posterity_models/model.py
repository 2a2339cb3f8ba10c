"""A fitted model: a fleet of one or more series that answers questions."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from posterity_models import limits, storage, warming
from posterity_models.answering import Question
from posterity_models.assessment.report import Assessment
from posterity_models.description import Description
from posterity_models.diagnostics import Diagnostics
from posterity_models.effort import Workload
from posterity_models.errors import InputError, NotFoundError
from posterity_models.fleet.effects import Effects, summarise
from posterity_models.fleet.kin import Kin
from posterity_models.fleet.population import Population
from posterity_models.fleet.shocks import Coupling
from posterity_models.forecast import Forecast
from posterity_models.learned import Estimate, Learned
from posterity_models.request import EffectsRequest, ForecastRequest, ImpulseRequest, LearnedRequest
from posterity_models.roster import AnyMember, Entry
from posterity_models.spec import Spec
from posterity_models.tables import Key, Schema, Traits, select
from posterity_models.var import responses
from posterity_models.var.member import VarMember
from posterity_models.var.responses import Responses

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    spec: Spec
    schema: Schema
    digest: str
    """A hash of the data that it was fitted to."""
    description: Description
    diagnostics: Diagnostics
    roster: tuple[Entry, ...]
    members: Sequence[AnyMember]
    """In the roster's order."""
    population: Population | None

    def forecast(self, horizon: int, **fields: Any) -> pd.DataFrame:
        """A long table of forecasts. Takes `ForecastRequest`'s fields; tables may be data frames.

        The answer's notes and skipped series are in the table's `attrs`.
        """
        for name in ("history", "future", "baseline"):
            if isinstance(table := fields.get(name), pd.DataFrame):
                limits.ROWS.check(len(table))
                fields[name] = self._records(table)
        return self.answer(ForecastRequest(horizon=horizon, **fields)).frame()

    def answer(self, request: ForecastRequest) -> Forecast:
        self._workload.check(request)
        return Question(self, request).forecast()

    def effort(self, request: ForecastRequest) -> float:
        """About how many milliseconds `answer` will take. This takes a few microseconds."""
        return self._workload.milliseconds(request)

    def effects(self, **fields: Any) -> pd.DataFrame:
        """A table of the groups' and attributes' effects. Takes `EffectsRequest`'s fields."""
        return self.explain(EffectsRequest(**fields)).frame()

    def explain(self, request: EffectsRequest) -> Effects:
        groups = self.population and self.population.summary.groups
        if not self.population or not groups or not (groups.terms or groups.attributes):
            raise InputError(
                "The model has no groups or attributes. Fit several series, and name what they "
                "share in model.groups or model.attributes."
            )
        members = [self.roster[self.positions[k]].traits for k in self.keys(request.series or [])]
        members += self.new_members(request.new_members).values()
        chosen = members if request.series is not None or members else None
        return summarise(self.spec, self.schema, self.population, chosen, request)

    def learned(self, **fields: Any) -> pd.DataFrame:
        """A table of R² and the coefficients. Takes `LearnedRequest`'s fields."""
        return self.report(LearnedRequest(**fields)).frame()

    def report(self, request: LearnedRequest) -> Learned:
        schema, estimates, periods = self.schema, [], 0
        for member in self._some(request.series):
            record = schema.key_record(member.series.key)
            for finding in member.findings(request.quantities):
                periods += 1 if finding.steps is None else len(finding.steps)
                limits.NUMBERS.check(periods * (1 + len(request.quantiles)))
                estimates.append(Estimate.of(finding, record, schema.calendar, request))
        return Learned.model_construct(time_column=schema.time, estimates=estimates)

    def impulse_responses(self, horizon: int, **fields: Any) -> pd.DataFrame:
        """A table of a VAR's responses to shocks. Takes `ImpulseRequest`'s fields."""
        return self.respond(ImpulseRequest(horizon=horizon, **fields)).frame()

    def respond(self, request: ImpulseRequest) -> Responses:
        if not self.schema.is_var:
            raise InputError("Impulse responses need a VAR. List several columns in data.target.")
        count, series = len(self.schema.targets), len(request.series or self.roster)
        pairs = series * count * (len(request.impulses or ()) or count)
        limits.NUMBERS.check(pairs * (request.horizon + 1) * (1 + len(request.quantiles)))
        members = (one for one in self._some(request.series) if isinstance(one, VarMember))
        return Responses.model_construct(
            responses=[one for member in members for one in responses.of(member, request)]
        )

    def _some(self, series: list[dict[str, Any]] | None) -> Iterator[AnyMember]:
        keys = list(self.positions) if series is None else self.keys(series)
        limits.REPORTED.check(len(keys))
        return (self.members[self.positions[key]] for key in keys)

    @cached_property
    def posterior(self) -> "xr.DataTree":
        """The draws, for ArviZ. A table with key columns adds the dimension `member`."""
        from posterity_models.posterior import tree

        return tree(self.members, named=bool(self.schema.keys))

    @cached_property
    def assessment(self) -> Assessment:
        """PSIS-LOO, calibration and sensitivity to the prior."""
        from posterity_models.assessment.validation import assess

        return assess(self)

    def warm(self) -> None:
        """Load the code that forecasts use, so that the first one is as quick as the rest."""
        warming.warm(self)

    def save(self, folder: str | Path) -> None:
        storage.write(Path(folder), self)

    @classmethod
    def load(cls, folder: str | Path, memory_limit: int = 2**30) -> Self:
        """Members are read when they are asked for, and about `memory_limit` bytes of them kept."""
        return cls(**storage.read(Path(folder), memory_limit))

    def __repr__(self) -> str:
        verdict = "passed" if self.diagnostics.passed else "failed"
        return f"<Model {self.spec.name!r}: {len(self.roster)} series, {verdict} the gate>"

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {entry.key: position for position, entry in enumerate(self.roster)}

    @property
    def specimen(self) -> AnyMember:
        """A member with the model's own components, if any has more than the count model."""
        return self.members[next((n for n, e in enumerate(self.roster) if e.rate is None), 0)]

    @cached_property
    def kin(self) -> Kin:
        return Kin(self.roster)

    @cached_property
    def coupling(self) -> Coupling | None:
        if not (population := self.population):
            return None
        return Coupling(self.spec, population.summary.groups, population.shares)

    @cached_property
    def _workload(self) -> Workload:
        return Workload.of(self)

    @cached_property
    def end(self) -> int:
        return max(entry.end for entry in self.roster)

    def keys(self, series: list[dict[str, Any]]) -> list[Key]:
        """The fitted series that a request names. A typo never becomes a new member."""
        keys = [self.schema.key(item, f"series[{n}]") for n, item in enumerate(series)]
        for key in keys:
            if key not in self.positions:
                raise NotFoundError(f"There is no series {self.nearest(key)}")
        return list(dict.fromkeys(keys))

    def new_members(self, records: list[dict[str, Any]]) -> dict[Key, Traits]:
        limits.NEW_MEMBERS.check(len(records))
        members: dict[Key, Traits] = {}
        for n, record in enumerate(records):
            if self.schema.is_var:
                raise InputError("new_members is not for a VAR, whose series are fitted apart.")
            if not self.schema.keys:
                raise InputError("new_members needs a model that has learned from several series.")
            key, traits = self.schema.member(record, place := f"new_members[{n}]")
            if key in self.positions:
                raise InputError(f"{place} is a fitted series. Ask for it under series.")
            if key in members:
                raise InputError(f"{place} repeats an earlier member. List each once.")
            members[key] = self.kin.completed(traits)
        return members

    def _records(self, table: pd.DataFrame) -> Any:
        """A frame may be laid out as the fitted one was; one that is already plain is quicker."""
        schema = self.schema
        plain = (
            {schema.time}
            <= set(table)
            <= {schema.time, *schema.targets, *schema.keys, *schema.regressors}
        )
        return (
            table
            if table.empty or (plain and not self.spec.data.where)
            else select(table, self.spec)
        )

    def nearest(self, key: Key) -> str:
        """A key that is unknown, and the fitted ones most like it, for a message."""

        def spelled(key: Key) -> str:
            return ", ".join(f"{n}={v}" for n, v in zip(self.schema.keys, key, strict=True))

        close = difflib.get_close_matches(spelled(key), map(spelled, self.positions), cutoff=0)
        return f"{spelled(key)}. The nearest are: {'; '.join(close)}."
