"""The bodies that the API adds to those of the models and the jobs."""

from typing import TYPE_CHECKING, Self

from pydantic import Field

from posterity_jobs.records import (
    ModelHealth,
    Refit,
    ScheduleState,
    Standing,
    Version,
    VersionSummary,
)
from posterity_models import Spec
from posterity_models.assessment.report import Assessment
from posterity_models.diagnostics import Diagnostics
from posterity_models.fleet.effects import Effects
from posterity_models.forecast import Answer
from posterity_models.learned import Learned
from posterity_models.value import Value
from posterity_models.var.responses import Responses

if TYPE_CHECKING:
    from posterity_jobs.registry import Registry
    from posterity_service.shelf import Shelf


class Versioned(Value):
    model: str
    version: int


class Forecast(Answer, Versioned):
    """A forecast, and the version that gave it."""


class GroupEffects(Effects, Versioned):
    """Effects, and the version that gave them."""


class ImpulseResponses(Responses, Versioned):
    """A VAR's impulse responses, and the version that gave them."""


class VersionLearned(Learned, Versioned):
    """What a version's fit learned."""


class VersionSpec(Versioned):
    spec: Spec

    @classmethod
    def of(cls, shelf: "Shelf", name: str, version: int | None) -> Self:
        loaded = shelf.find(name, version)
        return cls(model=name, version=loaded.entry.version, spec=loaded.model.spec)


class VersionDiagnostics(Diagnostics, Versioned):
    """Whether a version's sampler converged, and how well its forecasts are calibrated."""

    assessment: Assessment | None


class ModelList(Value):
    models: list[ModelHealth]


class VersionList(Value):
    versions: list[VersionSummary] = Field(description="Newest first.")


class RefitList(Value):
    refits: list[Refit] = Field(description="Newest first.")


class ModelDetail(Standing):
    spec: Spec = Field(description="What the next refit will fit.")
    schedule: ScheduleState | None
    uploaded: bool = Field(description="Whether its table is an upload.")
    members_uploaded: bool = Field(description="The same for its members table.")
    champion: Version | None

    @classmethod
    def of(cls, registry: "Registry", name: str) -> Self:
        from posterity_jobs import schedules  # It loads MLflow, which a client does without.

        listing = registry.model(name)
        definition = registry.definition(listing)
        return cls(
            **dict(listing.standing),
            spec=definition.spec,
            schedule=schedules.state(registry, listing),
            uploaded=definition.upload is not None,
            members_uploaded=definition.members_upload is not None,
            champion=registry.describe(name, listing.champion) if listing.champion else None,
        )


class RollbackRequest(Value):
    version: int | None = Field(None, ge=1, description="Default: the previous champion.")


class RefitRequest(Value):
    force: bool = Field(False, description="Fit even if data, spec and package are unchanged.")


class Problem(Value):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
