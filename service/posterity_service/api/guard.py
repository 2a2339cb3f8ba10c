"""Refusing at the door what would pile up: too many requests at once, and too large a body."""

from collections import Counter
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from posterity_service.api.problems import RETRY, problem

MIB = 2**20


class Lane(NamedTuple):
    """Each has its own room, so that requests which wait for MLflow leave forecasts theirs."""

    name: str
    requests: int
    body: int
    remedy: str


FORECASTS = Lane("forecasts", 256, 64 * MIB, "Ask for fewer series at a time")
UPLOADS = Lane("uploads", 8, 512 * MIB, "Save it as Parquet, or send it in parts by mode=upsert")
PROBES = Lane("probes and scrapes", 16, MIB, "Send none")
OTHERS = Lane("requests", 128, 16 * MIB, "A table goes to /data")
LANES = (FORECASTS, UPLOADS, PROBES, OTHERS)


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._under_way = app, Counter[Lane]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        lane = _lane(scope["method"], scope["path"])
        if int(Headers(scope=scope).get("content-length", 0)) > lane.body:
            return await problem(413, _too_large(lane))(scope, receive, send)
        if self._under_way[lane] >= lane.requests:
            detail = f"{lane.requests} {lane.name} are under way already; try again shortly."
            return await problem(503, detail, RETRY)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > lane.body:
                raise HTTPException(413, _too_large(lane))
            return message

        self._under_way[lane] += 1
        try:
            await self._app(scope, counted, send)
        finally:
            self._under_way[lane] -= 1


def _lane(method: str, path: str) -> Lane:
    match method, path.split("/")[1:]:
        case "POST", ["v1", "models", _, "forecast" | "effects" | "learned" | "impulse-responses"]:
            return FORECASTS
        case "PUT", ["v1", "models", _, "data", *_]:
            return UPLOADS
        case _, ["healthz" | "readyz" | "metrics"]:
            return PROBES
    return OTHERS


def _too_large(lane: Lane) -> str:
    return f"The body is over the limit of {lane.body // MIB} MiB. {lane.remedy}."
