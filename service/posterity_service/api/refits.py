"""Starting, following and cancelling refits."""

from typing import Annotated

from fastapi import APIRouter, Query

from posterity_jobs.records import Refit
from posterity_service.api.access import READS, WRITES
from posterity_service.api.context import Service
from posterity_service.schemas import RefitList, RefitRequest

router = APIRouter(tags=["Refits"])


@router.post("/models/{name}/refits", status_code=202, dependencies=[WRITES])
def start_refit(
    name: str, service: Service, request: RefitRequest | None = None, force: bool = False
) -> Refit:
    """Queue a fit of the stored spec on its table. `force` goes in the body or the query."""
    return service.refits.submit(name, force=force or bool(request and request.force))


@router.get("/models/{name}/refits", dependencies=[READS])
def list_refits(
    name: str, service: Service, limit: Annotated[int, Query(ge=1, le=1_000)] = 20
) -> RefitList:
    return RefitList(refits=service.refits.latest(name, limit))


@router.post("/refits/{refit_id}/cancel", dependencies=[WRITES])
def cancel_refit(refit_id: str, service: Service) -> Refit:
    """A refit that has ended stays as it is."""
    return service.refits.cancel(refit_id)


@router.get("/refits/{refit_id}", dependencies=[READS])
def get_refit(refit_id: str, service: Service) -> Refit:
    refit = service.refits.get(refit_id)
    if refit.status == "promoted":
        service.shelf.refresh(refit.model)  # Whoever hears of a version gets answers from it.
    return refit
