"""The commands `check` and `fit`."""

import time
from contextlib import suppress
from pathlib import Path

from posterity_jobs.records import Refit
from posterity_jobs.sources import locate, read_file, with_source
from posterity_models import InputError, NotFoundError, Spec
from posterity_models.description import Description
from posterity_models.fitting import check
from posterity_models.progress import Progress, progress_bar
from posterity_models.tables import read_table
from posterity_service.cli import backend, display
from posterity_service.client import ServiceError
from posterity_service.messages import validating
from posterity_service.settings import Settings

POLL_SECONDS = 0.2


def check_file(path: Path) -> None:
    spec = read_spec(path)
    display.description(_check(spec))


def fit_file(path: Path, force: bool) -> None:
    spec = read_spec(path)
    if spec.data.source is not None:
        _check(spec)  # Refuse before anything is started or stored.
    with backend.fitter(Settings()) as fitter:
        refit = fit_spec(fitter, spec, force=force, upload=not fitter.shares_files)
        if refit.version:
            display.version(fitter.version(spec.name, refit.version))
    conclude(refit)


def read_spec(path: Path) -> Spec:
    """Read a spec, and make its source absolute."""
    with validating("The spec"):
        spec = Spec.from_yaml(read_file(path, "SPEC"))
    source = spec.data.source
    return spec if source is None else with_source(spec, locate(source, path.parent))


def fit_spec(fitter: backend.Fitter, spec: Spec, *, force: bool, upload: bool) -> Refit:
    """Store a spec, with a copy of its source if `upload`, and follow its refit to the end."""
    if upload and spec.data.source is not None:
        fitter.put_spec(with_source(spec, None), drop_data=True)
        fitter.put_table(spec.name, _table(spec))
    else:
        if spec.data.source is None:
            _require_upload(fitter, spec.name)
        fitter.put_spec(spec, drop_data=False)
    refit = fitter.start_refit(spec.name, force)
    with progress_bar() as report:
        while not refit.ended:
            report(refit.progress or Progress(stage="Queued"))
            time.sleep(POLL_SECONDS)
            refit = fitter.refit(refit.id)
    return refit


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


def _require_upload(fitter: backend.Fitter, name: str) -> None:
    with suppress(NotFoundError):
        if fitter.model(name).uploaded:
            return
    raise InputError(f"data.source: is required, as no table has been uploaded for {name!r}.")


def _table(spec: Spec) -> bytes:
    if spec.data.source is None:
        raise InputError("data.source: is required; name the table's file.")
    return read_file(Path(spec.data.source), "data.source")


def _check(spec: Spec) -> Description:
    return check(spec, read_table(_table(spec), spec.data))
