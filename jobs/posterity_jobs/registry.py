"""Models, their versions and the `champion` alias, in MLflow's model registry."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from threading import Lock
from typing import NamedTuple, Self

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from pydantic_core import to_json

from posterity_jobs import logbook
from posterity_jobs.records import Definition, Refit, Standing, Version, VersionSummary
from posterity_jobs.store import Store, every, missing_means, moment
from posterity_models import InputError, Model, NotFoundError
from posterity_models.assessment.report import Hindsight
from posterity_models.errors import DamagedModelError

CHAMPION = "champion"
MAX_VERSION = 2**31 - 1  # The database column's range.
# A model's tags.
DEFINITION = "posterity.definition"  # Tags are short, so this names the run that holds it.
HELD = "posterity.held"
LAST_REFIT = "posterity.last_refit"
LAST_SCHEDULED = "posterity.last_scheduled"
# A version's tags.
FIGURES = "posterity.figures"
SERVED = "posterity.served"
REPLACED = "posterity.replaced"
HINDSIGHT = "posterity.hindsight"

_editing: defaultdict[str, Lock] = defaultdict(Lock)


class Mark(NamedTuple):
    """What a replica watches of a model. A refit may have removed versions."""

    created: int
    champion: int | None
    last_refit: str | None


type Marks = dict[str, Mark]


@dataclass(frozen=True)
class Listing:
    """A model as the registry lists it."""

    name: str
    created: int
    """Tells it from a deleted one of the same name."""
    aliases: Mapping[str, int]
    tags: Mapping[str, str]
    latest: VersionSummary | None

    @classmethod
    def of(cls, model: RegisteredModel) -> Self:
        aliases = {alias: int(version) for alias, version in model.aliases.items()}
        latest = next(iter(_summaries(model.latest_versions or [], aliases)), None)
        return cls(model.name, model.creation_timestamp, aliases, model.tags, latest)

    @property
    def champion(self) -> int | None:
        return self.aliases.get(CHAMPION)

    @property
    def mark(self) -> Mark:
        return Mark(self.created, self.champion, self.tags.get(LAST_REFIT))

    @property
    def standing(self) -> Standing:
        return Standing(name=self.name, version=self.champion, held=self.tags.get(HELD) == "true")

    @property
    def last_refit(self) -> Refit | None:
        return Refit.model_validate_json(self.tags[LAST_REFIT]) if LAST_REFIT in self.tags else None


@dataclass(frozen=True)
class Registry:
    store: Store
    memory_limit: int = 2**30
    """Bytes of its members that each loaded model may keep in memory."""
    kept_versions: int = 50
    arbiter: Callable[[str, str | None, str], bool] | None = None
    """Calls `repoint` in the one process that may, where several edit."""

    def models(self) -> list[Listing]:
        models = every(lambda page: self.store.client.search_registered_models(page_token=page))
        return [Listing.of(model) for model in models if DEFINITION in model.tags]

    def model(self, name: str) -> Listing:
        with missing_means(_unknown(name), name):
            model = self.store.client.get_registered_model(name)
        if DEFINITION not in model.tags:
            raise NotFoundError(_unknown(name))
        return Listing.of(model)

    def champion(self, name: str) -> int | None:
        return self.model(name).champion

    def definition(self, model: str | Listing) -> Definition:
        listing = self.model(model) if isinstance(model, str) else model
        return _definition(self.store, listing.tags[DEFINITION])

    def edit(self, name: str, change: Callable[[Definition | None], Definition]) -> Definition:
        """Create or change a model. If another edit lands meanwhile, `change` is applied to it."""
        with _editing[name]:
            while True:
                old, earlier = self._pointer(name), None
                with suppress(DamagedModelError):  # A new spec must be able to replace it.
                    earlier = _definition(self.store, old) if old else None
                definition = change(earlier).succeeding(earlier)
                if definition == earlier:
                    return definition
                new = self.store.keep("definition", name, definition.model_dump_json().encode())
                if (self.arbiter or self.repoint)(name, old, new):
                    return definition

    def amend(self, name: str, change: Callable[[Definition], Definition]) -> Definition:
        """Edit a model that exists."""
        self.model(name)
        return self.edit(name, lambda earlier: change(earlier or self.definition(name)))

    def repoint(self, name: str, old: str | None, new: str) -> bool:
        """Give the model the definition `new`, if it still has `old`."""
        if (current := self._pointer(name)) != old:
            return current == new
        if old:
            self.tag(name, DEFINITION, new)
            return True
        with suppress(NotFoundError):
            with missing_means(""):
                self.store.client.get_registered_model(name)
            raise InputError(
                f"name: another program keeps a model {name!r} in MLflow; choose another name."
            )
        self.store.client.create_registered_model(name, {DEFINITION: new})
        return True

    def tag(self, name: str, key: str, value: str) -> None:
        with missing_means(_unknown(name), name):
            self.store.client.set_registered_model_tag(name, key, value)

    def retire(self, name: str) -> None:
        self.store.client.delete_registered_model(self.model(name).name)

    def register(self, run_id: str, model: Model, fingerprint: str) -> VersionSummary:
        """Log a fit to its run, and make it a version once its files are known to load."""
        client, name = self.store.client, model.spec.name
        logbook.write(self.store, run_id, model)
        self.load(run_id)
        last = self.model(name).latest
        seen = last.data_seen if last and last.data_hash == model.digest else datetime.now(UTC)
        figures = logbook.figures(model) | {"data_seen": seen, "fingerprint": fingerprint}
        source = f"{client.get_run(run_id).info.artifact_uri}/{logbook.FOLDER}"
        tags = {FIGURES: to_json(figures).decode()}
        return _summaries([client.create_model_version(name, source, run_id, tags)], {})[0]

    def promote(self, name: str, version: int, *, back: bool = False) -> None:
        """The alias moves last. Going `back` leaves the version's own way back as it was."""
        client, champion = self.store.client, self.champion(name)
        if champion and champion != version:
            client.set_model_version_tag(name, str(champion), SERVED, "true")
            if not back:
                client.set_model_version_tag(name, str(version), REPLACED, champion)
        client.set_registered_model_alias(name, CHAMPION, str(version))

    def score(self, name: str, version: int, hindsight: Hindsight) -> None:
        text = hindsight.model_dump_json()
        self.store.client.set_model_version_tag(name, str(version), HINDSIGHT, text)

    def versions(self, name: str) -> list[VersionSummary]:
        """Newest first."""
        listing, search = self.model(name), self.store.client.search_model_versions
        # A spec's name holds no quote.
        found = every(lambda page: search(f"name = '{listing.name}'", page_token=page))
        return _summaries(found, listing.aliases)

    def version(self, model: str | Listing, version: int | None = None) -> VersionSummary:
        """Default: the champion."""
        listing = self.model(model) if isinstance(model, str) else model
        name, version = listing.name, version or listing.champion
        if version is None:
            raise NotFoundError(f"No fit of {name!r} has passed the gate yet. Refit it.")
        if listing.latest and listing.latest.version == version:
            return listing.latest
        unknown = f"The model {name!r} has no version {version}."
        if version <= MAX_VERSION:
            with missing_means(unknown):
                found = self.store.client.get_model_version(name, str(version))
            for summary in _summaries([found], listing.aliases):
                return summary
        raise NotFoundError(unknown)

    def uses(self, run_id: str) -> bool:
        """Whether a version of any model, such as a copy made in MLflow, has the run's files."""
        return bool(self.store.client.search_model_versions(f"run_id = '{run_id}'"))

    def servable(self, name: str, version: int | None = None) -> VersionSummary:
        """Find a version (default: the champion) whose sampler converged."""
        found = self.version(name, version)
        if not found.sound:
            raise InputError(
                f"Version {found.version} of {name!r} did not pass the gate, so it is not served. "
                "Its diagnostics say why."
            )
        return found

    def describe(self, name: str, version: int | None = None) -> Version:
        return logbook.describe(self.store, name, self.version(name, version))

    def load(self, run_id: str) -> Model:
        return logbook.load(self.store, run_id, self.memory_limit)

    def _pointer(self, name: str) -> str | None:
        with suppress(NotFoundError):
            return self.model(name).tags[DEFINITION]
        return None


