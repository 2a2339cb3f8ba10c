"""Every error as `application/problem+json`."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from mlflow import MlflowException
from starlette.exceptions import HTTPException

from posterity_jobs.errors import BusyError, UnavailableError, disk_is_full
from posterity_models import InputError, NotFoundError
from posterity_models.errors import DamagedModelError
from posterity_service.messages import explain
from posterity_service.schemas import Problem

MEDIA_TYPE = "application/problem+json"
RETRY = {"Retry-After": "1"}

log = logging.getLogger(__name__)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


async def _refused(_: Request, error: InputError) -> Response:
    return problem(404 if isinstance(error, NotFoundError) else 422, str(error))


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        where = f"{first['ctx']['error']} at character {first['loc'][-1]}"
        return problem(422, f"The body is not valid JSON: {where}.")
    if isinstance(first.get("input"), bytes):
        return problem(415, "Send the body as JSON, with `Content-Type: application/json`.")
    # A location starts with the part of the request: body, query or path.
    errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()]
    return problem(422, explain(errors, "The body"))


async def _http(_: Request, error: HTTPException) -> Response:
    detail = error.detail
    if error.status_code in (404, 405):
        detail = "No route has this method and path; /docs lists them."
    return problem(error.status_code, detail, error.headers)


async def _damaged(_: Request, error: DamagedModelError) -> Response:
    return problem(503, f"What is stored cannot be used. {error}")


async def _busy(_: Request, error: BusyError) -> Response:
    return problem(429, str(error), RETRY)


async def _unavailable(_: Request, error: UnavailableError) -> Response:
    return problem(503, str(error), RETRY)


async def _store_failed(request: Request, error: MlflowException | OSError) -> Response:
    log.error("The store failed during %s %r", request.method, request.url.path, exc_info=error)
    if disk_is_full(error):
        return problem(507, "The service's disk is full, so nothing was changed. Free some space.")
    return problem(503, "MLflow cannot be used now; the service's log has the details.")


async def _unexpected(_: Request, error: Exception) -> Response:
    return problem(500, f"The service met {type(error).__name__}; its log has the details.")


HANDLERS: dict[Any, Any] = {
    InputError: _refused,
    RequestValidationError: _invalid,
    HTTPException: _http,
    DamagedModelError: _damaged,
    BusyError: _busy,
    UnavailableError: _unavailable,
    MlflowException: _store_failed,
    OSError: _store_failed,
    Exception: _unexpected,
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused, and nothing was changed.",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
}
