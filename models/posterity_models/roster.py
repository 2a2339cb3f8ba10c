"""What a model keeps at hand about each member, without loading its draws."""

from posterity_models.tables import Traits
from posterity_models.value import Value


class Entry(Value):
    key: tuple[str, ...]
    traits: Traits
    end: int
    """The period of its last row."""
    passed: bool
    """Whether its fit passed the gate."""
    least: float
    """Its smallest observation."""
    typical: tuple[tuple[float, float], ...] = ()
    """The recent mean and sd of each regressor's segments."""
    rate: float | None = None
    """Its recent mean, if it has the count model."""
