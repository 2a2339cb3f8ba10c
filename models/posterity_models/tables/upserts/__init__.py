"""Adding rows to a stored table and correcting its own, without losing what the spec ignores."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from posterity_models.arrays import Flags
from posterity_models.errors import InputError
from posterity_models.spec import Spec
from posterity_models.spec.data import DataSpec
from posterity_models.tables.cells import cell_text, fold, listed
from posterity_models.tables.columns import (
    DEFAULT_KEY,
    UNNAMED_INDEX,
    find,
    is_row_numbers,
    key_names,
    require,
)
from posterity_models.tables.files import read_members, read_table
from posterity_models.tables.long import among, column_numbers
from posterity_models.tables.upserts.layouts import aligned, lengthened, widened
from posterity_models.tables.upserts.merging import (
    comparable,
    overlaid,
    refuse_repeats,
    row_ids,
    texts_of,
    told_apart,
)
from posterity_models.tables.upserts.periods import Periods
from posterity_models.tables.writing import distinct_headers, write_table


@dataclass(frozen=True)
class Merged:
    content: bytes
    notes: list[str]
    last_row: int
    """Rows up to this one are the upsert's, under their own numbers."""

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(
                f"With the upsert, the table could not be used. {error} (Rows after "
                f"{self.last_row} are stored ones.)"
            ) from None


