"""Shocks that members share, so that a total is as well calibrated as its parts.

A member's shock is √ρ₀ times one common to all, plus √ρ times one for each of its groups, plus its
own. The noise has one set of ρ, and the shocks that move the level another.
"""

from functools import lru_cache, partial

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.draws import key_for
from posterity_models.fleet.groups import Groups
from posterity_models.spec import Spec
from posterity_models.tables import Traits

_MOST = 0.98  # Of a shock's variance that may be shared.


def correlations(shocks: Floats, weights: Floats, codes: Ints) -> Floats:
    """(2, 1 + term): the ρ of the noise and of the level, from (2, member, period) smoothed shocks.

    Large members weigh more, as they do in a total. A smoothed level shock is about half noise.
    """
    codes = np.vstack([np.zeros(len(weights), np.int64), codes])
    noise, smoothed = (_shares(kind, weights, codes) for kind in shocks)
    shares = np.array([noise, np.maximum(2 * smoothed - noise, 0)])
    return np.asarray(shares * _MOST / np.maximum(shares.sum(axis=1, keepdims=True), _MOST))


def _shares(shocks: Floats, weights: Floats, codes: Ints) -> Floats:
    """Match, for each term, the summed products over pairs of members that share its level."""
    from scipy.optimize import nnls

    seen = shocks != 0
    rms = np.sqrt((shocks**2).sum(axis=1) / np.maximum(seen.sum(axis=1), 1))
    weights = weights / max(weights.max(), 1e-300)
    scaled, present = shocks * (weights / np.maximum(rms, 1e-12))[:, None], seen * weights[:, None]

    def pairs(values: Floats, levels: Ints) -> float:
        _, compact = np.unique(levels, return_inverse=True)
        sums = np.zeros((compact.max() + 1, values.shape[1]))
        np.add.at(sums, compact, values)
        return float((sums**2).sum() - (values**2).sum())

    counts = np.array([[pairs(present, a * len(weights) + b) for b in codes] for a in codes])
    products, own = np.array([pairs(scaled, levels) for levels in codes]), counts.diagonal()
    scale = np.where(own > 1e-9, 1 / np.maximum(own, 1e-9), 0)
    # Taking out the fleet's index leaves members slightly opposed. Unless the share of all may be
    # negative, that would come off the groups' shares.
    matrix = np.column_stack([counts, -counts[:, 0]]) * scale[:, None]
    return np.asarray(nnls(matrix, products * scale)[0][:-1])


class Coupling:
    """The sources of members' shocks: their own, the whole fleet, and each of their groups."""

    def __init__(self, spec: Spec, groups: Groups, shares: Floats) -> None:
        by_kind = np.array([shares[0], shares[1], shares[1], shares.mean(axis=0)])
        self.weights = np.sqrt(np.column_stack([1 - by_kind.sum(axis=1), by_kind]))
        """(`SHOCKS`, source)."""
        self._terms, self._key = (
            groups.terms,
            lru_cache(10_000)(partial(key_for, spec, use="group")),
        )

    def keys(self, traits: Traits) -> list[int]:
        """Those of the sources that it shares."""
        levels = ((term.name, *term.level(traits)) for term in self._terms)
        return [self._key(name) for name in (("all",), *levels)]
