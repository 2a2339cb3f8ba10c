"""Counting and timing a replica's requests, and handing the counts to the ledger."""

import asyncio
import os
import socket
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Container, Sequence
from functools import cached_property
from re import Pattern
from time import perf_counter
from typing import Any

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from posterity_jobs.cluster import the_one
from posterity_service.metrics.ledger import BOUNDS, Ledger, Tally, Totals

REPORT_SECONDS = 1
UNANSWERED = 499  # The status that proxies log when the caller has left.


class Meter:
    """It runs on the replica's event loop alone, and so needs no lock."""

    def __init__(self, routes: Sequence[BaseRoute], models: Callable[[], Container[str]]) -> None:
        self._routes, self._models = routes, models
        self._news: Tally = {}
        self._answered = 0

    def around(self, app: ASGIApp) -> ASGIApp:
        async def metered(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                return await self._report_during(app(scope, receive, send))
            status, start = UNANSWERED, perf_counter()

            def noting(message: Message) -> Awaitable[None]:
                nonlocal status
                status = message.get("status", status)
                return send(message)

            try:
                await app(scope, receive, noting)
            finally:
                self._count(scope, status, perf_counter() - start)

        return metered

    async def totals(self) -> Totals:
        """This replica's requests up to now, and the others' up to their last report."""
        self._report()
        totals: Totals = await self._ledger.totals.remote()
        return totals

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        labels = *self._named(scope.get("method", ""), scope["path"]), status
        if (row := self._news.get(labels)) is None:
            row = self._news[labels] = [0] * (len(BOUNDS) + 2)
        row[bisect_left(BOUNDS, seconds)] += 1
        row[-1] += seconds
        self._answered += 1

    def _named(self, method: str, path: str) -> tuple[str, str, str]:
        """The method, the route and the model. Nothing that a caller invents becomes a label.

        The router's own match would not do: a request that is refused at the door never gets one.
        """
        for pattern, template in self._templates.get(method, ()):
            if found := pattern.match(path):
                name = found.groupdict().get("name", "")
                return method, template, name if name in self._models() else ""
        return "", "other", ""

    @cached_property
    def _templates(self) -> dict[str, list[tuple[Pattern[str], str]]]:
        by_method: dict[str, list[tuple[Pattern[str], str]]] = {}
        for route in iter_route_contexts(self._routes):
            for method in route.methods or ["GET"]:  # A folder of files names none.
                by_method.setdefault(method, []).append((route.path_regex, str(route.path_format)))
        return by_method

    @cached_property
    def _ledger(self) -> Any:
        return the_one(Ledger)

    def _report(self) -> None:
        news, self._news = self._news, {}
        self._ledger.add.remote(f"{socket.gethostname()}:{os.getpid()}", self._answered, news)

    async def _report_during(self, life: Awaitable[None]) -> None:
        async def keep_reporting() -> None:
            while True:
                self._report()
                await asyncio.sleep(REPORT_SECONDS)

        reporter = asyncio.create_task(keep_reporting())
        try:
            await life
        finally:
            reporter.cancel()
            self._report()
