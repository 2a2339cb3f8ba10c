"""What the store remembers, as values. Reading them needs neither Ray nor MLflow."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from posterity_models import Spec
from posterity_models.description import Description
from posterity_models.diagnostics import Diagnostics
from posterity_models.progress import Progress
from posterity_models.value import Value

type Status = Literal[
    "queued", "running", "promoted", "rejected", "unchanged", "cancelled", "failed"
]


class Definition(Value):
    """What the next refit of a model will fit."""

    spec: Spec
    upload: str | None = Field(None, description="The run that holds the uploaded table.")
    members_upload: str | None = Field(None, description="The same for the members table.")
    trusted: bool = Field(False, description="The operator named the files, not an HTTP caller.")

    @property
    def has_table(self) -> bool:
        return self.spec.data.source is not None or self.upload is not None


class Outcome(Value):
    status: Status
    version: int | None = Field(None, description="The version fitted, or found up to date.")
    reasons: tuple[str, ...] = Field((), description="Why it was not promoted.")


class Refit(Outcome):
    id: str
    model: str
    created: datetime
    progress: Progress | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Version(Value):
    """One fit of a model."""

    model: str
    version: int
    run_id: str
    created: datetime
    data_hash: str
    spec: Spec
    description: Description
    diagnostics: Diagnostics
