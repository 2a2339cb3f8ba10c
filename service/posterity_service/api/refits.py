"""Starting refits and following them."""

from fastapi import APIRouter

from posterity_jobs.records import Refit
from posterity_service.api.access import READS, WRITES
from posterity_service.api.context import Service
from posterity_service.schemas import RefitRequest

router = APIRouter(tags=["Refits"])


@router.post("/models/{name}/refits", status_code=202, dependencies=[WRITES])
def start_refit(
    name: str, service: Service, request: RefitRequest | None = None, force: bool = False
) -> Refit:
    """Queue a fit of the stored spec on its table. `force` goes in the body or the query."""
    return service.refits.submit(name, force=force or bool(request and request.force))


@router.get("/refits/{refit_id}", dependencies=[READS])
def get_refit(refit_id: str, service: Service) -> Refit:
    refit = service.refits.get(refit_id)
    if refit.status == "promoted":
        service.shelf.refresh(refit.model)  # Whoever hears of a version gets answers from it.
    return refit
