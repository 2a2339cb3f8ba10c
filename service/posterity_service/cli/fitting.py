"""The commands `check`, `fit` and `refit`."""

from pathlib import Path

import pandas as pd

from posterity_jobs.records import Refit
from posterity_jobs.sources import Role, named
from posterity_models import InputError, Spec
from posterity_service.cli import backend, display
from posterity_service.client import Client
from posterity_service.remote import ServiceError
from posterity_service.settings import Settings
from posterity_service.submissions import Submission, read_spec


def check_file(path: Path) -> None:
    spec = read_spec(path)
    tables = tables_of(spec, read_sources(spec))
    # These load PyMC, which `fit` leaves to the cluster.
    from posterity_models.preview import preview
    from posterity_service.cli import checking

    checking.show(preview(spec, *tables))


def fit_file(path: Path, force: bool) -> None:
    submission = Submission.of(path, Settings.read().sources)
    with backend.writer() as client:
        client.submit(submission, display.notice)
        _refit(client, submission.spec.name, force)


def refit(name: str, force: bool) -> None:
    with backend.writer() as client:
        _refit(client, name, force)


def read_sources(spec: Spec) -> dict[Role, bytes]:
    """All that the spec names, with this machine's credentials and connections."""
    if spec.data.source is None:
        raise InputError("data.source: is required; name the table's file, URL or query.")
    sources = Settings.read().sources
    return {role: sources.read(spec, role, trusted=True) or b"" for role in named(spec)}


def tables_of(spec: Spec, files: dict[Role, bytes]) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    from posterity_jobs.checking import members_of, table_of  # `refit` does without numba.

    return table_of(spec, files["source"]), members_of(spec, files.get("members"))


def _refit(client: Client, name: str, force: bool) -> None:
    refit = client.refit(name, force=force)
    if refit.version:
        display.version(client.version(name, refit.version))
    conclude(refit)


def conclude(refit: Refit) -> None:
    version = f"Version {refit.version} of {refit.model}"
    reasons = display.abridged(refit.reasons, "; ")
    match refit.status:
        case "promoted":
            print(f"{version} passed the gate and is promoted to champion.", flush=True)
            if reasons:
                display.notice(f"A few series did not pass: {reasons}")
        case "unchanged":
            print(f"{version} stays: its data and spec are unchanged.", flush=True)
        case "rejected":
            raise ServiceError(f"{version} was rejected, and is not served: {reasons}")
        case _:
            raise ServiceError(f"The fit of {refit.model} did not finish. {reasons}")
