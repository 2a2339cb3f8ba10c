"""The Python client, which the command line uses too."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from pydantic import BaseModel, SecretStr

from posterity_jobs.records import Refit, ScheduleState, Standing, Version
from posterity_jobs.sources import paths
from posterity_models import ForecastRequest, NotFoundError, Spec
from posterity_models.description import Description
from posterity_models.errors import concerning
from posterity_models.progress import Progress, progress_bar
from posterity_models.request import EffectsRequest, ImpulseRequest, LearnedRequest
from posterity_models.spec.schedule import Schedule
from posterity_models.tables import read_members, read_table, select, select_members
from posterity_service import listings
from posterity_service.messages import validating
from posterity_service.remote import Remote, ServiceError
from posterity_service.schemas import ModelDetail
from posterity_service.settings import Settings
from posterity_service.submissions import AnySpec, Submission, Table, content_of

if TYPE_CHECKING:
    from posterity_service.local import Local

type Backend = Remote | Local

POLL_SECONDS = 0.2
TABLES = ("history", "future", "baseline", "new_members")


class Client:
    """A running service. Tables go in and come out as data frames."""

    backend: Backend

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """By default, the service at POSTERITY_URL, or else the one on the home folder."""
        settings = Settings.read()
        given = {"url": url or settings.url, "token": SecretStr(token) if token else settings.token}
        if (remote := Remote.find(settings.model_copy(update=given))) is None:
            raise ServiceError(
                f"No service runs on {settings.home}. Start one with `posterity serve`, or give "
                "its URL here or in POSTERITY_URL."
            )
        self.backend = remote

    @classmethod
    def on(cls, backend: Backend) -> Self:
        client = cls.__new__(cls)
        client.backend = backend
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    def forecast(self, name: str, horizon: int, **fields: Any) -> pd.DataFrame:
        """As `Model.forecast`. The frame's `attrs` also name the model and the version."""
        request = self.request(ForecastRequest, name, {"horizon": horizon, **fields})
        answer = self.backend.forecast(name, request)
        return _signed(answer.frame(answer.times()), answer.model, answer.version)

    def effects(self, name: str, **fields: Any) -> pd.DataFrame:
        answer = self.backend.effects(name, self.request(EffectsRequest, name, fields))
        return _signed(answer.frame(), answer.model, answer.version)

    def learned(self, name: str, **fields: Any) -> pd.DataFrame:
        answer = self.backend.learned(name, self.request(LearnedRequest, name, fields))
        return _signed(answer.frame(), answer.model, answer.version)

    def impulse_responses(self, name: str, horizon: int, **fields: Any) -> pd.DataFrame:
        request = self.request(ImpulseRequest, name, {"horizon": horizon, **fields})
        answer = self.backend.impulse_responses(name, request)
        return _signed(answer.frame(), answer.model, answer.version)

    def request[R: BaseModel](self, kind: type[R], name: str, fields: Mapping[str, Any]) -> R:
        """A checked request. A table may be a frame or a `Path`, laid out like the fitted one."""
        tables = {
            field: table
            for field, table in fields.items()
            if field in TABLES and isinstance(table, pd.DataFrame | bytes | PathLike)
        }
        with validating("The request"):
            request = kind.model_validate({**fields, **dict.fromkeys(tables, ())})
            if not tables:
                return request
            # The tables are read as one version's spec says, so that version must answer.
            served = self.backend.served_spec(name, dict(request)["version"])
            records = {field: _records(tables[field], served.spec, field) for field in tables}
            return kind.model_validate({**fields, **records, "version": served.version})

    def fit(
        self,
        spec: AnySpec,
        table: Table | None = None,
        *,
        members: Table | None = None,
        force: bool = False,
        wait: bool = True,
    ) -> Refit:
        """Store a spec and its tables, and refit. The refit's `status` says how that ended."""
        submission = Submission.of(spec, Settings.read().sources, table, members)
        self.submit(submission, lambda text: warnings.warn(text, stacklevel=4))
        return self.refit(submission.spec.name, force=force, wait=wait)

    def submit(self, submission: Submission, tell: Callable[[str], None]) -> None:
        name, earlier = submission.spec.name, None
        with suppress(NotFoundError):
            earlier = self.backend.schedule(name)
        submission.store(self.backend)
        if submission.spec.schedule and paths(submission.spec) and not self.backend.shares_files:
            tell(
                "The service got a copy of the file, so scheduled refits will not see it change. "
                "Upload new rows, or name a URL or a query as the source."
            )
        if earlier and submission.spec.schedule is None:
            tell(
                f"The spec has no schedule, so that of {name} is removed. To keep it, add: "
                f'schedule: {{cron: "{earlier.cron}", timezone: {earlier.timezone}}}'
            )

    def upload(self, name: str, table: Table) -> Description:
        """Replace the model's table. Nothing is refitted."""
        return self.backend.put_table(name, content_of(table), "replace")

    def upsert(self, name: str, rows: Table) -> Description:
        """Add rows to the model's table, or correct its own."""
        return self.backend.put_table(name, content_of(rows), "upsert")

    def upload_members(self, name: str, table: Table) -> Description | None:
        return self.backend.put_members(name, content_of(table), "replace")

    def upsert_members(self, name: str, rows: Table) -> Description | None:
        return self.backend.put_members(name, content_of(rows), "upsert")

    def refit(self, name: str, *, force: bool = False, wait: bool = True) -> Refit:
        refit = self.backend.start_refit(name, force)
        return self.wait(refit) if wait else refit

    def wait(self, refit: Refit | str, timeout: float = float("inf")) -> Refit:
        """Follow a refit to its end, with a bar on a terminal, or until `timeout` seconds pass."""
        deadline = time.monotonic() + timeout
        refit_id = refit if isinstance(refit, str) else refit.id
        with progress_bar() as report:
            while not (now := self.backend.refit(refit_id)).ended and time.monotonic() < deadline:
                report(now.progress or Progress(stage="Queued"))
                time.sleep(POLL_SECONDS)
        return now

    def cancel(self, refit: Refit | str) -> Refit:
        return self.backend.cancel(refit if isinstance(refit, str) else refit.id)

    def models(self) -> pd.DataFrame:
        return listings.models(self.backend.models())

    def versions(self, name: str) -> pd.DataFrame:
        return listings.versions(self.backend.versions(name))

    def refits(self, name: str, limit: int = 20) -> pd.DataFrame:
        return listings.refits(self.backend.refits(name, limit))

    def model(self, name: str) -> ModelDetail:
        return self.backend.model(name)

    def version(self, name: str, version: int) -> Version:
        return self.backend.version(name, version)

    def promote(self, name: str, version: int) -> Standing:
        return self.backend.promote(name, version)

    def rollback(self, name: str, version: int | None = None) -> Standing:
        """Serve a version, by default the previous champion, until `lift` or `promote`."""
        return self.backend.roll_back(name, version)

    def lift(self, name: str) -> Standing:
        return self.backend.lift(name)

    def delete(self, name: str) -> None:
        self.backend.delete(name)

    def schedule(
        self,
        name: str,
        cron: str | None = None,
        *,
        timezone: str | None = None,
        paused: bool | None = None,
    ) -> ScheduleState | None:
        """The model's schedule, after changing what is given. The rest stays as it was."""
        given = {"cron": cron, "timezone": timezone, "paused": paused}
        if cron is not None or timezone is not None:
            stored = self.schedule(name)
            fields = stored.model_dump(include={"cron", "timezone"}) if stored else {}
            fields |= {field: value for field, value in given.items() if value is not None}
            with validating("The schedule"):
                schedule = Schedule.model_validate(fields)
            self.backend.put_schedule(name, schedule)
        elif paused is not None:
            self.backend.pause(name, paused)
        with suppress(NotFoundError):
            return self.backend.schedule(name)
        return self.model(name).schedule  # None, unless the model itself is unknown.

    def unschedule(self, name: str) -> None:
        self.backend.put_schedule(name, None)


def _records(table: Table, spec: Spec, field: str) -> Any:
    if isinstance(table, pd.DataFrame):
        return table if table.empty or field == "new_members" else select(table, spec)
    with concerning(field):
        if field == "new_members":
            return select_members(read_members(content_of(table), spec), spec)
        return select(read_table(content_of(table), spec.data), spec)


def _signed(frame: pd.DataFrame, model: str, version: int) -> pd.DataFrame:
    frame.attrs |= {"model": model, "version": version}
    return frame
