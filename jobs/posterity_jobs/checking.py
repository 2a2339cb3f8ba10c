"""Reading a model's two tables, and checking them against its spec before anything is stored."""

import pandas as pd

from posterity_models import Spec
from posterity_models.description import Description
from posterity_models.fitting import check
from posterity_models.tables import read_members, read_table
from posterity_models.tables.traits import AbsentTraitError


def table_of(spec: Spec, content: bytes) -> pd.DataFrame:
    return read_table(content, spec.data, spec.model.factors)


def members_of(spec: Spec, content: bytes | None) -> pd.DataFrame | None:
    return None if content is None else read_members(content, spec)


def check_table(spec: Spec, frame: pd.DataFrame, members: pd.DataFrame | None) -> Description:
    """A table may come before the members table that holds its traits."""
    try:
        return check(spec, frame, members)
    except AbsentTraitError as error:
        plain = spec.model.model_copy(update={"groups": None, "attributes": ()})
        described = check(spec.model_copy(update={"model": plain}), frame)
        return noting(described, f"A refit would fail for now. {error}")


def noting(described: Description, *notes: str) -> Description:
    return described.model_copy(update={"notes": (*described.notes, *notes)})
