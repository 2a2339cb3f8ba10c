"""One refit, as it runs in a Ray worker: read, fit, register. The alias is not its to move."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import posterity_models
from posterity_jobs.catalog import Catalog
from posterity_jobs.fanout import spread
from posterity_jobs.records import Definition, Outcome
from posterity_jobs.registry import Registry
from posterity_jobs.sources import FILES, without
from posterity_models import InputError, Spec, fit
from posterity_models.errors import DamagedModelError
from posterity_models.progress import Progress, Reporter
from posterity_models.tables import read_panel


def refit(
    catalog: Catalog, definition: Definition, run_id: str, force: bool, report: Reporter
) -> Outcome:
    """Fit a definition. The status `promoted` says that the version is fit to be promoted."""
    spec, registry = definition.spec, catalog.registry
    report(Progress(stage="Reading the table"))
    try:
        frame, members = catalog.table(definition), catalog.members(definition)
        fingerprint = _fingerprint(spec, read_panel(frame, spec, members).digest())
        if not force and (version := _up_to_date(registry, spec.name, fingerprint)):
            return Outcome(status="unchanged", version=version)
        model = fit(spec, frame, report, members=members, spread=spread)
    except InputError as error:
        return Outcome(status="failed", reasons=(str(error),))
    report(Progress(stage="Storing the version"))
    return Outcome(
        status="promoted" if model.diagnostics.passed else "rejected",
        version=registry.register(run_id, model, fingerprint),
        reasons=model.diagnostics.reasons,
    )


def _up_to_date(registry: Registry, name: str, fingerprint: str) -> int | None:
    """The champion's version, if it is whole and a new fit would only repeat it."""
    with suppress(InputError, DamagedModelError):
        champion = registry.servable(name)
        if champion.fingerprint == fingerprint:
            registry.load(champion.run_id)
            return champion.version
    return None


def _fingerprint(spec: Spec, data_hash: str) -> str:
    """Where the tables came from does not count: their hash stands for them."""
    parts = (without(spec, *FILES).model_dump_json(), data_hash, _code_hash())
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@cache
def _code_hash() -> str:
    """Two installs from Git can share a version number, so the statistics' source is hashed."""
    files = sorted(Path(posterity_models.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
