"""Where a replica does the work of its answers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException

from posterity_service.api.problems import RETRY

THREADS = 4
BRIEF_MILLISECONDS = 5
BACKLOG_MILLISECONDS = 30_000


class Workroom:
    """Its threads are its own, so that calls which wait for MLflow cannot take them all."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "answers")
        self._jobs, self._milliseconds = 0, 0.0

    async def do[T](self, work: Callable[[], T], milliseconds: float) -> T:
        if milliseconds < BRIEF_MILLISECONDS:  # The trip to a thread would cost as much.
            return work()
        if self._jobs >= THREADS and self._milliseconds > BACKLOG_MILLISECONDS:
            backlog = f"About {self._milliseconds / 1000:.0f} seconds of work are waiting"
            raise HTTPException(503, f"{backlog}; try again shortly.", RETRY)
        self._count(1, milliseconds)
        loop, job = asyncio.get_running_loop(), self._threads.submit(work)
        # A thread goes on when its caller hangs up, and counts until it is done.
        job.add_done_callback(lambda _: loop.call_soon_threadsafe(self._count, -1, -milliseconds))
        return await asyncio.wrap_future(job)

    def _count(self, jobs: int, milliseconds: float) -> None:
        self._jobs += jobs
        self._milliseconds += milliseconds
