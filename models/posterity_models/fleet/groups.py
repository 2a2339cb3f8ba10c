"""How members are grouped: the terms of the hierarchy, their levels, and the attributes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.spec.model import ModelSpec
from posterity_models.tables import Schema, Traits
from posterity_models.value import Value

type Level = tuple[str, ...]


class Term(Value):
    """One factor, or an interaction of several."""

    factors: tuple[str, ...]
    levels: tuple[Level, ...]

    @property
    def name(self) -> str:
        return ":".join(self.factors)

    @cached_property
    def positions(self) -> dict[Level, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def level(self, traits: Traits) -> Level:
        """A factor that is unknown is blank."""
        return tuple(traits.factors.get(name, "") for name in self.factors)


class Attribute(Value):
    name: str
    center: float
    sd: float


class Groups(Value):
    terms: tuple[Term, ...]
    attributes: tuple[Attribute, ...]

    @classmethod
    def of(
        cls, spec: ModelSpec, schema: Schema, members: Sequence[Traits]
    ) -> tuple[Self, list[str]]:
        """Keep what can be told apart from the mean and from the members' own effects."""
        named = schema.keys if spec.groups is None else spec.groups
        terms, attributes, notes = [], [], []
        for name in named:
            factors = (name,) if spec.groups is None else tuple(n.strip() for n in name.split(":"))
            levels = sorted(set(map(Term(factors=factors, levels=()).level, members)))
            if 1 < len(levels) < len(members):
                terms.append(Term(factors=factors, levels=tuple(levels)))
            elif spec.groups is not None:
                fault = "one level" if len(levels) == 1 else "a level for each member"
                notes.append(f"The group {name} has {fault}, so it is left out.")
        for name in spec.attributes:
            values = np.array([m.attributes[name] for m in members if name in m.attributes])
            if len(values) and np.ptp(values) > 0:
                attributes.append(Attribute(name=name, center=values.mean(), sd=values.std()))
            else:
                notes.append(f"The attribute {name} does not vary, so it is left out.")
        return cls(terms=tuple(terms), attributes=tuple(attributes)), notes

    def codes(self, members: Sequence[Traits]) -> Ints:
        """(term, member): the position of each member's level."""
        codes = [[term.positions[term.level(m)] for m in members] for term in self.terms]
        return np.array(codes, np.int64).reshape(len(self.terms), len(members))

    def rows(self, members: Sequence[Traits]) -> Ints:
        """The same among the levels of all terms, one term after another."""
        counts = [len(term.levels) for term in self.terms]
        return np.asarray(self.codes(members) + np.cumsum([0, *counts])[:-1, None])

    def numbers(self, members: Sequence[Traits]) -> Floats:
        """(member, attribute), standardised; NaN where unknown."""
        return np.array(
            [
                [(m.attributes.get(a.name, np.nan) - a.center) / a.sd for a in self.attributes]
                for m in members
            ]
        ).reshape(len(members), len(self.attributes))
