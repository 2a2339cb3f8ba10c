"""From a data frame to checked series on one calendar."""

import hashlib
import json
import re
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from posterity_models import limits
from posterity_models.arrays import Floats, Ints
from posterity_models.errors import InputError
from posterity_models.spec import Spec
from posterity_models.spec.data import DataSpec
from posterity_models.tables.cells import counted, distinct_texts, fold, listed
from posterity_models.tables.long import long_table
from posterity_models.tables.schema import Key, Schema, Traits
from posterity_models.tables.timeline import Timeline, place_rows
from posterity_models.tables.traits import read_traits

_PLAIN_INTEGER = re.compile(
    r"0|-?[1-9][0-9]{0,14}"
)  # Longer ones would be rounded by JSON readers.


@dataclass(frozen=True)
class Series:
    key: Key
    start: int
    """The calendar step of the first row."""
    target: Floats
    """(T,), or (T, target) in a VAR. NaN where blank, absent or excluded."""
    regressors: Floats
    """(T, R), in raw units; NaN in holes."""


@dataclass(frozen=True)
class Panel:
    schema: Schema
    series: tuple[Series, ...]
    """Sorted by key."""
    traits: tuple[Traits, ...]
    """One for each series."""
    notes: tuple[str, ...]

    def digest(self) -> str:
        """A SHA-256 of the checked content, the same however the table was saved."""
        schema = self.schema.model_dump_json(exclude={"date_format", "decimal"})
        digest = hashlib.sha256(schema.encode())
        for series, traits in zip(self.series, self.traits, strict=True):
            digest.update(traits.model_dump_json().encode())
            digest.update(json.dumps([series.key, series.start, len(series.target)]).encode())
            for values in (series.target, series.regressors):
                digest.update(np.where(np.isnan(values), np.nan, values + 0.0).tobytes())
        return digest.hexdigest()


def read_panel(frame: pd.DataFrame, spec: Spec, members: pd.DataFrame | None = None) -> Panel:
    """Check a table against a spec and lay its series on one calendar. No frame is changed."""
    data, regressors = spec.data, tuple(spec.model.regressors)
    table, names, notes = long_table(frame, spec)
    targets, codes = tuple(sorted(data.targets)), table.attrs["codes"]
    count, table.attrs = len(targets), {}
    values = table[[*targets, *regressors]].to_numpy(np.float64)
    owners, keys, timeline = lay_out(table, names, spec, notes)
    order = np.lexsort((timeline.steps, owners[timeline.rows]))
    rows, steps = timeline.rows[order], timeline.steps[order]
    owners, values = owners[rows], values[rows]

    blanks = np.isnan(values[:, :count])
    seen = ~blanks.all(axis=1)
    if (unseen := blanks.all(axis=0)).any():
        raise InputError(
            f"The table has no values of {listed(np.array(targets)[unseen])} (data.target)."
        )
    filled = np.unique(owners[seen])
    schema = Schema(
        time=data.time,
        targets=targets,
        keys=names,
        regressors=regressors,
        factors=tuple(dict.fromkeys((*names, *spec.model.factors))),
        attributes=spec.model.attributes,
        calendar=timeline.calendar,
        integer_keys=tuple(
            name
            for at, name in enumerate(names)
            if all(_PLAIN_INTEGER.fullmatch(keys[member][at]) for member in filled)
        ),
        exclude=timeline.exclude,
        date_format=timeline.date_format,
        decimal=data.decimal,
        codes=codes if count > 1 else {},
    )
    repeats = np.flatnonzero((np.diff(owners) == 0) & (np.diff(steps) == 0))
    if len(repeats):
        at = int(repeats[0])
        first, second = table.index[rows[at : at + 2]]
        raise InputError(
            f"Rows {first} and {second} both hold {schema.describe(keys[owners[at]], steps[at])}"
            f"{f' ({len(repeats):,} rows repeat another)' if len(repeats) > 1 else ''}. "
            + _remedy_for_repeats(schema, data, len(repeats) / len(rows))
        )
    notes += timeline.notes
    if len(empty := np.setdiff1d(owners, filled)):
        examples = listed(("/".join(keys[member]) for member in empty), 5)
        notes.append(f"Ignored {len(empty):,} series with no values: {examples}.")

    begins, ends = np.searchsorted(owners, filled), np.searchsorted(owners, filled, "right")
    if data.layout == "wide":  # Blanks around a column's values only pad it to the table's height.
        valued = np.flatnonzero(seen)
        begins, ends = (
            valued[valued.searchsorted(begins)],
            valued[valued.searchsorted(ends) - 1] + 1,
        )
    lasts = steps[ends - 1]
    if data.gaps == "zero" and data.layout == "long":
        lasts = np.maximum(lasts, steps[seen].max())
    lengths = lasts - steps[begins] + 1
    _refuse_absurd_grid(steps, lengths, schema)
    if data.gaps != "zero":  # There, a long silence is data.
        spans = [steps[begin:end] for begin, end in zip(begins, ends, strict=True)]
        _refuse_stranded_times(np.unique(np.concatenate(spans)), schema)

    series, blank, excluded = [], 0, 0
    for member, begin, end, length in zip(filled, begins, ends, lengths, strict=True):
        start, held = int(steps[begin]), steps[begin:end] - steps[begin]
        grid = np.full((length, values.shape[1]), np.nan)
        grid[:, :count] = 0.0 if data.gaps == "zero" else np.nan
        grid[held] = values[begin:end]
        blank += int(blanks[begin:end].sum())
        if schema.exclude:
            hidden = schema.excluded(start + np.arange(length))
            excluded += int((~np.isnan(grid[hidden, :count])).sum())
            grid[hidden, :count] = np.nan
        series.append(Series(keys[member], start, *map(np.copy, schema.split(grid))))
    if absent := int((lengths - (ends - begins)).sum()):
        meaning = "zeros" if data.gaps == "zero" else "unobserved (data.gaps: zero makes them 0)"
        notes.append(f"Took {counted(absent, 'absent period')} as {meaning}.")
        if schema.calendar.unit == "microsecond" and not (schema.calendar.zone or data.timezone):
            notes[-1] += " If the clocks went forward then, set data.timezone."
    if blank:
        holed = listed(np.array(targets)[blanks.any(axis=0)])
        notes.append(f"Took {counted(blank, 'blank value')} of {holed} as unobserved.")
    if data.exclude:
        notes.append(f"Took {counted(excluded, 'value')} in data.exclude as unobserved.")
    kept = np.isin(owners, filled)
    places, named = filled.searchsorted(owners[kept]), [one.key for one in series]
    traits, said = read_traits(table.iloc[rows[kept]], places, named, members, schema, data)
    return Panel(schema, tuple(series), traits, (*notes, *said))


