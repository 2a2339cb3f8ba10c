"""Reading every model's health for a scrape, without waiting long for MLflow."""

import asyncio
import time
from typing import NamedTuple

from posterity_jobs.errors import Faults
from posterity_jobs.records import ModelHealth, VersionSummary
from posterity_jobs.refits import Refits
from posterity_models import NotFoundError

PATIENCE_SECONDS = 3
_CATCH_UP_SECONDS = 1
_SCORED = 3


class Reading(NamedTuple):
    health: ModelHealth
    scored: list[VersionSummary]
    """The newest versions that have been scored in hindsight."""


class Survey:
    def __init__(self, refits: Refits) -> None:
        self._refits, self._faults = refits, Faults()
        self._known: dict[str, Reading] = {}
        self._reading: asyncio.Task[list[Reading] | None] | None = None
        self._deadline = 0.0

    async def readings(self) -> list[Reading] | None:
        """None if the store fails or is slow. Scrapes share one attempt, and so its one thread."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self._read))
            self._deadline = time.monotonic() + PATIENCE_SECONDS
        done, _ = await asyncio.wait([self._reading], timeout=self._deadline - time.monotonic())
        return done.pop().result() if done else None

    def _read(self) -> list[Reading] | None:
        with self._faults.logged("read the models' health"):
            models = self._refits.health()
            deadline = time.monotonic() + _CATCH_UP_SECONDS
            self._known = {one.name: self._caught_up(one, deadline) for one in models}
            return [Reading(one, self._known[one.name].scored) for one in models]
        return None

    def _caught_up(self, now: ModelHealth, deadline: float) -> Reading:
        """Scores change only in a refit, and cost a search each. Many take several scrapes."""
        last = self._known.get(now.name, Reading(now.model_copy(update={"refit": None}), []))
        if last.health.refit == now.refit or time.monotonic() > deadline:
            return last
        try:
            versions = self._refits.registry.versions(now.name)
        except NotFoundError:  # It has just been deleted.
            versions = []
        return Reading(now, [one for one in versions if one.hindsight][:_SCORED])
