"""What a fitted model holds, in pieces of bounded size: its outline, its series and their pasts."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import BaseModel, Field

from posterity_models.arrays import Floats
from posterity_models.limits import MAX_HORIZON
from posterity_models.request import Cell
from posterity_models.timeline import held, steps_of
from posterity_models.value import Value

if TYPE_CHECKING:
    from posterity_models.model import Model

MOST_LEVELS = 200
MOST_SERIES = 200
MOST_PERIODS = 10_000
RECENT_PERIODS = 100


class Factor(BaseModel):
    name: str
    count: int
    levels: list[str | int] = Field(description=f"The first {MOST_LEVELS} of `count`.")


class Attribute(BaseModel):
    name: str
    smallest: float | None
    largest: float | None


class Outline(BaseModel):
    """What a request to the model may name."""

    series: int
    frequency: str
    time_column: str
    recent: list[str | int] = Field(description=f"The {RECENT_PERIODS} periods up to the origin.")
    targets: list[str]
    key_columns: list[str]
    factors: list[Factor] = Field(description="The keys, then the other groups.")
    attributes: list[Attribute]
    regressors: dict[str, Literal["given", "last", "model"]] = Field(description="Each's `future`.")
    terms: list[str] = Field(description="What effects can be on; none without groups.")


class SeriesQuery(Value):
    search: str = Field("", max_length=200, description="Words that a key must hold, in any case.")
    offset: int = Field(0, ge=0)
    limit: int = Field(20, ge=1, le=MOST_SERIES)
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")


class SeriesPage(BaseModel):
    matches: int
    series: list[dict[str, str | int]]


class HistoryRequest(Value):
    series: dict[str, Cell] = Field({}, description="The keys of one series.")
    periods: int = Field(200, ge=1, le=MOST_PERIODS, description="How many of its last to give.")
    horizon: int = Field(0, ge=0, le=MAX_HORIZON, description="Periods to list under `ahead`.")
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")


class History(BaseModel):
    series: dict[str, str | int]
    time: list[str | int]
    observed: dict[str, list[float | None]] = Field(description="By target; null if unobserved.")
    regressors: dict[str, float | None] = Field(description="The last known value of each.")
    ahead: list[str | int] = Field(description="The periods after the origin.")


def outline(model: "Model") -> Outline:
    schema, population = model.schema, model.population
    groups = population and population.summary.groups
    grouped = groups and (groups.terms or groups.attributes)
    return Outline(
        series=len(model.roster),
        frequency=schema.calendar.frequency,
        time_column=schema.time,
        recent=schema.calendar.labels(model.end + 1 + np.arange(-RECENT_PERIODS, 0)),
        targets=list(model.spec.data.targets),
        key_columns=list(schema.keys),
        factors=[_factor(model, name) for name in schema.factors],
        attributes=[_attribute(model, name) for name in schema.attributes],
        regressors={name: one.future for name, one in model.spec.model.regressors.items()},
        terms=list(population.summary.features.names) if population and grouped else [],
    )


def search(model: "Model", query: SeriesQuery) -> SeriesPage:
    """Keys that hold a word as a whole level come first: store 1 before store 12."""
    words, found = query.search.casefold().split(), []
    for entry in model.roster:
        levels = [level.casefold() for level in entry.key]
        text = " ".join(levels)
        if all(word in text for word in words):
            found.append((-sum(word in levels for word in words), entry.key))
    found.sort(key=lambda match: match[0])
    page = found[query.offset : query.offset + query.limit]
    return SeriesPage(matches=len(found), series=[model.schema.key_record(key) for _, key in page])


def history(model: "Model", request: HistoryRequest) -> History:
    schema, (key,) = model.schema, model.keys([request.series])
    series, last = model.members[model.positions[key]].series, slice(-request.periods, None)
    columns = np.atleast_2d(series.target[last].T)
    return History(
        series=schema.key_record(key),
        time=schema.calendar.labels(steps_of(series)[last]),
        observed=dict(zip(schema.targets, map(_known, columns), strict=True)),
        regressors=dict(zip(schema.regressors, _known(held(series.regressors)[-1]), strict=True)),
        ahead=schema.calendar.labels(model.end + 1 + np.arange(request.horizon)),
    )


def _factor(model: "Model", name: str) -> Factor:
    levels = list({entry.traits.factors.get(name, ""): None for entry in model.roster})
    known = [model.schema.level(name, level) for level in levels if level]
    return Factor(name=name, count=len(known), levels=known[:MOST_LEVELS])


def _attribute(model: "Model", name: str) -> Attribute:
    given = (entry.traits.attributes for entry in model.roster)
    values = [attributes[name] for attributes in given if name in attributes]
    return Attribute(
        name=name, smallest=min(values, default=None), largest=max(values, default=None)
    )


def _known(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
