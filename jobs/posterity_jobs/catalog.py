"""Specs and their tables. Each is checked against the other before it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from posterity_jobs.records import Definition
from posterity_jobs.registry import Registry
from posterity_jobs.sources import File, locate, located, permit, read_file, without
from posterity_models import InputError, Spec
from posterity_models.description import Description
from posterity_models.fitting import check
from posterity_models.tables import read_members, read_table
from posterity_models.tables.traits import AbsentTraitError


@dataclass(frozen=True)
class Catalog:
    registry: Registry
    allowed: Sequence[Path] = ()

    def put_spec(self, spec: Spec, *, trusted: bool = False, drop_data: bool = False) -> None:
        """Store a spec. It keeps the model's uploads, except where it names a file."""
        spec = located(spec, lambda path, file: self._path(path, file, trusted))

        def change(stored: Definition | None) -> Definition:
            earlier = stored if stored and not drop_data else Definition(spec=spec)
            definition = Definition(
                spec=spec,
                upload=earlier.upload if spec.data.source is None else None,
                members_upload=earlier.members_upload if spec.data.members is None else None,
                trusted=trusted,
            )
            self._check(definition)
            return definition

        self.registry.edit(spec.name, change)

    def put_table(self, name: str, content: bytes) -> Description:
        """Make `content` the model's table, in place of an earlier upload or a source."""
        described = []

        def change(definition: Definition) -> Definition:
            spec = without(definition.spec, "source")
            frame = read_table(content, spec.data, spec.model.factors)
            described.append(_check_upload(spec, frame, self.members(definition)))
            return self._with_upload(definition, spec, "upload", content)

        self.registry.amend(name, change)
        return described[-1]

    def put_members(self, name: str, content: bytes) -> Description | None:
        """The same for the members table. Until the model has a table, it is only read."""
        described = []

        def change(definition: Definition) -> Definition:
            spec = without(definition.spec, "members")
            members = read_members(content, spec)
            known = definition.has_table
            described.append(check(spec, self.table(definition), members) if known else None)
            return self._with_upload(definition, spec, "members_upload", content)

        self.registry.amend(name, change)
        return described[-1]

    def fittable(self, name: str) -> Definition:
        definition = self.registry.definition(name)
        if not definition.has_table:
            raise InputError(
                f"The model {name!r} has no data. Upload a table with PUT /v1/models/{name}/data."
            )
        return definition

    def table(self, definition: Definition) -> pd.DataFrame:
        spec = definition.spec
        content = self._content(definition, "source", definition.upload)
        return read_table(content or b"", spec.data, spec.model.factors)

    def members(self, definition: Definition) -> pd.DataFrame | None:
        content = self._content(definition, "members", definition.members_upload)
        return None if content is None else read_members(content, definition.spec)

    def _content(self, definition: Definition, file: File, upload: str | None) -> bytes | None:
        if (path := getattr(definition.spec.data, file)) is not None:
            return read_file(self._path(path, file, definition.trusted), f"data.{file}")
        return None if upload is None else self.registry.store.kept("upload", upload)

    def _path(self, path: str, file: File, trusted: bool) -> Path:
        return locate(path, file, Path()) if trusted else permit(path, file, self.allowed)

    def _with_upload(self, old: Definition, spec: Spec, field: str, content: bytes) -> Definition:
        upload = self.registry.store.keep("upload", spec.name, content)
        return old.model_copy(update={"spec": spec, field: upload})

    def _check(self, definition: Definition) -> None:
        try:
            members = self.members(definition)
            if definition.has_table:
                check(definition.spec, self.table(definition), members)
        except InputError as error:
            if not (definition.upload or definition.members_upload):
                raise
            raise InputError(
                f"{error} (If the spec is meant for a new table, send it with ?drop_data=true, "
                "then upload that table.)"
            ) from None


def _check_upload(spec: Spec, frame: pd.DataFrame, members: pd.DataFrame | None) -> Description:
    """A table may be uploaded before the members table that holds its traits."""
    try:
        return check(spec, frame, members)
    except AbsentTraitError as error:
        plain = spec.model.model_copy(update={"groups": None, "attributes": ()})
        described = check(spec.model_copy(update={"model": plain}), frame)
        note = f"A refit would fail for now. {error}"
        return described.model_copy(update={"notes": (*described.notes, note)})
