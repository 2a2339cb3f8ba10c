"""Laying an upsert out as the stored table is: under its headers, and long or wide like it.

In the frames that are returned, a blank cell is "", and one that is not given is NaN.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from posterity_models.errors import InputError
from posterity_models.tables.cells import cell_text, fold
from posterity_models.tables.columns import find
from posterity_models.tables.writing import distinct_headers


def aligned(
    new: pd.DataFrame, headers: Sequence[str], named: Mapping[str, str], exact: bool = False
) -> pd.DataFrame:
    """`named` has the header for each name in the spec. `exact` keeps other case variants apart."""
    found = {header: find(list(new.columns), name) for name, header in named.items()}
    own = distinct_headers(new)
    matches = [(at, name) for at, name in enumerate(own) if name in headers]
    matches += [(at, header) for header, at in found.items() if at is not None]
    alike = {} if exact else {fold(header): header for header in headers}
    matches += [(at, alike[fold(name)]) for at, name in enumerate(own) if fold(name) in alike]
    renamed: dict[int, str] = {}
    for at, header in matches:
        if at not in renamed and header not in renamed.values():
            renamed[at] = header
    new = new.set_axis([renamed.get(at, name) for at, name in enumerate(own)], axis=1)
    new = new.astype(object).where(new.notna(), "")
    padding = [n for n in new.columns if n.isdecimal() and n not in headers and new[n].eq("").all()]
    return new.drop(columns=padding)


def lengthened(wide: pd.DataFrame, shared: Sequence[str], key: str, target: str) -> pd.DataFrame:
    """A row for each cell of the columns that are not `shared`."""
    series = [name for name in wide.columns if name not in shared]
    long = wide[list(shared)].iloc[list(range(len(wide))) * len(series)]
    long[key] = pd.Index(series).repeat(len(wide)).to_numpy(object)
    long[target] = wide[series].to_numpy(object).ravel("F")
    return long.astype(object)


def widened(long: pd.DataFrame, labels: Sequence[str], key: str, target: str) -> pd.DataFrame:
    """A row for each value of `labels`, a column for each series, and the other columns once."""
    texts = long[[*labels, key]].map(cell_text)
    if (blank := texts[key].eq("")).any():
        raise InputError(f"Key column {key!r}, row {blank.idxmax()}: it is blank. Fill it in.")
    passes = texts.groupby([*labels, key]).cumcount()  # An hour repeats when clocks go back.
    rows = texts.groupby([*labels, passes.to_numpy()], sort=False).ngroup().to_numpy()
    shared = long.drop(columns=[key, target], errors="ignore")
    grouped = shared.where(shared.ne("")).groupby(rows)
    for name, count in grouped.nunique().items():
        if count.max() > 1:
            raise InputError(
                f"Column {name!r}, row {long.index[(rows == count.idxmax()).argmax()]}: it "
                "differs between series, but in a wide table they share it. Give one value."
            )
    wide = grouped.first().astype(object).fillna("")
    if target in long:
        cells = pd.Series(long[target].to_numpy(), [rows, texts[key].to_numpy()], object)
        wide = wide.join(cells.unstack())
    return wide.set_axis(long.index[~pd.Index(rows).duplicated()])
