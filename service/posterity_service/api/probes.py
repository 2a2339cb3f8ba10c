"""Liveness and readiness. Neither needs a token, or a word from MLflow."""

from fastapi import APIRouter, HTTPException

from posterity_service.api.context import Service

router = APIRouter(tags=["Probes"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(service: Service) -> dict[str, str]:
    """503 until the champions are loaded."""
    if not service.shelf.stocked.is_set():
        raise HTTPException(503, "The models are still loading; try again shortly.")
    return {"status": "ok"}
