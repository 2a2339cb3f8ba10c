"""The quantities that members share, on scales that let small and large members be compared."""

from collections.abc import Collection, Sequence
from typing import Self

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.components import State
from posterity_models.kernels.system import cholesky
from posterity_models.regression.design import Quirks, System
from posterity_models.spec.model import Transform
from posterity_models.tables import Series
from posterity_models.value import Value

_SAMPLED = 100  # Members in which columns are compared.
_HARMONICS = 6  # Of each season; higher ones are left to each member.


class Link(Value):
    """Effects multiply, on the log scale, unless the series take both signs. Then they add."""

    multiplies: bool
    unit: float = 1.0
    """Where effects add: a typical member's scale."""

    def size(self, transform: Transform, level: Floats) -> Floats:
        """From a level on the transformed scale."""
        if not self.multiplies or transform == "log":
            return level / self.unit
        return np.log(level) * (2 if transform == "sqrt" else 1)

    def level(self, transform: Transform, size: Floats) -> Floats:
        if not self.multiplies or transform == "log":
            return size * self.unit
        return np.exp(size / (2 if transform == "sqrt" else 1))

    def reach(self, transform: Transform, level: Floats) -> Floats:
        """How far the transformed series moves for one unit of size: d level / d size."""
        if not self.multiplies or transform == "log":
            return np.full_like(level, self.unit)
        return level / (2 if transform == "sqrt" else 1)


class Features(Value):
    """Size, volatility, and the pooled states. A coefficient is in units of size."""

    link: Link
    states: tuple[str, ...]

    @classmethod
    def of(cls, system: System, link: Link, redundant: Collection[str]) -> Self:
        return cls(link=link, states=tuple(state.name for state in pooled(system, redundant)))

    @property
    def names(self) -> tuple[str, ...]:
        return ("size", "volatility", *self.states)


def pooled(system: System, redundant: Collection[str] = ()) -> list[State]:
    return [state for state in system.states if _shared(state) and state.name not in redundant]


def redundant_states(system: System, fleet: Sequence[Series]) -> frozenset[str]:
    """Those whose column is, within members, a sum of earlier ones. No data could measure them."""
    states = [state for state in pooled(system) if not (state.slope or state.lag)]
    columns, blocks = [system.states.index(state) for state in states], []
    longest = max(fleet, key=lambda series: len(series.target))
    for series in (longest, *fleet[:: -(-len(fleet) // _SAMPLED)]):
        rows = system.rows(series, Quirks())
        block = rows.loadings[~np.isnan(series.target)][:, columns]
        blocks.append(block - block.mean(axis=0))
    table = np.vstack(blocks)
    factor = cholesky(table.T @ table / len(table) + 1e-12 * np.eye(len(states)), len(states))
    return frozenset(
        s.name for s, left in zip(states, factor.diagonal(), strict=True) if left < 1e-4
    )


def _shared(state: State) -> bool:
    if state.name.startswith("season ") and state.unit is None:
        return int(state.name.rpartition(" ")[2]) <= _HARMONICS
    return bool(state.first and not state.persistence and state.first[0].name != "peaks")


def per_feature(state: State, reach: Floats | float, unit: Floats | float) -> Floats | float:
    """What a state is, in a member's own units, when its feature is 1."""
    return 1.0 if state.lag else reach / unit * (state.unit or 1)