def predecessor(versions: list[VersionSummary]) -> VersionSummary | None:
    """Where a rollback goes: to the champion that the present one replaced."""
    replaced = next((one.replaced for one in versions if CHAMPION in one.aliases), None)
    return next((one for one in versions if one.version == replaced), None)


def _unknown(name: str) -> str:
    return f"There is no model {name!r}. Fit one with `posterity fit`, or PUT its spec."


@lru_cache(4096)
def _definition(store: Store, run_id: str) -> Definition:
    return Definition.model_validate_json(store.kept("definition", run_id))


def _summaries(versions: list[ModelVersion], aliases: Mapping[str, int]) -> list[VersionSummary]:
    """Of those that Posterity registered, newest first."""
    return [
        VersionSummary(
            version=int(one.version),
            run_id=str(one.run_id),
            created=moment(one.creation_timestamp),
            aliases=tuple(alias for alias, at in aliases.items() if at == int(one.version)),
            served=SERVED in one.tags or aliases.get(CHAMPION) == int(one.version),
            replaced=one.tags.get(REPLACED),
            hindsight=json.loads(one.tags.get(HINDSIGHT, "null")),
            **json.loads(one.tags[FIGURES]),
        )
        for one in sorted(versions, key=lambda one: -int(one.version))
        if FIGURES in one.tags
    ]
