"""Looking through what a version was fitted to."""

from typing import Annotated

from fastapi import APIRouter, Query

from posterity_models import browsing
from posterity_service.api.access import READS
from posterity_service.api.context import Service
from posterity_service.schemas import Versioned

router = APIRouter(tags=["Fitted data"], dependencies=[READS])


class VersionOutline(browsing.Outline, Versioned):
    """What a request to a version may name."""


class VersionSeries(browsing.SeriesPage, Versioned):
    """Some of a version's series."""


class VersionHistory(browsing.History, Versioned):
    """One series as a version saw it."""


@router.get("/models/{name}/outline")
def outline(
    name: str, service: Service, version: Annotated[int | None, Query(ge=1)] = None
) -> VersionOutline:
    """The targets, keys, factors with their levels, attributes and regressors."""
    loaded = service.shelf.find(name, version)
    found = browsing.outline(loaded.model)
    return VersionOutline(model=name, version=loaded.entry.version, **dict(found))


@router.get("/models/{name}/series")
def search_series(
    name: str, service: Service, query: Annotated[browsing.SeriesQuery, Query()]
) -> VersionSeries:
    """The keys of the fitted series, a page at a time."""
    loaded = service.shelf.find(name, query.version)
    found = browsing.search(loaded.model, query)
    return VersionSeries(model=name, version=loaded.entry.version, **dict(found))


@router.post("/models/{name}/history")
def history(name: str, request: browsing.HistoryRequest, service: Service) -> VersionHistory:
    """The last observations of one series, and the last values of its regressors."""
    loaded = service.shelf.find(name, request.version)
    found = browsing.history(loaded.model, request)
    return VersionHistory(model=name, version=loaded.entry.version, **dict(found))
