"""Specs and their tables. Each is checked against the other before it is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from posterity_jobs.checking import check_table, members_of, noting, table_of
from posterity_jobs.records import Definition, Mode
from posterity_jobs.registry import Registry
from posterity_jobs.sources import Role, Sources, named, without
from posterity_models import InputError, Spec
from posterity_models.description import Description
from posterity_models.fitting import check
from posterity_models.tables.upserts import upsert_members, upsert_table

_UPLOADS = {"source": "upload", "members": "members_upload"}
_UPSERTS = {"source": upsert_table, "members": upsert_members}


@dataclass(frozen=True)
class Catalog:
    registry: Registry
    sources: Sources = field(default_factory=Sources)

    def put_spec(self, spec: Spec, *, trusted: bool = False, drop_data: bool = False) -> None:
        """Store a spec. It keeps the model's uploads, except where it names a source."""
        spec = self.sources.admit(spec, trusted)

        def change(stored: Definition | None) -> Definition:
            earlier = stored if stored and not drop_data else Definition(spec=spec)
            definition = Definition(
                spec=spec,
                upload=earlier.upload if spec.data.source is None else None,
                members_upload=earlier.members_upload if spec.data.members is None else None,
                trusted=trusted,
            )
            self._check(definition, members_may_follow=drop_data)
            return definition

        self.registry.edit(spec.name, change)

    def put_table(self, name: str, content: bytes, mode: Mode = "replace") -> Description:
        """Make `content` the model's table, in place of an upload or a source, or merge it in."""

        def describe(definition: Definition, content: bytes) -> Description:
            spec = definition.spec
            return check_table(spec, table_of(spec, content), self.members(definition))

        return self._upload(name, "source", content, mode, describe)

    def put_members(self, name: str, content: bytes, mode: Mode = "replace") -> Description | None:
        """The same for the members table. Until the model has a table, it is only read."""

        def describe(definition: Definition, content: bytes) -> Description | None:
            spec, members = definition.spec, members_of(definition.spec, content)
            return check(spec, self.table(definition), members) if definition.has_table else None

        return self._upload(name, "members", content, mode, describe)

    def fittable(self, name: str) -> Definition:
        definition = self.registry.definition(name)
        if not definition.has_table:
            raise InputError(
                f"The model {name!r} has no data. Upload a table with PUT /v1/models/{name}/data."
            )
        return definition

    def table(self, definition: Definition) -> pd.DataFrame:
        return table_of(definition.spec, self._content(definition, "source") or b"")

    def members(self, definition: Definition) -> pd.DataFrame | None:
        return members_of(definition.spec, self._content(definition, "members"))

    def _content(self, definition: Definition, role: Role) -> bytes | None:
        if upload := getattr(definition, _UPLOADS[role]):
            return self.registry.store.kept("upload", upload)
        return self.sources.read(definition.spec, role, trusted=definition.trusted)

    def _upload[D: Description | None](
        self,
        name: str,
        role: Role,
        content: bytes,
        mode: Mode,
        describe: Callable[[Definition, bytes], D],
    ) -> D:
        answers: list[D] = []

        def change(stored: Definition) -> Definition:
            definition = stored.model_copy(update={"spec": without(stored.spec, role)})
            if mode == "upsert" and (earlier := self._merged_into(stored, role)):
                merged = _UPSERTS[role](earlier, content, stored.spec)
                with merged.checking():
                    described = describe(definition, table := merged.content)
                answers.append(described and noting(described, *merged.notes))  # type: ignore[arg-type]
            else:
                answers.append(describe(definition, table := content))
            upload = self.registry.store.keep("upload", name, table)
            return definition.model_copy(update={_UPLOADS[role]: upload})

        self.registry.amend(name, change)
        return answers[-1]

    def _merged_into(self, definition: Definition, role: Role) -> bytes | None:
        if role in named(definition.spec):
            raise InputError(
                f"mode: the model reads this table from data.{role}, which an upsert cannot "
                "change. Add the rows there, or upload the whole table once."
            )
        return self._content(definition, role)

    def _check(self, definition: Definition, members_may_follow: bool) -> None:
        try:
            members = self.members(definition)
            if definition.has_table:
                judge = check_table if members_may_follow else check
                judge(definition.spec, self.table(definition), members)
        except InputError as error:
            if not (definition.upload or definition.members_upload):
                raise
            raise InputError(
                f"{error} (If the spec is meant for a new table, send it with ?drop_data=true, "
                "then upload that table.)"
            ) from None
