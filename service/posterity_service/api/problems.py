"""Every error as `application/problem+json`."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from mlflow import MlflowException
from starlette.exceptions import HTTPException

from posterity_models import InputError, NotFoundError
from posterity_models.errors import DamagedModelError
from posterity_service.messages import explain
from posterity_service.schemas import Problem

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


def _problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


async def _refused(_: Request, error: InputError) -> Response:
    return _problem(404 if isinstance(error, NotFoundError) else 422, str(error))


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        where = f"{first['ctx']['error']} at character {first['loc'][-1]}"
        return _problem(422, f"The body is not valid JSON: {where}.")
    if isinstance(first.get("input"), bytes):
        return _problem(415, "Send the body as JSON, with `Content-Type: application/json`.")
    # A location starts with the part of the request: body, query or path.
    errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()]
    return _problem(422, explain(errors, "The body"))


async def _http(_: Request, error: HTTPException) -> Response:
    detail = error.detail
    if error.status_code in (404, 405):
        detail = "No route has this method and path; /docs lists them."
    return _problem(error.status_code, detail, error.headers)


async def _damaged(_: Request, error: DamagedModelError) -> Response:
    return _problem(503, f"The stored version cannot be served; refit the model. {error}")


async def _store_failed(request: Request, error: MlflowException) -> Response:
    log.error("MLflow failed during %s %r", request.method, request.url.path, exc_info=error)
    return _problem(503, "MLflow cannot be used now; the service's log has the details.")


async def _unexpected(_: Request, error: Exception) -> Response:
    return _problem(500, f"The service met {type(error).__name__}; its log has the details.")


HANDLERS: dict[Any, Any] = {
    InputError: _refused,
    RequestValidationError: _invalid,
    HTTPException: _http,
    DamagedModelError: _damaged,
    MlflowException: _store_failed,
    Exception: _unexpected,
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused, and nothing was changed.",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
}