def lay_out(
    table: pd.DataFrame, names: tuple[str, ...], spec: Spec, notes: list[str]
) -> tuple[Ints, list[Key], Timeline]:
    """For the rows of a long table: their series, the keys of those, and their periods."""
    if not len(table):
        raise InputError("The table has no rows of data.")
    data, (owners, keys) = spec.data, _owners(table, names, notes)
    limits.SERIES.check(len(keys))
    given = ~np.isnan(table[[*data.targets, *spec.model.regressors]].to_numpy(np.float64))
    observed = given[:, : len(data.targets)].any(axis=1)
    return owners, keys, place_rows(table[data.time], owners, observed, given.any(axis=1), data)


def _owners(
    table: pd.DataFrame, names: tuple[str, ...], notes: list[str]
) -> tuple[Ints, list[Key]]:
    """The sorted keys, and each row's place among them."""
    owners = np.zeros(len(table), np.int64)
    keys: list[Key] = [()]
    for name in names:
        codes, column = distinct_texts(table[name])
        texts, ranks = np.unique(column.to_numpy(object), return_inverse=True)
        if texts[0] == "":
            row = table.index[int(ranks[codes].argmin())]
            raise InputError(
                f"Key column {name!r}, row {row}: it is blank. Fill it in; if pandas has read a "
                "key such as NA, pass keep_default_na=False."
            )
        if len(twins := column[column.map(fold).duplicated(keep=False)]):
            examples = listed(sorted(twins, key=fold), 4)
            notes.append(f"Kept keys apart that differ only in case or spaces: {examples}.")
        pairs, owners = np.unique(owners * len(texts) + ranks[codes], return_inverse=True)
        keys = [(*keys[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()]
    return owners, keys


def _remedy_for_repeats(schema: Schema, data: DataSpec, share: float) -> str:
    remedy = "Keep one row for each series and period, or add them up"
    if share > 0.2 and data.frequency != "auto":
        return f"{remedy}: data.frequency does not. If they are different series, see data.series."
    if share <= 0.2 and schema.calendar.unit == "microsecond" and not schema.calendar.zone:
        return f"{remedy}. If the clocks went back then, set data.timezone."
    return f"{remedy}. If another column tells them apart, add it to data.series or data.where."


def _refuse_stranded_times(steps: Ints, schema: Schema, few: int = 3, enough: int = 12) -> None:
    """A mistyped year would move the table's start or its end. `steps` are distinct and sorted."""
    for early, late in product(range(few + 1), repeat=2):
        if len(steps) - early - late < enough:
            continue
        first, last = steps[early], steps[-1 - late]
        nearest = steps[[early - 1] * bool(early) + [-late] * bool(late)]
        gaps = np.maximum(first - nearest, nearest - last)
        if len(gaps) and gaps.min() > 3 * (last - first):
            stray, since, until = schema.calendar.labels([nearest[-1], first, last])
            raise InputError(
                f"Time column {schema.time!r}: {stray} lies far from the other rows, which run "
                f"from {since} to {until}. Correct it if it is mistyped, or leave it out with "
                f"data.{'end' if late else 'start'}."
            )


def _refuse_absurd_grid(steps: Ints, lengths: Ints, schema: Schema) -> None:
    """A mistyped year, or too fine a frequency, would fill memory with unobserved periods."""
    distinct, periods = np.unique(steps), float(lengths.sum(dtype=float))
    gaps = np.diff(distinct, append=distinct[-1])
    at = int(gaps.argmax())
    stranded = gaps[at] > max(1000, 10 * int(distinct[-1] - distinct[0] - gaps[at]))
    if stranded or periods > max(100_000, 1000 * len(steps)):
        before, after = schema.calendar.labels(distinct[at : at + 2])
        raise InputError(
            f"{counted(len(steps), 'row')} would be spread over {periods:,.0f} periods "
            f"({schema.calendar.frequency}), with none between {before} and {after}. Correct a "
            "mistyped time, or set data.frequency, data.start or data.end."
        )
    limits.CELLS.check(periods * (len(schema.targets) + len(schema.regressors)))
