"""The command `forecast`."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from posterity_jobs.sources import read_file
from posterity_models import ForecastRequest, InputError, Spec
from posterity_models.tables import read_table, select
from posterity_service.cli import backend, display
from posterity_service.messages import validating
from posterity_service.settings import Settings


def forecast(
    name: str, request_file: Path | None, options: dict[str, Any], tables: dict[str, Path | None]
) -> None:
    fields: dict[str, Any] = {}
    if request_file:
        with validating("--request"):
            fields = TypeAdapter(dict[str, Any]).validate_json(read_file(request_file, "--request"))
    fields |= {field: value for field, value in options.items() if value is not None}
    with validating("The request"):
        request = ForecastRequest.model_validate(fields)

    reader = backend.reader(Settings())
    if files := {field: path for field, path in tables.items() if path}:
        # The tables are read as one version's spec says, so that version must answer.
        version = reader.version(name, request.version)
        records = {field: _records(path, version.spec, field) for field, path in files.items()}
        request = request.model_copy(update={**records, "version": version.version})
    display.forecast(reader.forecast(name, request))


def _records(path: Path, spec: Spec, field: str) -> list[dict[str, Any]]:
    content = read_file(path, f"--{field}")
    try:
        return select(read_table(content, spec.data), spec)
    except InputError as error:
        raise InputError(f"--{field}: {error}") from None
