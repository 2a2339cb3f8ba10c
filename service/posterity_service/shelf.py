"""The models that a replica holds in memory, kept in step with the registry."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from threading import Event, Lock

from posterity_jobs.registry import Entry, Listing, Registry
from posterity_models import ForecastRequest, Model, NotFoundError
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_service.schemas import Forecast, GroupEffects, ImpulseResponses, VersionLearned

POLL_SECONDS = 1.0
PINNED_VERSIONS = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    entry: Entry
    model: Model


class Shelf:
    """A champion is swapped in only when it is loaded and warm. Until then the last one answers."""

    def __init__(self, registry: Registry) -> None:
        self.stocked = Event()
        self._registry = registry
        self._champions: dict[str, Loaded] = {}
        self._locks: dict[str, Lock] = {}
        self._pinned = lru_cache(PINNED_VERSIONS)(self._load)
        self._faults: dict[str, str] = {}

    def forecast(self, name: str, request: ForecastRequest) -> Forecast:
        loaded = self.find(name, request.version)
        answer = loaded.model.answer(request).answer
        return Forecast.model_construct(model=name, version=loaded.entry.version, **dict(answer))

    def effects(self, name: str, request: EffectsRequest) -> GroupEffects:
        loaded = self.find(name, request.version)
        effects = loaded.model.explain(request)
        return GroupEffects(model=name, version=loaded.entry.version, **dict(effects))

    def impulse_responses(self, name: str, request: ImpulseRequest) -> ImpulseResponses:
        loaded = self.find(name, request.version)
        responses = loaded.model.respond(request)
        return ImpulseResponses(model=name, version=loaded.entry.version, **dict(responses))

    def learned(self, name: str, request: LearnedRequest) -> VersionLearned:
        loaded = self.find(name, request.version)
        learned = loaded.model.report(request)
        return VersionLearned(model=name, version=loaded.entry.version, **dict(learned))

    def refresh(self, name: str) -> bool:
        """Serve the model's champion of this moment. Returns whether that worked."""
        try:
            self._swap_in(name)
        except NotFoundError:
            self._champions.pop(name, None)
        except Exception as error:
            self._note_fault(f"load the champion of {name}", error)
            return False
        return True

    def watch(self, stop: Event) -> None:
        current: set[Listing] = set()
        while not stop.is_set():
            try:
                listed = self._registry.models()
            except Exception as error:
                self._note_fault("list the models", error)
            else:
                current = {one for one in listed if one in current or self.refresh(one.name)}
                for name in set(self._champions) - {one.name for one in listed}:
                    self.refresh(name)
                self.stocked.set()
            stop.wait(POLL_SECONDS)

    def find(self, name: str, version: int | None) -> Loaded:
        loaded = self._champions.get(name)
        if version is None:
            return loaded or self._swap_in(name)
        if loaded and loaded.entry.version == version:
            return loaded
        return self._pinned(self._registry.servable(name, version))

    def _swap_in(self, name: str) -> Loaded:
        entry, loaded = self._registry.servable(name), self._champions.get(name)
        if loaded and loaded.entry == entry:
            return loaded
        with self._locks.setdefault(name, Lock()):
            # Another thread may have loaded it, or a newer one, while this one waited.
            entry, loaded = self._registry.servable(name), self._champions.get(name)
            if loaded is None or loaded.entry != entry:
                loaded = self._champions[name] = self._load(entry)
            return loaded

    def _load(self, entry: Entry) -> Loaded:
        model = self._registry.load(entry.run_id)
        model.warm()
        return Loaded(entry, model)

    def _note_fault(self, action: str, error: Exception) -> None:
        """Log a fault once, and not at every poll."""
        if self._faults.get(action) != repr(error):
            self._faults[action] = repr(error)
            log.error("Cannot %s; what is loaded keeps answering", action, exc_info=error)
