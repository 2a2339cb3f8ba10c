"""What each group and attribute does to a member."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import BaseModel

from posterity_models import limits
from posterity_models.arrays import Floats
from posterity_models.errors import InputError
from posterity_models.fleet.groups import Level
from posterity_models.forecast import label, quantiles_of
from posterity_models.request import EffectsRequest
from posterity_models.spec import Spec
from posterity_models.tables import Schema, Traits

if TYPE_CHECKING:
    from posterity_models.fleet.population import Population


class Effect(BaseModel):
    factor: str
    level: str | int | None
    """None for an attribute, whose effect is per unit."""
    term: str
    scale: str
    new: bool
    mean: float
    quantiles: dict[str, float]


class Effects(BaseModel):
    effects: list[Effect]

    def frame(self) -> pd.DataFrame:
        rows = [e.model_dump(exclude={"quantiles"}) | e.quantiles for e in self.effects]
        return pd.DataFrame(rows, columns=None if rows else list(Effect.model_fields)[:-1])


def summarise(
    spec: Spec,
    schema: Schema,
    population: "Population",
    members: Sequence[Traits] | None,
    request: EffectsRequest,
) -> Effects:
    """For the levels of `members`, or with None for all that the fit saw."""
    features = population.summary.features
    terms = features.names if request.terms is None else request.terms
    if unknown := [term for term in terms if term not in features.names]:
        raise InputError(
            f"terms: {unknown[0]!r} is not pooled. Choose from {list(features.names)}."
        )
    groups = population.summary.groups.terms
    levels = sum(len(term.levels if members is None else members) for term in groups)
    limits.NUMBERS.check(levels * len(terms) * (1 + len(request.quantiles)))
    usual, rows = (
        "log" if features.link.multiplies else "additive",
        list(map(features.names.index, terms)),
    )
    own = {"volatility": "log"} | {term: "coefficient" for term in terms if term.startswith("lag ")}
    scales = [own.get(term, usual) for term in terms]
    units = np.array([1 if term in own else features.link.unit for term in terms])[:, None]
    effects = []
    for factor, level, new, draws in _draws(spec, schema, population, members, request):
        chosen = draws[rows] * units
        summaries = chosen.mean(axis=1).tolist(), quantiles_of(chosen, request.quantiles).T.tolist()
        for term, scale, mean, quantiles in zip(terms, scales, *summaries, strict=True):
            effects.append(
                Effect(
                    factor=factor,
                    level=level,
                    term=term,
                    scale=scale,
                    new=new,
                    mean=mean,
                    quantiles=dict(zip(map(label, request.quantiles), quantiles, strict=True)),
                )
            )
    return Effects(effects=effects)


def _draws(
    spec: Spec,
    schema: Schema,
    population: "Population",
    members: Sequence[Traits] | None,
    request: EffectsRequest,
) -> Iterator[tuple[str, str | int | None, bool, Floats]]:
    """Each factor, level, whether it is new, and its (feature, draw)."""
    summary = population.summary
    versus = schema.traits(request.versus, "versus") if request.versus else Traits()

    def whole(draws: Floats) -> Floats:
        """Volatility follows the size too."""
        draws = draws.astype(float)
        draws[1] += summary.size_slope * draws[0]
        return draws

    compared = [term for term in summary.groups.terms if "" not in term.level(versus)]
    if request.versus and not compared:
        names = [term.name for term in summary.groups.terms]
        raise InputError(f"versus names no level of the model's groups, {names}.")
    for n, term in enumerate(summary.groups.terms):
        if request.versus and term not in compared:
            continue
        levels: Sequence[Level] = term.levels
        if members is not None:
            levels = [level for level in dict.fromkeys(map(term.level, members)) if "" not in level]
        if request.versus:
            other = term.level(versus)
            if other not in term.positions and other not in levels:
                raise InputError(f"versus: {term.name} has no level {':'.join(other)!r}.")
            origin = population.effect(spec, n, other)
        else:
            origin = population.observed_mean(n) * (request.relative_to == "observed")
        for level in levels:
            name = schema.level(term.name, ":".join(level))
            draws = whole(population.effect(spec, n, level) - origin)
            yield term.name, name, level not in term.positions, draws
    for n, attribute in enumerate(() if request.versus else summary.groups.attributes):
        yield attribute.name, None, False, whole(population.explained.slopes[:, n] / attribute.sd)
