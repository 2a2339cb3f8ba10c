"""The `data` section of a spec: where the table is and what its columns mean."""

from typing import Literal

from posterity_models.value import Value


class DataSpec(Value):
    source: str | None = None
    time: str = "ds"
    target: str = "y"
    series: tuple[str, ...] | None = None
    frequency: str = "auto"
    gaps: Literal["missing", "zero"] = "missing"
