"""The one Ray actor that queues refits, keeps the schedules and moves aliases."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import ray
from ray.exceptions import RayError

from posterity_jobs import retention, schedules, task
from posterity_jobs.catalog import Catalog
from posterity_jobs.cluster import CPUS_PER_FIT, cpus_up_to, fitting
from posterity_jobs.errors import BusyError, Faults, UnavailableError, disk_is_full
from posterity_jobs.history import History
from posterity_jobs.records import Definition, Outcome, Refit, Standing, Trigger
from posterity_jobs.registry import HELD, LAST_SCHEDULED, Listing, Marks, Registry
from posterity_models import InputError
from posterity_models.progress import Progress

TICK_SECONDS = 1
MAX_REFITS = 1_000
MAX_REFITS_OF_ONE = 10
_RECOVER = "settle the refits that a restart cut off"

log = logging.getLogger(__name__)
_refit = fitting(task.refit)


@dataclass
class _Job:
    refit: Refit
    definition: Definition
    force: bool
    runner: asyncio.Task[None] = field(init=False)

    def update(self, **changes: Any) -> None:
        self.refit = self.refit.model_copy(update=changes)


class Coordinator:
    """Runs each model's refits in turn. Only progress lives here alone; the rest is in MLflow.

    Its calls to MLflow block the event loop on purpose: no two of its steps interleave.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry, self._history = registry, History(registry)
        self._jobs: dict[str, _Job] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._faults, self._recovered = Faults(), False
        self._marks: Marks | None = None
        self._listed = -math.inf
        with self._faults.logged(_RECOVER):
            self._recover()  # Ray would not restart an actor that failed here.

    async def tick(self, catalog: Catalog) -> Marks:
        """Start the refits that are due, and list the models for all the replicas at once."""
        if time.monotonic() > self._listed + TICK_SECONDS:
            self._listed = time.monotonic()
            self._marks = None
            listings = self._registry.models()
            self._marks = {listing.name: listing.mark for listing in listings}
            with self._faults.logged(_RECOVER):
                self._recover()
            for job in [job for job in self._jobs.values() if job.refit.ended]:
                with self._faults.logged(f"record a refit of {job.refit.model}"):
                    self._record(job)
            for listing in listings:
                with self._faults.logged(f"keep the schedule of {listing.name}"):
                    self._keep_schedule(catalog, listing)
        if self._marks is None:
            raise UnavailableError("MLflow did not list the models.")
        return self._marks

    async def submit(self, catalog: Catalog, definition: Definition, force: bool) -> Refit:
        for job in self._jobs.values():
            if (job.refit.status, job.definition, job.force) == ("queued", definition, force):
                return job.refit
        return self._queue(catalog, definition, force, "request")

    async def live(self) -> list[Refit]:
        """Those that MLflow does not yet hold as ended, oldest first."""
        return [job.refit for job in self._jobs.values()]

    async def report(self, refit_id: str, progress: Progress) -> None:
        if (job := self._jobs.get(refit_id)) and not job.refit.ended:
            job.update(progress=progress)

    async def cancel(self, refit_id: str) -> None:
        if job := self._jobs.get(refit_id):
            self._cancel(job, "It was cancelled on request.")

    async def repoint(self, name: str, old: str | None, new: str) -> bool:
        return self._registry.repoint(name, old, new)

    async def promote(self, name: str, version: int | None, held: bool) -> Standing:
        """Make `version`, if given, the champion. A hold is set first, and lifted last."""
        if version:
            self._registry.servable(name, version)  # Retention may have just removed it.
        if held:
            self._registry.tag(name, HELD, "true")
        if version:
            self._registry.promote(name, version, back=held)
        if not held:
            self._registry.tag(self._registry.model(name).name, HELD, "false")
        return self._registry.model(name).standing

    async def retire(self, name: str) -> None:
        for job in self._jobs_of(name):
            self._cancel(job, "The model was deleted.")
        self._registry.retire(name)

    def _recover(self) -> None:
        if not self._recovered:
            self._history.settle()
            self._recovered = True

    def _keep_schedule(self, catalog: Catalog, listing: Listing) -> None:
        state = schedules.state(self._registry, listing)
        due = state and state.next and state.next <= datetime.now(UTC)
        if due and not any(job.refit.trigger == "schedule" for job in self._jobs_of(listing.name)):
            self._queue(catalog, self._registry.definition(listing), False, "schedule")

    def _jobs_of(self, name: str) -> list[_Job]:
        return [job for job in self._jobs.values() if job.refit.model == name]

    def _queue(
        self, catalog: Catalog, definition: Definition, force: bool, trigger: Trigger
    ) -> Refit:
        self._recover()  # Or it would later take this one for a refit that was cut off.
        name = definition.spec.name
        if len(self._jobs) >= MAX_REFITS or len(self._jobs_of(name)) >= MAX_REFITS_OF_ONE:
            raise BusyError(
                f"The queue takes {MAX_REFITS_OF_ONE} refits of a model and {MAX_REFITS:,} in "
                "all. Wait for one to end, or cancel one."
            )
        job = _Job(self._history.open(name, trigger), definition, force)
        job.runner = asyncio.create_task(self._run(job, catalog))
        self._jobs[job.refit.id] = job
        return job.refit

    async def _run(self, job: _Job, catalog: Catalog) -> None:
        async with self._turns[job.refit.model]:
            job.update(status="running", progress=Progress(stage="Waiting for a worker"))
            try:
                outcome = self._serve(job.refit.model, await self._fit(job, catalog))
            except Exception as error:
                log.exception("Refit %s of %s failed", job.refit.id, job.refit.model)
                outcome = Outcome(status="failed", reasons=(_reason(error),))
            self._close(job, outcome)

    async def _fit(self, job: _Job, catalog: Catalog) -> Outcome:
        actor, refit_id = ray.get_runtime_context().current_actor, job.refit.id

        def report(progress: Progress) -> None:
            actor.report.remote(refit_id, progress)

        result = _refit.options(num_cpus=cpus_up_to(CPUS_PER_FIT)).remote(
            catalog, job.definition, refit_id, job.force, report
        )
        try:
            outcome: Outcome = await result
        except asyncio.CancelledError:
            ray.cancel(result, force=True)
            with suppress(RayError):
                await result  # The model's next refit starts once this one has stopped.
            raise
        return outcome

    def _serve(self, name: str, outcome: Outcome) -> Outcome:
        if outcome.status != "promoted" or not outcome.version:
            return outcome
        if (standing := self._registry.model(name).standing).held:
            reason = (
                f"it passed the gate, but a rollback holds version {standing.version}; to serve "
                f"it, run `posterity promote {name} {outcome.version}`"
            )
            return Outcome(status="rejected", version=outcome.version, reasons=(reason,))
        self._registry.promote(name, outcome.version)
        return outcome

    def _cancel(self, job: _Job, reason: str) -> None:
        if not job.refit.ended:
            job.runner.cancel()
            self._close(job, Outcome(status="cancelled", reasons=(reason,)))

    def _close(self, job: _Job, outcome: Outcome) -> None:
        """If MLflow cannot be written now, the outcome stays here until it can."""
        job.update(**dict(outcome), progress=None, finished=datetime.now(UTC))
        with self._faults.logged(f"record a refit of {job.refit.model}"):
            self._record(job)

    def _record(self, job: _Job) -> None:
        name = job.refit.model
        if job.refit.trigger == "schedule":  # Only now: one that a restart cuts off is still due.
            with suppress(InputError):  # The model has been deleted.
                self._registry.tag(name, LAST_SCHEDULED, job.refit.created.isoformat())
        self._history.close(job.refit)
        del self._jobs[job.refit.id]
        with self._faults.logged(f"remove old versions of {name}"), suppress(InputError):
            retention.prune(self._registry, name, [job.definition for job in self._jobs_of(name)])


def _reason(error: Exception) -> str:
    """The error's own text may hold a connection string."""
    if disk_is_full(error):
        return "The disk is full. Free some space, and refit."
    cause = type(getattr(error, "cause", error)).__name__
    return f"The fit stopped with {cause}; the service's log has the details."
