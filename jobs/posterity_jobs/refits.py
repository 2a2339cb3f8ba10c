"""The coordinator, seen from any process that is connected to Ray."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError

from posterity_jobs import health, task
from posterity_jobs.catalog import Catalog
from posterity_jobs.cluster import CPUS_PER_FIT, cpus_up_to, fitting, the_one
from posterity_jobs.coordinator import TICK_SECONDS, Coordinator
from posterity_jobs.errors import Faults, UnavailableError
from posterity_jobs.history import History
from posterity_jobs.records import ModelHealth, Refit, Standing
from posterity_jobs.registry import Marks, Registry, predecessor
from posterity_models import InputError

PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Refits:
    catalog: Catalog
    actor: Any

    @classmethod
    def start(cls, catalog: Catalog) -> Self:
        """Find the cluster's coordinator, or start it. The catalog's edits then go through it."""
        actor = the_one(Coordinator, catalog.registry)
        registry = replace(catalog.registry, arbiter=partial(_ask, actor, "repoint"))
        return cls(replace(catalog, registry=registry), actor)

    @property
    def registry(self) -> Registry:
        return self.catalog.registry

    def keep_time(self, stop: Event, follow: Callable[[Marks], None]) -> None:
        """Each replica does this, so schedules are kept for as long as the service runs."""
        faults = Faults()
        while not stop.is_set():
            with faults.logged("follow the registry; what is loaded keeps answering"):
                follow(_ask(self.actor, "tick", self.catalog))
            stop.wait(TICK_SECONDS)

    def expect_one(self) -> None:
        """Get a worker ready. It holds a fit's CPUs meanwhile, so that the fit waits for it."""
        fitting(task.load_sampler).options(num_cpus=cpus_up_to(CPUS_PER_FIT)).remote()

    def submit(self, name: str, *, force: bool = False) -> Refit:
        """Queue a refit of the model as it is defined now, unless the same one is waiting."""
        refit: Refit = _ask(self.actor, "submit", self.catalog, self.catalog.fittable(name), force)
        return refit

    def get(self, refit_id: str) -> Refit:
        return self._live().get(refit_id) or History(self.registry).get(refit_id)

    def latest(self, name: str, limit: int) -> list[Refit]:
        live = self._live()
        return [live.get(one.id, one) for one in History(self.registry).latest(name, limit)]

    def cancel(self, refit_id: str) -> Refit:
        """One that has ended stays as it is."""
        _ask(self.actor, "cancel", refit_id)
        return self.get(refit_id)

    def health(self) -> list[ModelHealth]:
        return health.survey(self.registry, list(self._live().values()))

    def promote(self, name: str, version: int) -> Standing:
        """Make a version the champion, and lift any hold."""
        return self._crown(name, version, held=False)

    def roll_back(self, name: str, version: int | None = None) -> Standing:
        """Make a version, by default the previous champion, the champion until `lift`."""
        if version is None:
            if (previous := predecessor(self.registry.versions(name))) is None:
                raise InputError(f"{name!r} has no earlier champion left. Name a version.")
            version = previous.version
        return self._crown(name, version, held=True)

    def lift(self, name: str) -> Standing:
        """Let refits replace the champion again."""
        return self._crown(name, None, held=False)

    def retire(self, name: str) -> None:
        """Cancel a model's refits, and delete it with its versions."""
        _ask(self.actor, "retire", name)

    def _crown(self, name: str, version: int | None, held: bool) -> Standing:
        if version:  # Only one whose sampler converged and whose files are whole.
            self.registry.load(self.registry.servable(name, version).run_id)
        standing: Standing = _ask(self.actor, "promote", name, version, held)
        return standing

    def _live(self) -> dict[str, Refit]:
        return {refit.id: refit for refit in _ask(self.actor, "live")}


def _ask(actor: Any, method: str, *arguments: object) -> Any:
    call: Callable[..., Any] = getattr(actor, method).remote
    try:
        return ray.get(call(*arguments), timeout=PATIENCE_SECONDS)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        raise UnavailableError(
            "The coordinator does not answer, perhaps because MLflow does not. What was asked "
            "may still be done."
        ) from error
