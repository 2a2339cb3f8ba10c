"""The HTTP API, as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from posterity_jobs.refits import Refits
from posterity_service.api import (
    browsing,
    dashboard,
    forecasts,
    models,
    probes,
    problems,
    refits,
    schedules,
    tables,
    versions,
)
from posterity_service.api.access import Access
from posterity_service.api.context import Context
from posterity_service.api.guard import Guard
from posterity_service.api.metrics import measure
from posterity_service.shelf import Shelf


def create_app(queue: Refits, access: Access) -> FastAPI:
    shelf = Shelf(queue.catalog.registry)

    @asynccontextmanager
    async def keep_watch(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        Thread(target=queue.keep_time, args=(stop, shelf.keep_up), daemon=True).start()
        yield
        stop.set()

    app = FastAPIOffline(
        title="Posterity",
        summary="Calibrated Bayesian forecasts from a table.",
        version=version("posterity"),
        lifespan=keep_watch,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers=problems.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard)
    app.state.access = access
    app.state.context = Context(queue.catalog.registry, queue.catalog, queue, shelf)
    for routes in (forecasts, browsing, models, tables, refits, schedules, versions):
        app.include_router(routes.router, prefix="/v1", responses=problems.RESPONSES)
    app.include_router(probes.router)
    app.include_router(dashboard.router)
    measure(app, app.state.context)
    return app
