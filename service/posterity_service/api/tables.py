"""Uploading a model's tables."""

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from posterity_models import InputError
from posterity_models.description import Description
from posterity_service.api.access import WRITES
from posterity_service.api.context import Service

router = APIRouter(tags=["Models"])

_FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.put("/models/{name}/data", dependencies=[WRITES], openapi_extra=_FILE_BODY)
async def put_data(
    name: str, request: Request, service: Service, mode: str = "replace"
) -> Description:
    """Replace the model's table with the file in the body, and say how it was read."""
    return await run_in_threadpool(service.catalog.put_table, name, await _file(request, mode))


@router.put("/models/{name}/data/members", dependencies=[WRITES], openapi_extra=_FILE_BODY)
async def put_members(
    name: str, request: Request, service: Service, mode: str = "replace"
) -> Description | None:
    """Replace the members table. The answer is null until the model has a table to join it to."""
    return await run_in_threadpool(service.catalog.put_members, name, await _file(request, mode))


async def _file(request: Request, mode: str) -> bytes:
    if mode != "replace":
        raise InputError(f"mode: {mode!r} is not supported; upload the whole table, to `replace`.")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body: curl --data-binary @FILE.")
    return await request.body()
