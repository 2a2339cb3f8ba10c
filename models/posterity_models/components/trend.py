"""The level and what moves it.

level[t + 1] = level[t] + slope[t] + drift + shock, where slope and ar are AR(1) around zero.
The stationary trend is an AR(1) around the intercept, and takes a share of the signal's variance.
"""

from functools import lru_cache
from typing import Literal

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.components import Part, Persistence, State, Window
from posterity_models.draws import DRAWS
from posterity_models.value import Value

type Term = Literal["level", "slope", "drift", "ar", "stationary"]

_STATES: dict[Term, State] = {
    "level": State("level", step=(Part("residual", "level"), 1), diffuse=True),
    "slope": State(
        "slope",
        first=(Part("signal", "slope"), 1),
        persistence=Persistence("slope", "slope"),
        slope=True,
    ),
    "drift": State("drift", first=(Part("signal", "drift"), 1), slope=True),
    "ar": State("ar", step=(Part("residual", "ar"), 1), persistence=Persistence("ar", "ar")),
    "stationary": State(
        "stationary trend",
        first=(Part("signal", "stationary trend"), 1),
        persistence=Persistence("coefficient", "stationary trend"),
    ),
}
_FADING = np.resize([1, 0, 2, 0.5, 1.5], DRAWS)


class Trend(Value):
    """Without "level" among its terms, the first state is a constant intercept."""

    terms: tuple[Term, ...]

    def states(self) -> list[State]:
        intercept = [] if "level" in self.terms else [State("intercept", diffuse=True)]
        return intercept + [_STATES[term] for term in self.terms]

    def loadings(self, window: Window) -> Floats:
        return np.tile([float(not state.slope) for state in self.states()], (len(window.steps), 1))


@lru_cache(maxsize=512)
def fading(seen: int) -> Floats:
    """Each draw's φ for a drift that was seen for so many periods.

    It fades by about 1 / seen a period. As nobody knows that it will, a fifth of the draws keep it.
    """
    return np.asarray(1 - _FADING / seen)
