"""From a data frame to a file's bytes, from which `read_table` gives the same series."""

from collections import Counter
from decimal import Decimal
from typing import Any

import pandas as pd

from posterity_models.tables.cells import Column, cell_text


def write_table(frame: pd.DataFrame) -> bytes:
    """Parquet, in which no number or timestamp depends on a spelling. The index is kept."""
    columns = [_of_one_type(column) for _, column in frame.items()]
    table = pd.DataFrame(dict(zip(distinct_headers(frame), columns, strict=True)))
    table = table.set_axis(frame.index)
    table.attrs = {"codes": frame.attrs.get("codes", {})}
    return table.to_parquet()


def distinct_headers(frame: pd.DataFrame) -> list[str]:
    """Namesakes all get their position, so that none is taken for the one that a spec means."""
    names = [cell_text(name) for name in frame.columns]
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def _of_one_type(column: Column) -> Column:
    if column.dtype != object and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.reset_index(drop=True)
    typed: Column = pd.Series([_plain(cell) for cell in column.tolist()])
    return typed.map(cell_text).astype(str) if typed.dtype == object else typed


def _plain(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        return int(cell) if cell.is_finite() and cell == cell.to_integral() else float(cell)
    return None if cell is pd.NA or (isinstance(cell, str) and not cell) else cell
