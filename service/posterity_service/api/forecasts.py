"""Asking a fitted model."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from posterity_jobs import logbook
from posterity_models import ForecastRequest
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_service.api.access import READS
from posterity_service.api.context import Context, Service
from posterity_service.schemas import (
    Forecast,
    GroupEffects,
    ImpulseResponses,
    VersionDiagnostics,
    VersionLearned,
)
from posterity_service.shelf import Loaded

router = APIRouter(tags=["Forecasts"], dependencies=[READS])

_REPORT_MILLISECONDS = 100


@router.post("/models/{name}/forecast", response_model=Forecast)
async def forecast(name: str, request: ForecastRequest, service: Service) -> Response:
    """The same request to the same version always gets the same answer."""
    loaded = await _find(service, name, request.version)
    return await _answer(service, loaded.forecast, request, loaded.model.effort(request))


@router.post("/models/{name}/effects", response_model=GroupEffects)
async def effects(name: str, service: Service, request: EffectsRequest | None = None) -> Response:
    """What each level of each factor adds, for known and new members of a fleet."""
    request = request or EffectsRequest()
    return await _answer(service, (await _find(service, name, request.version)).effects, request)


@router.post("/models/{name}/impulse-responses", response_model=ImpulseResponses)
async def impulse_responses(name: str, request: ImpulseRequest, service: Service) -> Response:
    """How each target of a VAR moves after a shock to one of them."""
    loaded = await _find(service, name, request.version)
    return await _answer(service, loaded.impulse_responses, request)


@router.post("/models/{name}/learned", response_model=VersionLearned)
async def learned(name: str, service: Service, request: LearnedRequest | None = None) -> Response:
    """R² by component and over time, and the coefficients or their paths."""
    request = request or LearnedRequest()
    return await _answer(service, (await _find(service, name, request.version)).learned, request)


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


async def _find(service: Context, name: str, version: int | None) -> Loaded:
    shelf = service.shelf
    return shelf.at_hand(name, version) or await run_in_threadpool(shelf.find, name, version)


async def _answer[R](
    service: Context,
    ask: Callable[[R], BaseModel],
    request: R,
    milliseconds: float = _REPORT_MILLISECONDS,
) -> Response:
    """As bytes, because FastAPI would take longer to check an answer than it takes to make."""
    body = await service.workroom.do(lambda: ask(request).model_dump_json(), milliseconds)
    return Response(body, media_type="application/json")
