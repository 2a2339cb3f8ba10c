"""The commands that ask a fitted model."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from posterity_models import ForecastRequest
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_service.cli import backend, display
from posterity_service.messages import validating
from posterity_service.submissions import content_of

type Options = dict[str, Any]


def forecast(name: str, request_file: Path | None, options: Options) -> None:
    fields, client = _fields(request_file, options), backend.reader()
    display.forecast(client.backend.forecast(name, client.request(ForecastRequest, name, fields)))


def effects(name: str, request_file: Path | None, options: Options) -> None:
    fields, client = _fields(request_file, options), backend.reader()
    display.answer(client.backend.effects(name, client.request(EffectsRequest, name, fields)))


def impulse_responses(name: str, request_file: Path | None, options: Options) -> None:
    fields, client = _fields(request_file, options), backend.reader()
    request = client.request(ImpulseRequest, name, fields)
    display.answer(client.backend.impulse_responses(name, request))


def learned(name: str, request_file: Path | None, options: Options) -> None:
    fields, client = _fields(request_file, options), backend.reader()
    display.answer(client.backend.learned(name, client.request(LearnedRequest, name, fields)))


def _fields(file: Path | None, options: Options) -> Options:
    fields: Options = {}
    if file:
        with validating("--request"):
            fields = TypeAdapter(Options).validate_json(content_of(file))
    return fields | {field: value for field, value in options.items() if value is not None}
