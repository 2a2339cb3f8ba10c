"""Finding a running service, and calling its routes."""

import json
import random
from contextlib import suppress
from time import sleep
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx
import numpy as np
import pandas as pd
from pydantic import AnyHttpUrl, BaseModel

from posterity_jobs.records import (
    Mode,
    ModelHealth,
    Refit,
    ScheduleState,
    Standing,
    Version,
    VersionSummary,
)
from posterity_models import ForecastRequest, InputError, NotFoundError, Spec
from posterity_models.description import Description
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_models.spec.schedule import Schedule
from posterity_models.tables.cells import cell_text
from posterity_service.home import Home
from posterity_service.messages import validating
from posterity_service.network import is_loopback
from posterity_service.schemas import (
    Forecast,
    GroupEffects,
    ImpulseResponses,
    ModelDetail,
    ModelList,
    RefitList,
    VersionLearned,
    VersionList,
    VersionSpec,
)
from posterity_service.settings import Settings

RETRIES = 4
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30

_ERRORS = {404: NotFoundError, 413: InputError, 422: InputError}
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class ServiceError(Exception):
    """The service cannot be reached, or could not do what was asked."""


class Remote:
    def __init__(self, url: str, token: str | None, *, shares_files: bool = False) -> None:
        self.shares_files = shares_files
        address = httpx.URL(url)
        self._where = address.copy_with(userinfo=b"")
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(600, connect=10),
            trust_env=not is_loopback(address.host),  # A proxy has another loopback.
        )

    @classmethod
    def find(cls, settings: Settings) -> Self | None:
        """The service at POSTERITY_URL, or else the one that runs on the home folder."""
        home = Home(settings.home) if settings.home.is_dir() else None
        address = home.service() if home else None
        url = settings.url.rstrip("/") if settings.url else address and address.url
        if not url:
            return None
        with validating("POSTERITY_URL"):
            AnyHttpUrl(url)
        if address and address.url == url and address.owner_key:
            return cls(url, address.owner_key, shares_files=True)
        if token := settings.token or settings.read_token:
            return cls(url, token.get_secret_value().strip())
        ours = home and is_loopback(urlsplit(url).hostname) and home.token_file.exists()
        return cls(url, home.token() if home and ours else None)

    def close(self) -> None:
        self._http.close()

    def forecast(self, name: str, request: ForecastRequest) -> Forecast:
        return self._ask(Forecast, _model(name, "forecast"), request)

    def effects(self, name: str, request: EffectsRequest) -> GroupEffects:
        return self._ask(GroupEffects, _model(name, "effects"), request)

    def impulse_responses(self, name: str, request: ImpulseRequest) -> ImpulseResponses:
        return self._ask(ImpulseResponses, _model(name, "impulse-responses"), request)

    def learned(self, name: str, request: LearnedRequest) -> VersionLearned:
        return self._ask(VersionLearned, _model(name, "learned"), request)

    def served_spec(self, name: str, version: int | None) -> VersionSpec:
        params = {} if version is None else {"version": version}
        return self._call(VersionSpec, "GET", _model(name, "spec"), params=params)

    def models(self) -> list[ModelHealth]:
        return self._call(ModelList, "GET", "/v1/models").models

    def model(self, name: str) -> ModelDetail:
        return self._call(ModelDetail, "GET", _model(name))

    def put_spec(self, spec: Spec, drop_data: bool) -> None:
        body = spec.model_dump(mode="json")
        self._send("PUT", _model(spec.name), json=body, params={"drop_data": drop_data})

    def put_table(self, name: str, content: bytes, mode: Mode) -> Description:
        path = _model(name, "data")
        return self._call(Description, "PUT", path, content=content, params={"mode": mode})

    def put_members(self, name: str, content: bytes, mode: Mode) -> Description | None:
        path = _model(name, "data/members")
        body = self._send("PUT", path, content=content, params={"mode": mode})
        return None if body == b"null" else Description.model_validate_json(body)

    def delete(self, name: str) -> None:
        self._send("DELETE", _model(name))

    def versions(self, name: str) -> list[VersionSummary]:
        return self._call(VersionList, "GET", _model(name, "versions")).versions

    def version(self, name: str, number: int) -> Version:
        return self._call(Version, "GET", _model(name, f"versions/{number:d}"))

    def promote(self, name: str, version: int) -> Standing:
        return self._call(Standing, "POST", _model(name, f"versions/{version:d}/promote"))

    def roll_back(self, name: str, version: int | None) -> Standing:
        body = {"version": _plain(version)}
        return self._call(Standing, "POST", _model(name, "rollback"), json=body)

    def lift(self, name: str) -> Standing:
        return self._call(Standing, "DELETE", _model(name, "hold"))

    def start_refit(self, name: str, force: bool) -> Refit:
        return self._call(Refit, "POST", _model(name, "refits"), json={"force": force})

    def refit(self, refit_id: str) -> Refit:
        return self._call(Refit, "GET", f"/v1/refits/{_segment(refit_id)}")

    def refits(self, name: str, limit: int) -> list[Refit]:
        return self._call(RefitList, "GET", _model(name, "refits"), params={"limit": limit}).refits

    def cancel(self, refit_id: str) -> Refit:
        return self._call(Refit, "POST", f"/v1/refits/{_segment(refit_id)}/cancel")

    def schedule(self, name: str) -> ScheduleState:
        return self._call(ScheduleState, "GET", _model(name, "schedule"))

    def put_schedule(self, name: str, schedule: Schedule | None) -> None:
        if schedule:
            self._send("PUT", _model(name, "schedule"), json=schedule.model_dump())
        else:
            self._send("DELETE", _model(name, "schedule"))

    def pause(self, name: str, paused: bool) -> None:
        self._send("POST", _model(name, "schedule/pause" if paused else "schedule/resume"))

    def _ask[A: BaseModel](self, answer: type[A], path: str, request: BaseModel) -> A:
        body = json.dumps(request.model_dump(exclude_unset=True), default=_plain)
        headers = {"Content-Type": "application/json"}
        return self._call(answer, "POST", path, reads=True, content=body, headers=headers)

    def _call[A: BaseModel](self, answer: type[A], method: str, path: str, **options: Any) -> A:
        return answer.model_validate_json(self._send(method, path, **options))

    def _send(self, method: str, path: str, reads: bool = False, **options: Any) -> bytes:
        try:
            response = self._insist(reads or method == "GET", method, path, options)
        except httpx.TransportError as error:
            # Only a header that cannot be sent is a local error, and its text repeats the token.
            cause = "the token is malformed" if type(error) is httpx.LocalProtocolError else error
            raise ServiceError(f"Cannot reach the service at {self._where}: {cause}") from None
        if response.is_success:
            return response.content
        if response.headers.get("content-type") != "application/problem+json":
            status = f"{response.status_code} {response.reason_phrase}"
            raise ServiceError(f"{self._where} answered {status}.")
        raise _ERRORS.get(response.status_code, ServiceError)(response.json()["detail"])

    def _insist(self, reads: bool, method: str, path: str, options: Any) -> httpx.Response:
        """A change is sent once, as it may have been made although its answer is an error."""
        for attempt in range(RETRIES * reads):
            asked = ""
            with suppress(*_DROPPED):
                response = self._http.request(method, path, **options)
                if response.status_code not in (429, 503):
                    return response
                asked = response.headers.get("retry-after", "")
            pause = max(FIRST_PAUSE_SECONDS * 2**attempt, int(asked) if asked.isdecimal() else 0)
            sleep(min(pause, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.5))
        return self._http.request(method, path, **options)


def _model(name: str, route: str = "") -> str:
    return f"/v1/models/{_segment(name)}/{route}".rstrip("/")


def _segment(name: str) -> str:
    """A server decodes %2F before it routes, so such a name could reach another route."""
    if "/" in name or not name.strip("."):
        raise NotFoundError(f"Nothing is named {name!r}.")
    return quote(name, safe="")


def _plain(cell: Any) -> Any:
    """What NumPy and pandas hold, as JSON can."""
    if pd.isna(cell):
        return None
    if isinstance(cell, int | np.number | np.bool_):
        return np.asarray(cell).item()
    return cell_text(cell)
