"""Asking a fitted model."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from posterity_jobs import logbook
from posterity_models import ForecastRequest
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_service.api.access import READS
from posterity_service.api.context import Service
from posterity_service.schemas import (
    Forecast,
    GroupEffects,
    ImpulseResponses,
    VersionDiagnostics,
    VersionLearned,
)

router = APIRouter(tags=["Forecasts"], dependencies=[READS])


@router.post("/models/{name}/forecast", response_model=Forecast)
async def forecast(name: str, request: ForecastRequest, service: Service) -> Response:
    """The same request to the same version always gets the same answer."""
    # One trip off the event loop; a plain `def` route would take a second to check its answer.
    body = await run_in_threadpool(lambda: service.shelf.forecast(name, request).model_dump_json())
    return Response(body, media_type="application/json")


@router.post("/models/{name}/effects")
def effects(name: str, service: Service, request: EffectsRequest | None = None) -> GroupEffects:
    """What each level of each factor adds, for known and new members of a fleet."""
    return service.shelf.effects(name, request or EffectsRequest())


@router.post("/models/{name}/impulse-responses")
def impulse_responses(name: str, request: ImpulseRequest, service: Service) -> ImpulseResponses:
    """How each target of a VAR moves after a shock to one of them."""
    return service.shelf.impulse_responses(name, request)


@router.post("/models/{name}/learned")
def learned(name: str, service: Service, request: LearnedRequest | None = None) -> VersionLearned:
    """R² by component and over time, and the coefficients or their paths."""
    return service.shelf.learned(name, request or LearnedRequest())


@router.get("/models/{name}/diagnostics")
def diagnostics(
    name: str, service: Service, version: Annotated[int | None, Query(ge=1)] = None
) -> VersionDiagnostics:
    """Convergence and calibration of the champion, or of any `version`, a rejected one too."""
    found = service.registry.describe(name, version)
    assessment = logbook.assessment(service.registry.store, found.run_id)
    return VersionDiagnostics(
        model=name, version=found.version, assessment=assessment, **dict(found.diagnostics)
    )
