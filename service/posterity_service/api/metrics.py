"""`GET /metrics`, and the meter around the API."""

import asyncio

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from posterity_service.api.access import READS
from posterity_service.api.context import Context
from posterity_service.metrics.collector import Scrape
from posterity_service.metrics.meter import Meter
from posterity_service.metrics.survey import Survey


def measure(app: FastAPI, service: Context) -> None:
    meter, survey = Meter(app.routes, lambda: service.shelf.names), Survey(service.refits)

    @app.get("/metrics", tags=["Probes"], dependencies=[READS], response_class=PlainTextResponse)
    async def metrics() -> PlainTextResponse:
        """Requests and each model's health, for Prometheus. Any replica answers for all."""
        models = await survey.readings()
        text = await asyncio.to_thread(generate_latest, Scrape(await meter.totals(), models))
        return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    # `add_middleware` would put it inside the layer that answers 500, and so miss those.
    build = app.build_middleware_stack
    app.build_middleware_stack = lambda: meter.around(build())  # type: ignore[method-assign]
