"""A fleet's index as one more regressor of each member."""

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.components import Part, State, Window
from posterity_models.value import Value

NAME = "fleet index"


class FleetIndex(Value):
    """Past its ends the index stands still. A forecast adds its simulated moves afterwards."""

    start: int
    values: tuple[float, ...]
    """Less its recent mean, and divided by `sd`."""
    sd: float
    reach: float = 0
    """How far this member usually moves, in its own units, when the index moves by 1."""

    @property
    def end(self) -> int:
        return self.start + len(self.values) - 1

    def unseen(self, steps: Ints) -> Floats:
        """The variance that the member's level takes over in each period after the index ends."""
        change = np.mean(np.diff(self.values[-100:]) ** 2) * (self.sd * self.reach) ** 2
        return np.asarray(change * (steps > self.end))

    def states(self) -> list[State]:
        return [State(NAME, (Part("signal", NAME), 1), unit=self.sd)]

    def loadings(self, window: Window) -> Floats:
        return np.take(self.values, window.steps - self.start, mode="clip")[:, None]
