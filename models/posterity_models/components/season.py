"""A cycle as a Fourier series, whose coefficients may wander slowly as random walks."""

from typing import Literal

import numpy as np

from posterity_models.arrays import Floats, Ints
from posterity_models.components import Part, State, Window
from posterity_models.tables import Calendar
from posterity_models.value import Value

COMPLETE_UP_TO = 60  # Periods in a cycle that still gets all its harmonics.


class Season(Value):
    """Harmonic k has weight 1/k. The weights sum to 1, so a cycle adds its part's variance."""

    cycle: Literal["day", "week", "year"] | None
    """Tied to the calendar and the local clock; None for a plain number of periods."""
    period: float
    harmonics: tuple[int, ...]
    wanders: bool

    @property
    def name(self) -> str:
        return self.cycle or f"{self.period:g}"

    @property
    def complete(self) -> bool:
        """Whether it can take any shape, down to a peak of one period."""
        return self.period <= COMPLETE_UP_TO

    def states(self) -> list[State]:
        shape, change = Part("signal", f"season {self.name}"), f"season {self.name} change"
        total = sum(1 / k for k in self.harmonics)
        # A long cycle changes no more from one turn to the next than twelve months do.
        pace = min(1, 12 / self.period)
        return [
            State(
                f"season {self.name} {wave} {k}",
                first=(shape, 1 / k / total),
                step=(Part("signal", change), pace / k / total) if self.wanders else None,
            )
            for wave in ("cos", "sin")
            for k in self.harmonics
        ]

    def phase(self, calendar: Calendar, steps: Ints) -> Floats:
        if self.cycle:
            return calendar.phase(self.cycle, steps)
        return np.asarray(steps % self.period / self.period)

    def loadings(self, window: Window) -> Floats:
        angles = 2 * np.pi * np.outer(self.phase(window.calendar, window.steps), self.harmonics)
        return np.hstack([np.cos(angles), np.sin(angles)])
