"""A forecast before it is summarised: joint paths, and what they are made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.errors import InputError

type Scale = Literal["level", "change", "growth"]


@dataclass(frozen=True)
class Paths:
    """One target's, in the user's units."""

    values: Floats
    """(1 + horizon, path). The first row is the origin's."""
    components: dict[str, Floats] = field(default_factory=dict)
    """(horizon,) by name, if they were asked for. They add up to the paths' mean."""

    def __add__(self, other: Self) -> "Paths":
        return self._joined(other, np.add)

    def __sub__(self, other: Self) -> "Paths":
        return self._joined(other, np.subtract)

    def on(self, scale: Scale) -> "Paths":
        """As changes from the period before, in the user's units or in percent."""
        if scale == "level":
            return self
        changes = np.diff(self.values, axis=0, prepend=self.values[:1])
        if scale == "growth":
            if not (self.values[:-1] > 0).all():
                raise InputError(
                    "scale: growth needs values above zero, and some paths have others. Use "
                    "scale: change, or fit with model.transform: log. A new member needs history."
                )
            changes[1:] *= 100 / self.values[:-1]
        return Paths(changes)

    def _joined(self, other: Self, join: np.ufunc) -> "Paths":
        own, theirs = self.components, other.components
        components = {name: join(own.get(name, 0), theirs.get(name, 0)) for name in own | theirs}
        return Paths(join(self.values, other.values), components)


def apportioned(
    terms: Mapping[str, Floats], restore: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """Mean contributions in the user's units, of (time, path) terms that add up before `restore`.

    The first term is the base, and is restored alone. In each path, the others share the step from
    there to the restored sum in proportion to their size. `restore` may work in place.
    """
    (name, base), *rest = terms.items()
    total, start = sum((term for _, term in rest), np.zeros_like(base)), restore(base.copy())
    step = np.where(np.abs(total) < 1e-7, 1e-7, total)
    slope = (restore(np.add(base, step, order="C")) - start) / step
    return {name: start.mean(axis=1)} | {name: (slope * term).mean(axis=1) for name, term in rest}
