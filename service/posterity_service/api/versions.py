"""A model's versions, and which of them is served."""

from typing import Annotated

from fastapi import APIRouter, Path

from posterity_jobs.records import Standing, Version
from posterity_service.api.access import READS, WRITES
from posterity_service.api.context import Context, Service
from posterity_service.schemas import RollbackRequest, VersionList

router = APIRouter(tags=["Versions"])

Number = Annotated[int, Path(ge=1)]


@router.get("/models/{name}/versions", dependencies=[READS])
def list_versions(name: str, service: Service) -> VersionList:
    return VersionList(versions=service.registry.versions(name))


@router.get("/models/{name}/versions/{version}", dependencies=[READS])
def describe_version(name: str, version: Number, service: Service) -> Version:
    return service.registry.describe(name, version)


@router.post("/models/{name}/versions/{version}/promote", dependencies=[WRITES])
def promote(name: str, version: Number, service: Service) -> Standing:
    """Make a version the champion, and lift any hold."""
    return _served(service.refits.promote(name, version), service)


@router.post("/models/{name}/rollback", dependencies=[WRITES])
def roll_back(name: str, service: Service, request: RollbackRequest | None = None) -> Standing:
    """Serve an earlier version, and hold it: no refit replaces it until the hold is lifted."""
    return _served(service.refits.roll_back(name, request.version if request else None), service)


@router.delete("/models/{name}/hold", dependencies=[WRITES])
def lift_hold(name: str, service: Service) -> Standing:
    """The champion stays until the next refit."""
    return service.refits.lift(name)


def _served(standing: Standing, service: Context) -> Standing:
    service.shelf.refresh(standing.name)
    return standing