@dataclass(frozen=True)
class _Columns:
    """The stored table's headers, by their part in the spec."""

    named: dict[str, str]
    time: str
    keys: list[str]
    filters: dict[str, tuple[str, ...]]
    values: list[str]

    @classmethod
    def of(cls, headers: list[str], spec: Spec) -> "_Columns":
        data, model, wide = spec.data, spec.model, spec.data.layout == "wide"
        keys, targets = key_names(headers, data), data.targets
        names = [data.time, *keys, *targets, *data.where, *model.regressors]
        names += [] if wide else [*model.factors, *model.attributes]
        named = _found(headers, [n for n in names if not (wide and n in (*keys, *targets))])
        return cls(
            named,
            named[data.time],
            [named[name] for name in keys if name in named],
            {named[name]: kept for name, kept in data.where.items() if name in named},
            [named[name] for name in (*targets, *model.regressors) if name in named],
        )

    def inside(self, frame: pd.DataFrame) -> Flags:
        """Which rows `data.where` keeps, or would keep if they had its columns."""
        kept = [among(frame[h], h, cells, None) for h, cells in self.filters.items() if h in frame]
        return np.all([np.ones(len(frame), bool), *kept], axis=0)

    def series(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row is told apart by its key and, outside `data.where`, by what keeps it out."""
        inside, frame = self.inside(frame), frame.reindex(columns=[*{*self.keys, *self.filters}])
        parts = [inside, *(texts_of(frame[key]) for key in self.keys)]
        parts += [np.where(inside, "", texts_of(frame[header])) for header in self.filters]
        return pd.DataFrame(dict(enumerate(parts)))


def upsert_table(stored: bytes, content: bytes, spec: Spec) -> Merged:
    """Merge by key and period. The result is still to be checked against the spec."""
    data = spec.data
    old = read_table(stored, data, spec.model.factors, lossless=True)
    old = old.set_axis(distinct_headers(old), axis=1)
    columns = _Columns.of(list(old.columns), spec)
    typed = [*spec.model.factors, columns.time, *columns.keys, *columns.filters]
    given = read_table(content, data, typed, lossless=True)
    codes, periods = old.attrs["codes"] | given.attrs["codes"], Periods(old, spec)
    notes, guesses = given.attrs["notes"], given.attrs["guessed_marks"]
    stored_guesses, old.attrs, given.attrs = old.attrs["guessed_marks"], {}, {}
    new, padded = _laid_out(given, old, columns, spec)
    values, inside = _values(new, columns, data), columns.inside(new)
    for header in values:
        column_numbers(new[header][inside], data)
    _refuse_guesses([*values, *_values(old, columns, data)], data, guesses, stored_guesses)
    old, new = comparable(old, new, {*values, *columns.values} - {*typed}, data)

    old_series, new_series = row_ids(columns.series(old), columns.series(new))
    times = periods.read(new[columns.time])
    old_kinds, old_ticks = periods.stored(old[columns.time], old_series)
    kinds, ticks = periods.further(times, new_series, inside)
    old_ids, new_ids = row_ids(
        pd.DataFrame({0: old_series, 1: old_kinds, 2: old_ticks}),
        pd.DataFrame({0: new_series, 1: kinds, 2: ticks}),
    )
    refuse_repeats(new_ids[inside], new.index[inside], "series and period")
    old_ids, new_ids = told_apart(old, new.drop(columns=columns.time), old_ids, new_ids)

    added = ~np.isin(new_ids, old_ids)
    skipped = added & padded
    new, new_ids, added = new[~skipped], new_ids[~skipped], added[~skipped]
    kinds, ticks = kinds[~skipped], ticks[~skipped]
    cells = np.full(len(new), np.nan, object)
    cells[added] = periods.spelled(kinds[added], ticks[added], times).to_numpy(object)
    new = new.assign(**{columns.time: pd.Series(cells, new.index, object)})
    if added.any():
        new = _completed(new, added, columns, bool(values), data)
    if columns.keys and len(fresh := new[~np.isin(new_series, old_series)[~skipped]]):
        names = dict.fromkeys(map("/".join, fresh[columns.keys].map(cell_text).to_numpy()))
        notes.append(f"The upsert brings new series: {listed(names, 5)}.")

    merged = overlaid(old, new, old_ids, new_ids, notes)
    if periods.calendar.local:  # The order of the rows tells an hour's two passes apart.
        merged = merged.iloc[np.r_[old_ticks, ticks[added]].argsort(kind="stable")]
    if is_row_numbers(old.iloc[:, 0]) and UNNAMED_INDEX not in columns.named.values():
        merged[UNNAMED_INDEX] = range(len(merged))
    merged.attrs = {"codes": codes}
    return Merged(write_table(merged), notes, int(new.index.max()))


def upsert_members(stored: bytes, content: bytes, spec: Spec) -> Merged:
    """Merge by the key columns that the stored members table has."""
    old, new = (read_members(file, spec, lossless=True) for file in (stored, content))
    headers, keyed = distinct_headers(old), spec.data.series or (DEFAULT_KEY,)
    named = _found(headers, (*keyed, *spec.model.factors, *spec.model.attributes))
    keys = [named[name] for name in keyed if name in named]
    old, new = old.set_axis(headers, axis=1), aligned(new, headers, named)
    if not keys or len(_found(list(new.columns), keyed)) > len(keys):
        raise InputError(
            f"The stored members table is keyed by {listed(keys) or 'no column'}, and the upsert "
            "by others. To change the keys, upload the whole table."
        )
    _require(new, keys)
    for key in keys:
        if (blank := new[key].map(cell_text).eq("")).any():
            raise InputError(f"Key column {key!r}, row {blank.idxmax()}: it is blank. Fill it in.")
    attributes = [named.get(name, name) for name in spec.model.attributes]
    for header in filter(new.columns.__contains__, attributes):
        column_numbers(new[header], spec.data)
    _refuse_guesses(attributes, spec.data, *(one.attrs["guessed_marks"] for one in (new, old)))
    notes: list[str] = []
    old, new = comparable(old, new, attributes, spec.data)
    old_ids, new_ids = row_ids(old[keys].map(cell_text), new[keys].map(cell_text))
    refuse_repeats(new_ids, new.index, "member")
    merged = overlaid(old, new, old_ids, new_ids, notes)
    return Merged(write_table(merged), notes, int(new.index.max()))


def _found(headers: list[str], names: Sequence[str]) -> dict[str, str]:
    return {name: headers[at] for name in names if (at := find(headers, name)) is not None}


def _laid_out(
    given: pd.DataFrame, old: pd.DataFrame, columns: _Columns, spec: Spec
) -> tuple[pd.DataFrame, Flags]:
    """The upsert in the stored table's layout, and the rows that only padded a wide one."""
    data, headers, wide = spec.data, list(old.columns), spec.data.layout == "wide"
    new = aligned(given, headers, columns.named, exact=wide)
    if is_row_numbers(new.iloc[:, 0]) and UNNAMED_INDEX not in columns.named.values():
        new = new.iloc[:, 1:]
    _require(new, [columns.time])
    key, target = (*key_names(headers, data), "")[0], data.targets[0]
    found = _found(list(new.columns), [name for name in (key, target) if not name.isdecimal()])
    if wide and key in found:
        shared = [header for header in columns.named.values() if header in new]
        labels = [header for header in (columns.time, *columns.filters) if header in new]
        if not any(header in new for header in columns.values):
            require(list(new.columns), target, "data.target")
        long = new[[*dict.fromkeys(shared), *found.values()]]
        new = widened(long, labels, found[key], found.get(target, target))
    elif len(columns.keys) == len(data.targets) == 1 and not found:
        key, target = columns.keys[0], columns.named[target]
        if new.columns.isin(texts_of(old[key])).any() and key not in new:
            new = lengthened(new, [name for name in new.columns if name in headers], key, target)
            return new, new[target].eq("").to_numpy()
    _require(new, columns.keys)
    return new, np.zeros(len(new), bool)


def _require(new: pd.DataFrame, headers: Sequence[str]) -> None:
    for header in headers:
        if header not in new:
            raise InputError(
                f"The upsert has no column {header!r}, by which rows are matched. Its columns are "
                f"{listed(new.columns)}."
            )
    if not len(new):
        raise InputError("The upsert has no rows of data.")


def _values(new: pd.DataFrame, columns: _Columns, data: DataSpec) -> list[str]:
    """The upsert's columns that the spec reads as numbers."""
    values = [header for header in columns.values if header in new]
    if data.layout == "wide":
        kept = data.where.get(key_names((), data)[0], new.columns)
        values += [h for h in new.columns if h in kept and h not in columns.named.values()]
    return values


def _refuse_guesses(
    numeric: Collection[str], data: DataSpec, *guesses: Mapping[str, tuple[str, str]]
) -> None:
    """The merged table holds numbers, so a wrong guess at 1,234 could not be put right later."""
    used = set(map(fold, numeric))
    for table, guessed in zip(("upsert", "stored table"), guesses, strict=True):
        for name, (cell, mark) in guessed.items():
            if fold(name) in used and "," in cell + mark and not data.decimal:
                raise InputError(
                    f"No cell of the {table} shows whether {cell!r}, in {name!r}, is a decimal or "
                    "in the thousands. Set data.decimal."
                )


def _completed(
    new: pd.DataFrame, added: Flags, columns: _Columns, valued: bool, data: DataSpec
) -> pd.DataFrame:
    """A new row needs a value, and a place inside or outside `data.where`."""
    row = f"Row {new.index[added][0]} of the upsert is new to the table"
    if not valued:
        raise InputError(
            f"{row}, but has no {listed(data.targets)} (data.target) or regressor. Its columns "
            f"are {listed(new.columns)}."
        )
    for header, kept in columns.filters.items():
        if header not in new:
            if len(kept) > 1:
                raise InputError(f"{row}, so it needs a column {header!r} (data.where).")
            new[header] = pd.Series(kept[0], new.index, object).where(added)
    return new
