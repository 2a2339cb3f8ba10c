"""Which fitted members a new one resembles."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.roster import Entry
from posterity_models.tables import Traits


class Siblings(NamedTuple):
    """Of the members with a regression that are most like a new one."""

    least: float
    """Their smallest observation."""
    typical: Floats
    """(sibling, segment, 2): see `Entry.typical`."""


class Kin:
    """The roster by level, so that a new member costs little however large the fleet."""

    def __init__(self, roster: Sequence[Entry]) -> None:
        holders = defaultdict(list)
        for position, entry in enumerate(roster):
            for level in entry.traits.factors.items():
                holders[level].append(position)
        self._holders = {level: np.array(positions) for level, positions in holders.items()}
        self._implied = cache(lambda level: _common([roster[n].traits for n in holders[level]]))
        self._rates = np.array([entry.rate for entry in roster], float)
        self._regressions = np.flatnonzero(np.isnan(self._rates))
        self._least = np.array([entry.least for entry in roster if entry.rate is None])
        self._typical = np.array([entry.typical for entry in roster if entry.rate is None])

    def completed(self, traits: Traits) -> Traits:
        """Fill in what a known level implies: a store's income, or a region's state."""
        factors, attributes = traits.factors, traits.attributes
        for level in traits.factors.items():
            if len(self._holders.get(level, ())) > 1:
                implied = self._implied(level)
                factors, attributes = implied.factors | factors, implied.attributes | attributes
        return Traits(factors=factors, attributes=attributes)

    def rates(self, traits: Traits) -> Floats | None:
        """The recent means of the members most like it, if most of those have the count model."""
        rates = self._rates[_most(self._shared(traits))]
        counted = rates[~np.isnan(rates)]
        return counted if 2 * len(counted) > len(rates) and len(self._rates) > 1 else None

    def siblings(self, traits: Traits) -> Siblings:
        nearest = _most(self._shared(traits)[self._regressions])
        return Siblings(self._least[nearest].min(), self._typical[nearest])

    def _shared(self, traits: Traits) -> Ints:
        """How many levels each member has in common with it."""
        counts = np.zeros(len(self._rates), np.int64)
        for level in traits.factors.items() & self._holders.keys():
            counts[self._holders[level]] += 1
        return counts


def _most(counts: Ints) -> Ints:
    return np.flatnonzero(counts == counts.max())


def _common(members: list[Traits]) -> Traits:
    def agreed[T](mappings: list[dict[str, T]]) -> dict[str, T]:
        return {k: v for k, v in mappings[0].items() if all(m.get(k) == v for m in mappings)}

    return Traits(
        factors=agreed([one.factors for one in members]),
        attributes=agreed([one.attributes for one in members]),
    )
