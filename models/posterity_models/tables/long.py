"""The columns and rows that a spec uses, as one long table under the spec's own names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from posterity_models.arrays import Flags, Floats
from posterity_models.errors import InputError
from posterity_models.spec import Spec
from posterity_models.spec.data import DataSpec
from posterity_models.tables.cells import Column, cell_text, counted, distinct_texts, fold, listed
from posterity_models.tables.columns import (
    data_rows,
    find,
    flatten,
    is_row_numbers,
    key_names,
    require,
    transform_codes,
)
from posterity_models.tables.numbers import read_numbers


def select(frame: pd.DataFrame, spec: Spec) -> list[dict[str, Any]]:
    """A history or future table as JSON-safe records, without what the spec does not use.

    `data.where` and `data.layout` apply. The target and any regressor may be absent.
    """
    table, keys, _ = long_table(frame, spec, complete=False)
    for name in (spec.data.time, *keys):
        table[name] = table[name].astype(object).map(cell_text)
    return _records(table)


def select_members(frame: pd.DataFrame, spec: Spec) -> list[dict[str, Any]]:
    """A table of new members as JSON-safe records: the keys, and the traits that it has."""
    headers, table = list(frame.columns), pd.DataFrame(index=frame.index)
    for name in spec.model.attributes:
        if (at := find(headers, name)) is not None:
            table[name] = column_numbers(frame.iloc[:, at], spec.data)
    for name in (*key_names(headers, spec.data), *spec.model.factors):
        if (at := find(headers, name)) is not None:
            table[name] = frame.iloc[:, at].astype(object).map(cell_text)
    if table.empty:
        raise InputError(f"The table names no member. Its columns are {listed(headers)}.")
    return _records(table)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(name): value for name, value in record.items()} for record in records]


def long_table(
    frame: pd.DataFrame, spec: Spec, complete: bool = True
) -> tuple[pd.DataFrame, tuple[str, ...], list[str]]:
    """Time, keys and traits as given, and values as numbers; the names of the keys; and notes.

    The table's `attrs["codes"]` holds the file's transformation codes.
    """
    data, notes = spec.data, list(frame.attrs.get("notes", ()))
    guesses = frame.attrs.get("guessed_marks", {})
    codes = frame.attrs.get("codes")
    frame = flatten(frame, data)
    frame.attrs = {}
    headers = list(frame.columns)
    time = require(headers, data.time, "data.time")
    codes = codes or transform_codes(frame, time)
    frame, said = data_rows(frame, time, data)
    keys = key_names(headers, data)
    wide = data.layout == "wide" and (complete or find(headers, keys[0]) is None)
    roles = dict.fromkeys(() if wide else keys, "data.series")
    for name in spec.model.regressors:
        if name == data.time or name in keys:
            raise InputError(
                f"model.regressors names {name!r}, which is the time or a key. Copy the column "
                "under another name to regress on it."
            )
        if complete or find(headers, name) is not None:
            roles[name] = "model.regressors"
    at = {data.time: time} | {name: require(headers, name, key) for name, key in roles.items()}
    for name in () if wide else data.targets:
        if complete or find(headers, name) not in (None, *at.values()):
            at[name] = require(headers, name, "data.target")
    for name in (*spec.model.factors, *spec.model.attributes):
        if name in (data.time, *data.targets):
            raise InputError(
                f"{name!r} is the time or the target, so it cannot be a group or an attribute."
            )
        if complete and not wide and (position := find(headers, name)) is not None:
            at.setdefault(name, position)
    if len(set(at.values())) < len(at):
        twice = [name for name in at if list(at.values()).count(at[name]) > 1]
        raise InputError(f"The spec names one column twice, as {listed(twice)}.")

    filters = {name: values for name, values in data.where.items() if not (wide and name in keys)}
    for name, values in filters.items():
        if complete or find(headers, name) is not None:
            column = frame.iloc[:, require(headers, name, "data.where")]
            frame = frame[among(column, name, values, notes if complete else None)]
    table, numeric = pd.DataFrame(index=frame.index), (*data.targets, *spec.model.regressors)
    for name, position in at.items():
        column = frame.iloc[:, position]
        table[name] = column_numbers(column, data) if name in numeric else column.array
    if wide:
        used = {*at.values(), *(find(headers, name) for name in filters)}
        if 0 not in used and len(frame) and is_row_numbers(frame.iloc[:, 0]):
            used.add(0)
            notes.append("Ignored the first column, which has no header and holds row numbers.")
        rest = frame.iloc[:, [position for position in range(len(headers)) if position not in used]]
        table = _stack(table, rest, keys[0], data, notes if complete else None)
    read = [cell_text(headers[position]) for position in at.values()]
    read += list(table[keys[0]].unique()) if wide else []
    notes += _guess_notes(guesses, read, data)
    spelled = {name: fold(headers[position]) for name, position in at.items() if name in numeric}
    table.attrs = {"codes": {name: codes[key] for name, key in spelled.items() if key in codes}}
    return table, keys, notes + said


def _guess_notes(
    guesses: Mapping[str, tuple[str, str]], read: Sequence[str], data: DataSpec
) -> list[str]:
    """A note if the decimal mark of a column that is `read` had to be guessed."""
    if data.decimal or not (guessed := [name for name in read if name in guesses]):
        return []
    cell, mark = guesses[guessed[0]]
    return [
        f"No cell shows the decimal mark of {listed(guessed, 5)}; assumed {mark!r}, so "
        f"{cell!r} is {'a decimal' if mark in cell else 'in the thousands'}. Set data.decimal "
        "to confirm or change that."
    ]


def column_numbers(column: Column, data: DataSpec) -> Floats:
    plain = isinstance(column.dtype, np.dtype) and column.dtype != object
    cells = column.to_numpy() if plain else column.astype(object).to_numpy(object, na_value="")
    name = cell_text(column.name)
    return read_numbers(cells, data.decimal, name, lambda row: f"row {column.index[row]}")


def among(column: Column, name: str, values: tuple[str, ...], notes: list[str] | None) -> Flags:
    """Which rows `data.where` keeps. With `notes`, values that match nothing are reported."""
    codes, texts = distinct_texts(column)
    wanted = [cell_text(value) for value in values]
    truths = {"true", "false"}
    texts = texts.mask(texts.str.lower().isin(truths), texts.str.lower())
    wanted = [value.lower() if value.lower() in truths else value for value in wanted]
    keep: Flags = texts.isin(wanted).to_numpy()[codes]
    if notes is not None:
        unmatched = sorted(set(wanted) - set(texts))
        if not keep.any():
            raise InputError(
                f"data.where keeps no row: {name!r} is never {listed(unmatched)}. "
                f"It holds {listed(texts)}."
            )
        if unmatched:
            notes.append(f"data.where: {name!r} is never {listed(unmatched)}.")
        notes.append(
            f"Kept {counted(keep.sum(), 'row')} of {len(keep):,} by {name!r} (data.where)."
        )
    return keep


def _stack(
    shared: pd.DataFrame, wide: pd.DataFrame, key: str, data: DataSpec, notes: list[str] | None
) -> pd.DataFrame:
    """One series for each column of `wide`, all with the times and regressors of `shared`."""
    names = pd.Series([cell_text(header) for header in wide.columns], dtype=str)
    if key in data.where:
        keep = among(names, key, data.where[key], None if notes is None else [])
        wide, names = wide.loc[:, keep], names[keep]
    values = np.empty((len(names), len(wide)))
    try:
        for at, (_, column) in enumerate(wide.items()):
            values[at] = column_numbers(column, data)
    except InputError as error:
        raise InputError(
            f"{error} In a wide table every column is a series; data.where can list the ones "
            f"to keep under {key!r}."
        ) from None
    # An empty column with a header still names a series in a table of future regressors.
    filled = ~np.isnan(values).all(axis=1) | ~names.str.isdecimal().to_numpy(bool)
    if not filled.any() and notes is None:
        raise InputError(f"The table names no series: give it a column {key!r}, or one for each.")
    names, values = names[filled], values[filled]
    if names.duplicated().any():
        raise InputError(f"Two columns are headed {listed(names[names.duplicated()][:1])}.")
    table = shared.iloc[np.tile(np.arange(len(shared)), len(names))]
    table[key], table[data.targets[0]] = names.repeat(len(shared)).array, values.ravel()
    return table
