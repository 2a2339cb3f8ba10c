"""What the store remembers, as values. Reading them needs neither Ray nor MLflow."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field

from posterity_models import Spec
from posterity_models.assessment.report import Hindsight
from posterity_models.description import Description
from posterity_models.diagnostics import Diagnostics
from posterity_models.progress import Progress
from posterity_models.spec.schedule import Schedule
from posterity_models.value import Value

type Status = Literal[
    "queued", "running", "promoted", "rejected", "unchanged", "cancelled", "failed"
]
type Mode = Literal["replace", "upsert"]
type Trigger = Literal["request", "schedule"]


class Definition(Value):
    """What the next refit of a model will fit."""

    spec: Spec
    upload: str | None = Field(None, description="The run that holds the uploaded table.")
    members_upload: str | None = Field(None, description="The same for the members table.")
    trusted: bool = Field(False, description="The operator named the sources, not an HTTP caller.")
    scheduled: datetime | None = Field(None, description="When the schedule was last changed.")

    @property
    def has_table(self) -> bool:
        return self.spec.data.source is not None or self.upload is not None

    def with_schedule(self, schedule: Schedule | None) -> Self:
        return self.model_copy(update={"spec": self.spec.model_copy(update={"schedule": schedule})})

    def succeeding(self, earlier: Self | None) -> Self:
        """A pause lasts until it is ended, and a schedule counts from its last change."""
        old, new = earlier.spec.schedule if earlier else None, self.spec.schedule
        if new:
            new = new.pausing(bool(old and old.paused) if new.paused is None else new.paused)
        scheduled = earlier.scheduled if earlier and new == old else datetime.now(UTC)
        return self.with_schedule(new).model_copy(update={"scheduled": scheduled})


class ScheduleState(Value):
    cron: str
    timezone: str
    paused: bool
    next: datetime | None = Field(description="Null while paused. Past, until that refit ends.")


class Outcome(Value):
    status: Status
    version: int | None = Field(None, description="The version fitted, or found up to date.")
    reasons: tuple[str, ...] = Field((), description="Why it was not promoted.")


class Refit(Outcome):
    id: str
    model: str
    trigger: Trigger
    created: datetime
    finished: datetime | None = None
    progress: Progress | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class VersionSummary(Value):
    """One fit of a model, at a glance."""

    version: int
    run_id: str
    created: datetime
    aliases: tuple[str, ...]
    served: bool = Field(description="Whether it has ever been the champion.")
    replaced: int | None = Field(description="The champion that it took over from.")
    kind: Literal["regression", "counts", "var"]
    series: int
    passed: bool
    sound: bool = Field(description="Whether it converged, and so may be promoted by hand.")
    reasons: tuple[str, ...] = Field(description="The first few.")
    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    k_hat: float | None
    divergences: int
    draws: int
    adaptation: str | None = Field(description="The highest step that the sampler needed.")
    attempts: int
    seconds: float
    skill: float | None
    data_hash: str
    data_end: str | int = Field(description="The data's last period.")
    data_until: datetime | None = Field(description="Its time, unless periods are integers.")
    data_seen: datetime = Field(description="When these data were first fitted.")
    fingerprint: str = Field(description="A hash of the data, the spec and the package.")
    hindsight: Hindsight | None


class Version(Value):
    """One fit of a model, in full."""

    model: str
    version: int
    run_id: str
    created: datetime
    data_hash: str
    spec: Spec
    description: Description
    diagnostics: Diagnostics


class Standing(Value):
    name: str
    version: int | None = Field(description="The champion; null until a fit passes the gate.")
    held: bool = Field(description="A rollback holds: refits do not replace the champion.")


class ModelHealth(Standing):
    schedule: ScheduleState | None
    champion: VersionSummary | None
    latest: VersionSummary | None
    refit: Refit | None = Field(description="The one under way, or else the last.")
