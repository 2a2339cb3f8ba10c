"""What a fleet has learned about members in general."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.fleet.features import Features
from posterity_models.fleet.groups import Groups, Level
from posterity_models.fleet.importance import Normal
from posterity_models.regression.design import Design
from posterity_models.regression.outlook import DRAWS, seed_for
from posterity_models.spec import Spec
from posterity_models.tables import Traits
from posterity_models.value import Value


class Explained(NamedTuple):
    """The hierarchy's draws, each (..., draw), and (feature, ..., draw) once stacked."""

    mean: Floats
    own: Floats  # the sd of a member's own effect
    scales: Floats  # (term, draw)
    slopes: Floats  # (attribute, draw)
    effects: Floats  # (level, draw), term after term, relative to the population

    def predicted(self, rows: Ints, numbers: Floats) -> Floats:
        """(member, draw) for one feature, from (term, member) rows of `effects`."""
        return np.asarray(self.mean + self.effects[rows].sum(axis=0) + numbers @ self.slopes)


class Summary(Value):
    """The part of a population that is stored as JSON."""

    design: Design
    groups: Groups
    features: Features
    size_slope: float
    """Volatility is pooled less this multiple of the size: small members are rougher."""


@dataclass(frozen=True)
class Population:
    summary: Summary
    explained: Explained
    variances: Normal
    shares: Floats  # of shocks: see `shocks.correlations`

    def first_row(self, term: int) -> int:
        return sum(len(earlier.levels) for earlier in self.summary.groups.terms[:term])

    def effect(self, spec: Spec, term: int, level: Level, owner: tuple[str, ...] = ()) -> Floats:
        """(feature, draw). A new level's draw follows from its name, so members share it.

        A level that is partly unknown is drawn for its `owner` alone.
        """
        group = self.summary.groups.terms[term]
        if level in group.positions:
            return self.explained.effects[:, self.first_row(term) + group.positions[level]]
        name = (group.name, *level, *(owner if "" in level else ()))
        scales = self.explained.scales[:, term]
        normals = np.random.default_rng([*seed_for(spec, name), 4]).standard_normal(scales.shape)
        return scales * normals

    def predicted(self, spec: Spec, key: tuple[str, ...], traits: Traits) -> Floats:
        """(feature, draw) for a new member, without its own effect."""
        groups, explained = self.summary.groups, self.explained
        unknown = np.random.default_rng([*seed_for(spec, key), 5]).standard_normal(
            (len(groups.attributes), DRAWS)
        )
        numbers = groups.numbers([traits]).T
        total = explained.mean + (
            explained.slopes * np.where(np.isnan(numbers), unknown, numbers)
        ).sum(1)
        for n, term in enumerate(groups.terms):
            total = total + self.effect(spec, n, term.level(traits), key)
        return np.asarray(total, float)
