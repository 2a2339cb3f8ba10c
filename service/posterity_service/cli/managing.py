"""The commands that list and change stored models."""

from collections.abc import Callable
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from posterity_jobs.records import Standing
from posterity_service.cli import backend, display
from posterity_service.client import Client
from posterity_service.remote import Remote


def models() -> None:
    shown = ["name", "version", "held", "data_end", "refit", "cron", "next"]
    _listing(backend.reader().models(), "Models", shown)


def versions(name: str) -> None:
    shown = ["version", "aliases", "created", "passed", "data_end", "r_hat", "skill"]
    _listing(backend.reader().versions(name), f"Versions of {name}", shown)


def refits(name: str, limit: int) -> None:
    shown = ["id", "created", "status", "version", "reasons"]
    _listing(backend.reader().refits(name, limit), f"Refits of {name}", shown)


def crown(change: Callable[[Client], Standing]) -> None:
    with backend.writer() as client:
        standing = change(client)
    name, version = standing.name, standing.version
    print(
        f"Version {version} of {name} is the champion." if version else f"{name} has no champion."
    )
    if standing.held:
        print(f"No refit replaces it until `posterity lift {name}`.")


def upload(name: str, path: Path, upsert: bool, members: bool) -> None:
    with backend.writer() as client:
        if members:
            described = (client.upsert_members if upsert else client.upload_members)(name, path)
        else:
            described = (client.upsert if upsert else client.upload)(name, path)
    if described:
        display.description(described)
    print(f"Stored. `posterity refit {name}` fits it.")


def cancel(refit_id: str) -> None:
    with backend.writer() as client:
        refit = client.cancel(refit_id)
    ending = "is cancelled" if refit.status == "cancelled" else f"had ended already: {refit.status}"
    print(f"The refit of {refit.model} {ending}.")


def schedule(
    name: str, cron: str | None, timezone: str | None, paused: bool | None, remove: bool
) -> None:
    changes = remove or (cron, timezone, paused) != (None, None, None)
    with backend.writer() if changes else backend.reader() as client:
        if remove:
            client.unschedule(name)
        state = client.schedule(name, cron, timezone=timezone, paused=paused)
    if state is None:
        print(f"{name} has no schedule.")
        return
    due = state.next and state.next.astimezone(ZoneInfo(state.timezone))
    when = f"next at {due:%Y-%m-%d %H:%M}" if due else "paused"
    print(f"{name} is refitted at '{state.cron}' in {state.timezone}: {when}.")
    if due and not isinstance(client.backend, Remote):
        display.notice("Schedules are kept only while `posterity serve` runs.")


def _listing(frame: pd.DataFrame, title: str, shown: list[str]) -> None:
    """A terminal has room for a few columns. CSV gets them all."""
    for column in frame.columns.intersection(["aliases", "reasons"]):
        frame[column] = frame[column].map("; ".join)
    display.table(frame[shown] if display.on_terminal() else frame, title)
