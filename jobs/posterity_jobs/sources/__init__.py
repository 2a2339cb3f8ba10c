"""The files, URLs and queries that a spec names: which it may name, and reading them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import SecretStr

from posterity_jobs.sources import files, sql, urls
from posterity_jobs.sources.budget import Budget
from posterity_models import InputError, Spec
from posterity_models.errors import concerning
from posterity_models.spec.data import Query, Source

type Role = Literal["source", "members"]

ROLES: tuple[Role, ...] = ("source", "members")
CONNECTION = "connection:"


@dataclass(frozen=True)
class Sources:
    """What the operator has set. It travels to Ray's tasks, and is never stored."""

    allowed: Sequence[str] = ()
    """Each as `allowance` spells it."""
    connections: Mapping[str, SecretStr] = field(default_factory=dict)
    """SQLAlchemy URLs, by name in lower case."""
    max_bytes: int = 512 * 2**20
    timeout: float = 300

    def permit(self, source: Source) -> Source:
        """Locate what an HTTP caller named. A relative path is in the first allowed folder."""
        folders = [Path(entry) for entry in self.allowed if Path(entry).is_absolute()]
        source = locate(source, folders[0] if folders else Path())
        if isinstance(source, Query):
            permitted, entry = CONNECTION + source.connection in self.allowed, "connection"
        elif urls.is_url(source):
            permitted, entry = any(urls.is_under(source, url) for url in self.allowed), "prefix"
        else:
            permitted, entry = any(files.is_under(source, folder) for folder in folders), "folder"
        if not permitted:
            raise InputError(
                "it is outside what this service may read. Leave it out and upload the table, or "
                f"ask the operator to list its {entry} in POSTERITY_ALLOWED_SOURCES."
            )
        return source

    def admit(self, spec: Spec, trusted: bool) -> Spec:
        """The spec with its sources located. Only a `trusted` one may name whatever it likes."""
        return located(spec, Path()) if trusted else _mapped(spec, self.permit)

    def read(self, spec: Spec, role: Role, *, trusted: bool) -> bytes | None:
        """The table as a file's content, if the spec names it."""
        if (source := named(spec).get(role)) is None:
            return None
        with concerning(f"data.{role}"):
            source = locate(source, Path()) if trusted else self.permit(source)
            budget = Budget(self.max_bytes, self.timeout)
            if isinstance(source, Query):
                return budget.run(partial(sql.read, source, self.connections))
            return budget.run(partial(urls.read if urls.is_url(source) else files.read, source))


def allowance(entry: str) -> str:
    """The one spelling of an entry of POSTERITY_ALLOWED_SOURCES."""
    if urls.is_url(entry):
        return urls.checked(entry)
    if entry.lower().startswith(CONNECTION):
        return entry.lower()
    return str(Path(entry).expanduser().absolute())


def locate(source: Source, folder: Path) -> Source:
    """A source that is fit to be stored: a path is absolute, and a URL holds no secret."""
    if isinstance(source, Query):
        return source
    return urls.checked(source) if urls.is_url(source) else files.absolute(source, folder)


def located(spec: Spec, folder: Path) -> Spec:
    return _mapped(spec, partial(locate, folder=folder))


def named(spec: Spec) -> dict[Role, Source]:
    return {role: source for role in ROLES if (source := getattr(spec.data, role)) is not None}


def paths(spec: Spec) -> list[Role]:
    """Which of its tables are files on this machine."""
    sources = named(spec).items()
    return [role for role, source in sources if isinstance(source, str) and not urls.is_url(source)]


def without(spec: Spec, *roles: Role) -> Spec:
    return _with_data(spec, dict.fromkeys(roles))


def _mapped(spec: Spec, change: Callable[[Source], Source]) -> Spec:
    changed: dict[str, Source | None] = {}
    for role, source in named(spec).items():
        with concerning(f"data.{role}"):
            changed[role] = change(source)
    return _with_data(spec, changed)


def _with_data(spec: Spec, sources: Mapping[str, Source | None]) -> Spec:
    return spec.model_copy(update={"data": spec.data.model_copy(update=sources)})
