"""Specs and their tables. Each is checked against the other before it is stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import pandas as pd

from posterity_jobs.records import Definition
from posterity_jobs.registry import Registry
from posterity_jobs.sources import locate, permit, read_file, with_source
from posterity_models import InputError, NotFoundError, Spec
from posterity_models.description import Description
from posterity_models.fitting import check
from posterity_models.tables import read_table

_editing = Lock()  # An edit reads a definition and writes it back.


@dataclass(frozen=True)
class Catalog:
    registry: Registry
    allowed: Sequence[Path] = ()

    def put_spec(self, spec: Spec, *, trusted: bool = False, drop_data: bool = False) -> None:
        """Store a spec. Unless it names a source, it keeps the model's uploaded table."""
        with _editing:
            if spec.data.source is not None:
                spec = with_source(spec, self._path(spec.data.source, trusted))
                definition = Definition(spec=spec, trusted=trusted)
                check(spec, self.table(definition))
            else:
                definition = Definition(spec=spec, upload=None if drop_data else self._upload(spec))
                if definition.upload:
                    self._check_against_upload(definition)
            self.registry.define(definition)

    def put_table(self, name: str, content: bytes) -> Description:
        """Make `content` the model's table, in place of an earlier upload or a source."""
        with _editing:
            spec = with_source(self.registry.definition(name).spec, None)
            description = check(spec, read_table(content, spec.data))
            upload = self.registry.store.keep("upload", name, content)
            self.registry.define(Definition(spec=spec, upload=upload))
            return description

    def fittable(self, name: str) -> Definition:
        definition = self.registry.definition(name)
        if definition.spec.data.source is None and definition.upload is None:
            raise InputError(
                f"The model {name!r} has no data. Upload a table with PUT /v1/models/{name}/data."
            )
        return definition

    def table(self, definition: Definition) -> pd.DataFrame:
        data = definition.spec.data
        if data.source is None:
            content = self.registry.store.read(str(definition.upload), "upload")
        else:
            content = read_file(self._path(data.source, definition.trusted), "data.source")
        return read_table(content, data)

    def _path(self, source: str, trusted: bool) -> Path:
        return locate(source, Path()) if trusted else permit(source, self.allowed)

    def _upload(self, spec: Spec) -> str | None:
        with suppress(NotFoundError):
            return self.registry.definition(spec.name).upload
        return None

    def _check_against_upload(self, definition: Definition) -> None:
        try:
            check(definition.spec, self.table(definition))
        except InputError as error:
            raise InputError(
                f"{error} (If the spec is meant for a new table, send it with ?drop_data=true, "
                "then upload that table.)"
            ) from None
