"""Numbers as people write them: 1,234.5 or 1.234,5, TRUE, (12), 5%, and marks for no value."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from posterity_models.arrays import Floats
from posterity_models.errors import InputError
from posterity_models.spec.data import Mark
from posterity_models.tables.cells import Cells, cell_text

_MISSING = (
    *("", ".", "..", "...", "-", "--", "---", "—", ":", "?", "\\n", "missing"),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "nd", "null", "(null)", "none", "nil"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
)
_WORDS = {
    **dict.fromkeys(_MISSING, math.nan),
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux"), 0.0),
}
_REMEDY = "Correct it, or leave it blank if it is missing."
_PLAIN = str.maketrans("−–’'", "--  ", "$€£¥₹")
_NUMBER = {
    mark: re.compile(
        rf"""([-+]?)\ *
        (\d* | [1-9]\d{{0,2}} (?: (?:[ {other}]\d\d)* | (?:[ {other}]\d{{3}})* ) [ {other}]\d{{3}})
        (?: [{mark}](\d*) )? (?: (e[-+]?\d+) | \ *(%) )?""",
        re.VERBOSE,
    )
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def _number(cell: Any, mark: Mark) -> float | None:
    """A cell's value: NaN if it is marked as missing, None if it is no number."""
    if isinstance(cell, float):
        return cell
    if not isinstance(cell, str):
        cell, mark = cell_text(cell), "."
    text = unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    if text[0] + text[-1] == "()" or text[-1] == "-":
        text = "-" + text.removeprefix("(")[:-1].strip()
    match = _NUMBER[mark].fullmatch(text)
    if match is None or not (match[2] or match[3]):
        return None
    sign, whole, fraction, exponent, percent = match.groups("")
    whole = whole.replace(" ", "").replace(",", "").replace(".", "")
    return float(f"{sign}{whole}.{fraction}{'e-2' if percent else exponent}")


def _readings(cells: Iterable[Any]) -> Iterable[tuple[str, float | None, float | None]]:
    """The cells that a decimal mark matters to, read both ways, up to the first non-number."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            point, comma = _number(cell, "."), _number(cell, ",")
            if point is None and comma is None:
                return
            if point != comma and not math.isnan(point or 0):
                yield cell, point, comma


def shown_mark(cells: Iterable[Any]) -> Mark | None:
    """The decimal mark that some cell proves, as 1,5 and 1.234.567 do and 1,234 does not."""
    telling = (cell for cell in cells if isinstance(cell, str) and not _EITHER_WAY.fullmatch(cell))
    for _, point, comma in _readings(telling):
        if point is None or comma is None:
            return "," if point is None else "."
    return None


def doubtful(cells: Iterable[Any]) -> str | None:
    """The first cell that reads differently under the two marks."""
    return next((cell for cell, _, _ in _readings(cells)), None)


def jumps_at_points(cells: Cells) -> bool:
    """Whether a column runs like 980, 995, 1.010 or 1,010, where the mark may group thousands."""
    whole = [int(cell) for cell in cells if isinstance(cell, str) and cell.isdecimal()]
    readings = islice(_readings(cells), 1000)
    points = [min(abs(point or 0), abs(comma or 0)) for _, point, comma in readings]
    return bool(whole and points and np.median(whole) > 20 * np.median(points))


def ambiguous_mark(cell: str, name: str, place: str) -> InputError:
    return InputError(
        f"Column {name!r}, {place}: {cell!r} may be {_number(cell, '.'):g} or "
        f"{_number(cell, ','):g}. Set data.decimal to the table's decimal mark, '.' or ','."
    )


def read_numbers(cells: Cells, mark: Mark | None, name: str, place: Callable[[int], str]) -> Floats:
    """A column's values, NaN where missing. `mark` counts if no cell shows the decimal mark."""
    if cells.dtype.kind not in "biufO":
        raise InputError(f"Column {name!r} holds {cells.dtype} values, where numbers are due.")
    values = _from_cells(cells, mark, name, place) if cells.dtype == object else cells.astype(float)
    if (infinite := np.isinf(values)).any():
        raise InputError(f"Column {name!r}, {place(int(infinite.argmax()))} is infinite. {_REMEDY}")
    return values


def numbers_among(cells: Cells, mark: Mark | None) -> list[Any]:
    """The cells, with each text that is clearly a number as that number, or as "" if missing."""
    mark = shown_mark(cells) or mark

    def read(text: str) -> Any:
        unclear = mark is None and "," in text
        value = None if unclear else _number(text, mark or ".")
        return text if value is None else "" if math.isnan(value) else value

    return [read(cell) if isinstance(cell, str) else cell for cell in cells]


def _from_cells(cells: Cells, mark: Mark | None, name: str, place: Callable[[int], str]) -> Floats:
    mark = shown_mark(cells) or mark
    if mark != ",":
        with suppress(ValueError, TypeError, OverflowError):
            return np.where(cells == "", np.nan, cells).astype(np.float64)
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        if mark is None and isinstance(cell, str) and "," in cell and doubtful([cell]):
            raise ambiguous_mark(cell, name, place(row))
        if (value := _number(cell, mark or ".")) is None:
            text = cell_text(cell)
            remedy = f"Other cells have {mark!r} as decimal mark." if doubtful([text]) else _REMEDY
            raise InputError(
                f"Column {name!r}, {place(row)}: {text[:60]!r} is not a number. {remedy}"
            )
        values[row] = value
    return values
