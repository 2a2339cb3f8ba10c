"""Uploading a model's tables, and how a version reads them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

from posterity_jobs.records import Mode
from posterity_models.description import Description
from posterity_service.api.access import READS, WRITES
from posterity_service.api.context import Service
from posterity_service.schemas import VersionSpec

router = APIRouter(tags=["Tables"])

_FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.put("/models/{name}/data", dependencies=[WRITES], openapi_extra=_FILE_BODY)
async def put_data(
    name: str, request: Request, service: Service, mode: Mode = "replace"
) -> Description:
    """Replace the table with the file in the body, or `upsert` its rows by key and period."""
    return await run_in_threadpool(service.catalog.put_table, name, await _file(request), mode)


@router.put("/models/{name}/data/members", dependencies=[WRITES], openapi_extra=_FILE_BODY)
async def put_members(
    name: str, request: Request, service: Service, mode: Mode = "replace"
) -> Description | None:
    """The same for the members table. The answer is null until there is a table to join it to."""
    return await run_in_threadpool(service.catalog.put_members, name, await _file(request), mode)


@router.get("/models/{name}/spec", dependencies=[READS])
def served_spec(
    name: str, service: Service, version: Annotated[int | None, Query(ge=1)] = None
) -> VersionSpec:
    """That of the champion, or of `version`. It says how a request's tables are laid out."""
    return VersionSpec.of(service.shelf, name, version)


async def _file(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body: curl --data-binary @FILE.")
    return await request.body()
