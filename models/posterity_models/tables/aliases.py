"""pandas frequency aliases, in their old and new spellings, and plain words for them."""

import re
from typing import Literal, NamedTuple

from posterity_models.errors import InputError
from posterity_models.tables.calendar import HOUR, SECOND


class Frequency(NamedTuple):
    unit: Literal["integer", "month", "day", "weekday", "microsecond"]
    size: int


_ALIASES = {
    "": Frequency("integer", 1),
    "b?[ya][se]?|years?|yearly|annual": Frequency("month", 12),
    "b?q[se]?|quarters?|quarterly": Frequency("month", 3),
    "(?-i:ms|L)": Frequency("microsecond", 1000),
    "b?m[se]?|months?|monthly": Frequency("month", 1),
    "w|weeks?|weekly": Frequency("day", 7),
    "d|days?|daily": Frequency("day", 1),
    "b|weekdays": Frequency("weekday", 1),
    "h|hours?|hourly": Frequency("microsecond", HOUR),
    "t|min|minutes?": Frequency("microsecond", 60 * SECOND),
    "s|seconds?": Frequency("microsecond", SECOND),
}


def read_frequency(alias: str) -> Frequency | None:
    """The length of a period; None for auto. An anchor, as in W-SUN, yields to the data's own."""
    if alias == "auto":
        return None
    for names, (unit, size) in _ALIASES.items():
        pattern = rf"([1-9]\d{{0,5}})? ?(?:{names})(?:-[a-z]{{3}})?"
        match = re.fullmatch(pattern, alias, re.IGNORECASE)
        if match and not (unit == "weekday" and int(match[1] or 1) > 1):
            return Frequency(unit, size * int(match[1] or 1))
    raise InputError(
        f"data.frequency: {alias!r} is not a frequency. Use auto, a pandas alias such as Y, Q, M, "
        "W, D, B, h or 15min, or a number for integer time."
    )
