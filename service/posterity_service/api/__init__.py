"""The HTTP API, as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from posterity_jobs.coordinator import Refits
from posterity_service.api import forecasts, models, probes, problems, refits, tables
from posterity_service.api.access import Access
from posterity_service.api.context import Context
from posterity_service.shelf import Shelf

MAX_BODY_BYTES = 512 * 2**20


def create_app(queue: Refits, access: Access) -> FastAPI:
    shelf = Shelf(queue.catalog.registry)

    @asynccontextmanager
    async def watch_registry(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        Thread(target=shelf.watch, args=(stop,), daemon=True).start()
        yield
        stop.set()

    app = FastAPIOffline(
        title="Posterity",
        summary="Calibrated Bayesian forecasts from a table.",
        version=version("posterity"),
        lifespan=watch_registry,
        max_body_size=MAX_BODY_BYTES,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers=problems.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.access = access
    app.state.context = Context(queue.catalog.registry, queue.catalog, queue, shelf)
    for routes in (forecasts, models, tables, refits):
        app.include_router(routes.router, prefix="/v1", responses=problems.RESPONSES)
    app.include_router(probes.router)
    return app
