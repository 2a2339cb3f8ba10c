"""Matching an upsert's rows with the stored ones, and laying its cells over theirs."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from posterity_models.arrays import Flags, Ints
from posterity_models.errors import InputError
from posterity_models.spec.data import DataSpec
from posterity_models.tables.cells import Column, counted, distinct_texts, listed
from posterity_models.tables.numbers import numbers_among


def comparable(
    old: pd.DataFrame, new: pd.DataFrame, numeric: Collection[str], data: DataSpec
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Text becomes numbers in the `numeric` columns, and where it would stand beside fractions."""
    frames = old.copy(), new.copy()
    for header in {*old.columns, *new.columns}:
        holders = [frame for frame in frames if header in frame]
        if header in numeric or any(_has_fractions(frame[header]) for frame in holders):
            for frame in holders:
                if frame[header].dtype.kind == "O":
                    cells = numbers_among(frame[header].to_numpy(object), data.decimal)
                    frame[header] = pd.Series(cells, frame.index, object)
    return frames


def _has_fractions(column: Column) -> bool:
    return any(isinstance(cell, float) and cell % 1 > 0 for cell in column.unique().tolist())


def texts_of(column: Column) -> np.ndarray[tuple[int], np.dtype[np.object_]]:
    codes, texts = distinct_texts(column)
    return texts.to_numpy(object)[codes]


def row_ids(old: pd.DataFrame, new: pd.DataFrame) -> tuple[Ints, Ints]:
    """A number for each row, the same for rows that are alike."""
    both = pd.concat([old, new], ignore_index=True)
    ids = both.groupby(list(both.columns), sort=False).ngroup().to_numpy().astype(np.int64)
    return ids[: len(old)], ids[len(old) :]


def refuse_repeats(ids: Ints, rows: "pd.Index[int]", noun: str) -> None:
    if (repeats := pd.Index(ids).duplicated()).any():
        first, second = rows[ids == ids[repeats.argmax()]][:2]
        raise InputError(
            f"Rows {first} and {second} of the upsert are for the same {noun}. Keep one of them."
        )


def told_apart(
    old: pd.DataFrame, new: pd.DataFrame, old_ids: Ints, new_ids: Ints
) -> tuple[Ints, Ints]:
    """Rows that the spec leaves out may share a key and period. They match only if identical."""
    shared = [header for header in new.columns if header in old]
    repeated = np.concatenate([ids[pd.Index(ids).duplicated()] for ids in (old_ids, new_ids)])
    if not np.isin(new_ids, repeated).any():
        return old_ids, new_ids

    def extended(frame: pd.DataFrame, ids: Ints) -> pd.DataFrame:
        unclear = np.isin(ids, repeated)
        cells = [ids, *(np.where(unclear, texts_of(frame[header]), "") for header in shared)]
        table = pd.DataFrame(dict(enumerate(cells)))
        return table.assign(copy=table.groupby(list(table.columns)).cumcount())

    return row_ids(extended(old, old_ids), extended(new, new_ids))


def overlaid(
    old: pd.DataFrame, new: pd.DataFrame, old_ids: Ints, new_ids: Ints, notes: list[str]
) -> pd.DataFrame:
    """The stored rows under the cells that are given, and then the rows that are new."""
    added = ~np.isin(new_ids, old_ids)
    source = np.r_[pd.Index(new_ids).get_indexer(pd.Index(old_ids)), np.flatnonzero(added)]
    touched, merged, kept = np.flatnonzero(source >= 0), {}, 0
    for header in dict.fromkeys([*old.columns, *new.columns]):
        merged[header] = cells = np.full(len(source), None)
        if header in old:
            cells[: len(old)] = old[header].to_numpy(object)
        if header in new:
            given = new[header].to_numpy(object)[source[touched]]
            blank = _blank(given)
            cells[touched[~blank]] = given[~blank]
            kept += int((~_blank(cells[touched[blank & pd.notna(given)]])).sum())
    notes.append(f"The upsert added {counted(added.sum(), 'row')}, and updated {(~added).sum():,}.")
    if kept:
        notes.append(f"Kept {counted(kept, 'stored value')} where the upsert is blank.")
    if further := [header for header in new.columns if header not in old]:
        notes.append(f"The upsert brings new columns: {listed(further)}.")
    numbers = new.index.max() + 1 + np.arange(len(source))
    numbers[touched] = new.index[source[touched]]
    return pd.DataFrame(merged, numbers, dtype=object)


def _blank(cells: np.ndarray[tuple[int], np.dtype[np.object_]]) -> Flags:
    return np.where(pd.isna(cells), "", cells) == ""  # type: ignore[no-any-return]
