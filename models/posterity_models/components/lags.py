"""The target's own past. Lag i has prior variance σ² τ² ψᵢ / var y."""

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.components import Part, State, Window
from posterity_models.value import Value


def lagged(values: Floats, lag: int) -> Floats:
    """Rows moved `lag` periods later, with NaN in front."""
    moved = np.full_like(values, np.nan)
    moved[lag:] = values[: max(len(values) - lag, 0)]
    return moved


class Lags(Value):
    lags: tuple[int, ...]
    sd: float

    def states(self) -> list[State]:
        return [
            State(f"lag {lag}", first=(Part("lags", f"lag {lag}"), self.sd**-2), lag=lag, unit=1)
            for lag in self.lags
        ]

    def loadings(self, window: Window) -> Floats:
        return np.column_stack([lagged(window.target, lag) for lag in self.lags])
