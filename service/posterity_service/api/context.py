"""What a route works with."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from posterity_jobs.catalog import Catalog
from posterity_jobs.refits import Refits
from posterity_jobs.registry import Registry
from posterity_service.api.workroom import Workroom
from posterity_service.shelf import Shelf


@dataclass(frozen=True)
class Context:
    registry: Registry
    catalog: Catalog
    refits: Refits
    shelf: Shelf
    workroom: Workroom = field(default_factory=Workroom)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]
