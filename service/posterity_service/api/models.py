"""Defining, describing and retiring models."""

from typing import Annotated

from fastapi import APIRouter

from posterity_models import InputError, Spec
from posterity_service.api.access import READS, WRITES, Right
from posterity_service.api.context import Service
from posterity_service.schemas import ModelDetail, ModelList

router = APIRouter(tags=["Models"])


@router.get("/models", dependencies=[READS])
def list_models(service: Service) -> ModelList:
    """Each with its champion, latest version, schedule and last refit."""
    return ModelList(models=service.refits.health())


@router.get("/models/{name}", dependencies=[READS])
def describe_model(name: str, service: Service) -> ModelDetail:
    return ModelDetail.of(service.registry, name)


@router.put("/models/{name}")
def put_model(
    name: str,
    spec: Spec,
    service: Service,
    right: Annotated[Right, WRITES],
    drop_data: bool = False,
) -> ModelDetail:
    """Store a spec, checked against its table if it has one. `drop_data` forgets the uploads."""
    if spec.name != name:
        raise InputError(f"name: the spec says {spec.name!r} and the path {name!r}; use one name.")
    service.catalog.put_spec(spec, trusted=right is Right.OWN, drop_data=drop_data)
    return describe_model(name, service)


@router.delete("/models/{name}", status_code=204, dependencies=[WRITES])
def delete_model(name: str, service: Service) -> None:
    """Cancel the model's refits, and delete it with its versions."""
    service.refits.retire(name)
    service.shelf.refresh(name)
