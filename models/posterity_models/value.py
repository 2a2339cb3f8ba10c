"""The base of the frozen, checked values that stand at the edges."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable, refuses unknown keys, and takes a number where text is due (a key of 2 is "2")."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )
