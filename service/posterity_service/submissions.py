"""A spec with the tables that are at hand, checked and then stored in a service."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from posterity_jobs.sources import ROLES, Role, Sources, located, named, paths, without
from posterity_models import InputError, NotFoundError, Spec
from posterity_models.tables import write_table
from posterity_service.messages import validating

if TYPE_CHECKING:
    from posterity_service.client import Backend
    from posterity_service.schemas import ModelDetail

type File = str | PathLike[str]
type AnySpec = Spec | Mapping[str, Any] | File
type Table = pd.DataFrame | bytes | File


@dataclass(frozen=True)
class Submission:
    """URLs and queries stay references, for the service to read with its own credentials."""

    spec: Spec
    contents: Mapping[Role, bytes]

    @classmethod
    def of(
        cls,
        spec: AnySpec,
        sources: Sources,
        table: Table | None = None,
        members: Table | None = None,
    ) -> Self:
        """A table that is given takes the place of what the spec names."""
        tables = zip(ROLES, (table, members), strict=True)
        given = {role: content_of(one) for role, one in tables if one is not None}
        bare = without(read_spec(spec), *given)
        read = {role: sources.read(bare, role, trusted=True) or b"" for role in paths(bare)}
        submission = cls(bare, given | read)
        submission._check()
        return submission

    def store(self, backend: "Backend") -> None:
        """Each step is checked against what is stored, so the members table goes first."""
        staying = paths(self.spec) if backend.shares_files else []
        uploads = {role: file for role, file in self.contents.items() if role not in staying}
        spec, stored = without(self.spec, *uploads), _stored(backend, self.spec.name)

        def upload() -> None:
            if "members" in uploads:
                backend.put_members(spec.name, uploads["members"], "replace")
            if "source" in uploads:
                backend.put_table(spec.name, uploads["source"], "replace")

        if "source" not in uploads and spec.data.source is None:
            if not (stored and stored.uploaded):
                raise InputError(
                    f"data.source: is required, as no table has been uploaded for {spec.name!r}."
                )
            upload()
            return backend.put_spec(spec, drop_data=False)
        if stored and stored.uploaded and ("members" in uploads or not stored.members_uploaded):
            # If the stored tables suit the new spec, they stay until the new ones have arrived.
            with suppress(InputError):
                backend.put_spec(spec, drop_data=False)
                return upload()
        backend.put_spec(spec, drop_data=True)
        upload()

    def _check(self) -> None:
        """Refuse here, before the stored table is dropped."""
        from posterity_jobs.checking import check_table, members_of, table_of  # They load numba.
        from posterity_models.fitting import check

        spec, members = self.spec, members_of(self.spec, self.contents.get("members"))
        if "source" in self.contents:
            judge = check_table if members is None and "members" in named(spec) else check
            judge(spec, table_of(spec, self.contents["source"]), members)


def read_spec(spec: AnySpec) -> Spec:
    """With absolute paths. Those in a YAML file are relative to it."""
    with validating("The spec"):
        if isinstance(spec, Spec | Mapping):
            return located(Spec.model_validate(spec), Path())
        return located(Spec.from_yaml(content_of(spec)), Path(spec).parent)


def content_of(table: Table) -> bytes:
    if isinstance(table, pd.DataFrame):
        return write_table(table)
    try:
        return table if isinstance(table, bytes) else Path(table).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _stored(backend: "Backend", name: str) -> "ModelDetail | None":
    with suppress(NotFoundError):
        return backend.model(name)
    return None
