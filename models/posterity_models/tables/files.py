"""From a file's bytes to a data frame. The format is told from the content."""

import csv
import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched, product, zip_longest

import pandas as pd

from posterity_models.errors import InputError
from posterity_models.spec import Spec
from posterity_models.spec.data import DataSpec, Mark
from posterity_models.tables.cells import cell_text, fold, listed
from posterity_models.tables.columns import (
    DEFAULT_KEY,
    data_rows,
    find,
    flatten,
    key_names,
    transform_codes,
)
from posterity_models.tables.header import names_found, under_header
from posterity_models.tables.numbers import (
    ambiguous_mark,
    doubtful,
    jumps_at_points,
    read_numbers,
    shown_mark,
)

_FORMATS = "Save it as CSV, TSV, Parquet, xlsx or JSON Lines."
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")
_SEPARATORS = [",", ";", "\t", "|"]
_USUAL_MARK: dict[str | None, Mark] = {",": ".", ";": ","}


def read_table(
    content: bytes,
    data: DataSpec | None = None,
    factors: Sequence[str] = (),
    *,
    lossless: bool = False,
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet, xlsx or JSON Lines, without its titles, footers and empty rows.

    Times, keys and `factors` stay as typed. Other columns become numbers where all their cells
    are; without `data`, where any column may be a key, only those with commas or a decimal comma.
    The index holds the file's row numbers, and `attrs["notes"]` says what was left out.
    `attrs["codes"]` keeps a FRED file's transformation codes. With `lossless`, a column in which no
    decimal mark is at stake stays as typed too, as a later spec may need 007 as a key.
    """
    spec = data or DataSpec()
    frame, separator = _cells(content, spec)
    notes, codes = list[str](), _kept_codes(frame)
    if (time := find(list(frame.columns), spec.time)) is not None:
        codes = transform_codes(frame, time) or codes
        frame, notes = data_rows(frame, time, spec)
    frame = _with_numbers(frame, data, separator, factors, lossless)
    frame.attrs |= {"notes": notes, "codes": codes}
    return frame


def read_members(content: bytes, spec: Spec, *, lossless: bool = False) -> pd.DataFrame:
    """Read a members table, in any format of `read_table`. Keys and factors stay as typed."""
    factors = (*(spec.data.series or (DEFAULT_KEY,)), *spec.model.factors)
    # These names find the sheet and the header, as those of the time and the target otherwise do.
    named = DataSpec.model_construct(series=(*factors, *spec.model.attributes))
    try:
        frame, separator = _cells(content, named)
        frame = frame[frame.astype(object).map(cell_text).ne("").any(axis=1)]
        data = DataSpec(decimal=spec.data.decimal)
        return _with_numbers(frame, data, separator, factors, lossless)
    except InputError as error:
        raise InputError(f"Members table: {error}") from None


def _cells(content: bytes, data: DataSpec) -> tuple[pd.DataFrame, str | None]:
    """The cells under their headers, and the separator if the file has one."""
    if content.startswith(b"PAR1"):
        return flatten(_parquet(content), data), None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return under_header(_sheet(content, data), data), None
    if re.match(r'\s*(\[\s*)?\{\s*"', text := _decode(content)):
        return _json(text), None
    sheet, separator = _delimited(text, data)
    return under_header(sheet, data), separator


def _kept_codes(frame: pd.DataFrame) -> dict[str, int]:
    """Those that `write_table` put in a Parquet file."""
    codes = frame.attrs.get("codes")
    pairs = codes.items() if isinstance(codes, dict) else ()
    return {name: int(code) for name, code in pairs if code in range(1, 8)}


def _decode(content: bytes) -> str:
    from chardet import detect

    encoding = detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or "\0" in (text := content.decode(encoding, "replace")):
        raise InputError(f"The file holds binary data, and is no known kind of table. {_FORMATS}")
    if not text.strip():
        raise InputError("The file is empty.")
    return text


def _parquet(content: bytes) -> pd.DataFrame:
    try:
        return pd.read_parquet(io.BytesIO(content))
    except (ValueError, OSError, NotImplementedError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from None


def _sheet(content: bytes, data: DataSpec) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if data.sheet is not None:
            if (at := find(names, data.sheet)) is None:
                raise InputError(f"data.sheet: there is no {data.sheet!r} among {listed(names)}.")
            names = [names[at]]
        cells = {name: book.get_sheet_by_name(name).to_python(False) for name in names}
    except CalamineError as error:
        raise InputError(f"The file is no readable workbook ({error}). {_FORMATS}") from None
    sheets = {name: pd.DataFrame(rows, dtype=object) for name, rows in cells.items() if rows}
    if not sheets:
        raise InputError(f"The workbook has no cells in {listed(names)}.")
    found = {name: names_found(sheet, data) for name, sheet in sheets.items()}
    likeliest = [name for name in sheets if found[name] == max(found.values())]
    if len(likeliest) > 1:
        raise InputError(
            f"The workbook has several sheets that may hold the table: {listed(likeliest)}. "
            "Set data.sheet to one of them."
        )
    return sheets[likeliest[0]]


def _json(text: str) -> pd.DataFrame:
    """JSON Lines, or one array of objects. pandas' own reader would make 7 of the key "007"."""
    lines = [text] if text.lstrip().startswith("[") else re.split(r"\r\n?|\n", text)
    records = {}
    for number, line in enumerate(lines, 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {number + error.lineno - 1} is not valid JSON ({error.msg}). Write one "
                "object on each line."
            ) from None
        for row, record in enumerate(parsed if isinstance(parsed, list) else [parsed], number):
            if not isinstance(record, dict) or row in records:
                raise InputError(f'Row {row} is not one JSON object, such as {{"ds": 1, "y": 2}}.')
            records[row] = record
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _separator(lines: list[str], data: DataSpec) -> str:
    """The separator that the header shows by the spec's names, or else the likeliest."""
    names = set(map(fold, (data.time, *data.targets)))
    for line, separator in product([] if data.time.isdecimal() else lines, _SEPARATORS):
        if names <= {fold(cell).strip('"') for cell in line.split(separator)}:
            return separator
    from clevercsv import Detector

    sample = "".join(lines)[:100_000]
    dialect = Detector().detect(sample, delimiters=_SEPARATORS, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _delimited(text: str, data: DataSpec) -> tuple[pd.DataFrame, str]:
    lines = io.StringIO(text, newline=None)
    separator = _separator(lines.readlines(20_000), data)
    lines.seek(0)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        parts = [
            pd.DataFrame(dict(enumerate(zip_longest(*rows))), range(len(rows)), dtype=str)
            for rows in batched(reader, 20_000)
        ]
    except csv.Error as error:
        raise InputError(
            f"The file is not valid CSV at or before line {reader.line_num} ({error}). Look for "
            "a quotation mark that is not closed, or not doubled inside a value."
        ) from None
    return pd.concat(parts, ignore_index=True), separator


def _with_numbers(
    frame: pd.DataFrame,
    data: DataSpec | None,
    separator: str | None,
    factors: Sequence[str],
    lossless: bool,
) -> pd.DataFrame:
    """Read numbers here, where the separator and the other columns can show the decimal mark."""
    spec, headers = data or DataSpec(), list(frame.columns)
    names = (spec.time, *key_names(headers, spec), *spec.where, *factors)
    as_typed = {find(headers, name) for name in names if name not in spec.targets}
    columns = {at: column for at, (_, column) in enumerate(frame.items())}
    texts = {
        at: column.to_numpy(object, na_value="")
        for at, column in columns.items()
        if at not in as_typed and column.dtype in (object, "str")
    }
    shown = {at: shown_mark(cells) for at, cells in texts.items()}
    marks = {mark for mark in shown.values() if mark}
    proven = marks == {","} and separator != ","
    guessing, guesses = not marks, {}
    if separator in _USUAL_MARK and (separator == "," or not marks):
        marks.add(_USUAL_MARK[separator])
    usual = spec.decimal or (next(iter(marks)) if len(marks) == 1 else None)

    for at, cells in texts.items():
        name, mark = cell_text(headers[at]), shown[at] or usual
        # Once this is a frame, nothing would cast doubt on 1.234, so it is refused here.
        cell = None if shown[at] or spec.decimal or proven else doubtful(cells)
        if cell and "." in cell and ("," in marks or jumps_at_points(cells)):
            raise ambiguous_mark(cell, name, f"row {frame.index[list(cells).index(cell)]}")
        if cell and mark == "," and jumps_at_points(cells):
            mark = None  # It stays text, and is refused if the spec uses it.
        if cell and guessing:
            guesses[name] = (cell, mark or ".")
        if lossless and not doubtful(cells):
            continue
        if data or "," in (cell or shown[at] or "") or (proven and doubtful(cells)):
            with suppress(InputError):  # Text, which is an error only if the spec uses it.
                columns[at] = pd.Series(read_numbers(cells, mark, name, str), frame.index)
    for at, column in columns.items():
        if column.dtype == object:
            columns[at] = column.map(cell_text).astype(str)
    frame = pd.DataFrame(columns).set_axis(headers, axis=1)
    frame.attrs = {"guessed_marks": guesses}  # Noted later, for the columns that the spec uses.
    return frame
