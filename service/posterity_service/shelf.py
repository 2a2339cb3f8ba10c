"""The models that a replica holds in memory, kept in step with the registry."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread
from time import monotonic

from pydantic import BaseModel

from posterity_jobs.errors import Faults
from posterity_jobs.records import VersionSummary
from posterity_jobs.registry import Mark, Marks, Registry
from posterity_models import ForecastRequest, Model, NotFoundError
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_models.warming import rehearse
from posterity_service.schemas import Forecast, GroupEffects, ImpulseResponses, VersionLearned

OTHER_VERSIONS = 8
RETRY_SECONDS = 10


@dataclass(frozen=True)
class Loaded:
    """A version. Whoever holds it answers from it alone, whatever is promoted meanwhile."""

    name: str
    entry: VersionSummary
    model: Model

    def forecast(self, request: ForecastRequest) -> Forecast:
        return self._signed(Forecast, self.model.answer(request).answer)

    def effects(self, request: EffectsRequest) -> GroupEffects:
        return self._signed(GroupEffects, self.model.explain(request))

    def impulse_responses(self, request: ImpulseRequest) -> ImpulseResponses:
        return self._signed(ImpulseResponses, self.model.respond(request))

    def learned(self, request: LearnedRequest) -> VersionLearned:
        return self._signed(VersionLearned, self.model.report(request))

    def _signed[A: BaseModel](self, kind: type[A], answer: BaseModel) -> A:
        return kind.model_construct(model=self.name, version=self.entry.version, **vars(answer))


class Shelf:
    """A champion is swapped in only when it is loaded and warm. Until then the last one answers."""

    def __init__(self, registry: Registry) -> None:
        self.stocked = Event()
        self.names = frozenset[str]()  # Of all models, served or not.
        self._registry = registry
        self._champions: dict[str, Loaded] = {}
        self._others: dict[tuple[str, int], Loaded] = {}  # The latest that were asked for.
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._seen: dict[str, tuple[Mark, float]] = {}  # With the time at which loading failed.
        self._faults = Faults()

    def forecast(self, name: str, request: ForecastRequest) -> Forecast:
        return self.find(name, request.version).forecast(request)

    def effects(self, name: str, request: EffectsRequest) -> GroupEffects:
        return self.find(name, request.version).effects(request)

    def impulse_responses(self, name: str, request: ImpulseRequest) -> ImpulseResponses:
        return self.find(name, request.version).impulse_responses(request)

    def learned(self, name: str, request: LearnedRequest) -> VersionLearned:
        return self.find(name, request.version).learned(request)

    def at_hand(self, name: str, version: int | None) -> Loaded | None:
        """If it is in memory, and so needs no word from MLflow."""
        champion = self._champions.get(name)
        if version is None or (champion and champion.entry.version == version):
            return champion
        return self._others.get((name, version))

    def find(self, name: str, version: int | None) -> Loaded:
        return self.at_hand(name, version) or self._fetch(name, version)

    def refresh(self, name: str) -> bool:
        """Serve the model's champion of this moment. Returns whether that worked."""
        with self._faults.logged(f"load the champion of {name}; what is loaded keeps answering"):
            try:
                self._fetch(name, None)
            except NotFoundError:
                self._champions.pop(name, None)
            self._drop_removed(name)
            return True
        return False

    def keep_up(self, marks: Marks) -> None:
        """Refresh the models whose marks have changed, and forget those that are gone."""
        self.names = frozenset(marks)
        for name in {*self._champions, *(name for name, _ in list(self._others))} - self.names:
            self._seen.pop(name, None)
            self.refresh(name)
        for name, mark in marks.items():
            # A promotion that is undone between two listings leaves the mark as it was.
            served = loaded.entry.version if (loaded := self._champions.get(name)) else None
            seen, failed = self._seen.get(name, (None, -math.inf))
            if mark != seen or (served != mark.champion and monotonic() > failed + RETRY_SECONDS):
                self._seen[name] = mark, -math.inf if self.refresh(name) else monotonic()
        if not (self.stocked.is_set() or self._champions):
            Thread(target=rehearse, daemon=True).start()
        self.stocked.set()

    def _fetch(self, name: str, version: int | None) -> Loaded:
        entry = self._registry.servable(name, version)
        if (loaded := self.at_hand(name, version)) and loaded.entry.run_id == entry.run_id:
            return loaded
        with self._locks[name]:
            # Another thread may have loaded it, or a newer one, while this one waited.
            entry = self._registry.servable(name, version)
            loaded = self.at_hand(name, entry.version)
            if loaded is None or loaded.entry.run_id != entry.run_id:
                loaded = Loaded(name, entry, self._registry.load(entry.run_id))
                loaded.model.warm()
            if version is None:
                self._champions[name] = loaded
            else:
                self._others[name, version] = loaded
                for key in list(self._others)[:-OTHER_VERSIONS]:
                    self._others.pop(key, None)
            return loaded

    def _drop_removed(self, name: str) -> None:
        """A deleted model's numbers are used again, but never its runs."""
        for key, loaded in list(self._others.items()):
            if loaded.name == name:
                with suppress(NotFoundError):
                    if self._registry.version(*key).run_id == loaded.entry.run_id:
                        continue
                self._others.pop(key, None)
