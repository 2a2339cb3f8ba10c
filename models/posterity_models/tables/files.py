"""From a file's bytes to a data frame."""

import io

import pandas as pd

from posterity_models.spec.data import DataSpec


def read_table(content: bytes, data: DataSpec | None = None) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
