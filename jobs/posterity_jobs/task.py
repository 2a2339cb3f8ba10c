"""One refit, as it runs in a Ray worker: read, fit, register. The alias is not its to move."""

import hashlib
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import posterity_models
from posterity_jobs import logbook
from posterity_jobs.catalog import Catalog
from posterity_jobs.fanout import spread
from posterity_jobs.hindsight import score_served
from posterity_jobs.records import Definition, Outcome, VersionSummary
from posterity_jobs.registry import Registry
from posterity_models import InputError, Model, Spec, fit
from posterity_models.diagnostics import Diagnostics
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
        panel = read_panel(frame, spec, members)
        fingerprint = _fingerprint(spec, panel.digest())
        if not force and (outcome := _already_fitted(registry, spec.name, fingerprint)):
            return outcome
        score_served(registry, spec, panel)
        champion = _champion(registry, spec.name)
        model = fit(spec, frame, report, members=members, spread=spread, previous=champion)
    except (InputError, DamagedModelError) as error:
        return Outcome(status="failed", reasons=(str(error),))
    report(Progress(stage="Assessing the fit"))
    logbook.assess(registry.store, run_id, model)
    report(Progress(stage="Storing the version"))
    return _verdict(spec.name, registry.register(run_id, model, fingerprint), model.diagnostics)


def load_sampler() -> None:
    """Have this worker import PyMC and compile the sampler's machine ahead of a refit."""
    import_module("posterity_models.regression.estimation")


def _verdict(name: str, fitted: VersionSummary, verdict: Diagnostics) -> Outcome:
    remedy = f"if the data are right, run `posterity promote {name} {fitted.version}`"
    return Outcome(
        status="promoted" if verdict.passed else "rejected",
        version=fitted.version,
        reasons=verdict.reasons + (remedy,) * (verdict.sound and not verdict.passed),
    )


def _already_fitted(registry: Registry, name: str, fingerprint: str) -> Outcome | None:
    """If the champion or the latest version is this very fit, and is whole."""
    listing = registry.model(name)
    for version in listing.champion, listing.latest.version if listing.latest else None:
        with suppress(InputError, DamagedModelError):
            if (found := registry.version(listing, version)).fingerprint != fingerprint:
                continue
            verdict = registry.load(found.run_id).diagnostics
            if found.served or (verdict.passed and listing.standing.held):
                return Outcome(status="unchanged", version=found.version)
            # It was rejected; or a restart or a hold has kept it from being the champion.
            outcome = _verdict(name, found, verdict)
            again = ("nothing has changed since that fit; force a refit to try again",)
            reasons = outcome.reasons + again * (not verdict.passed)
            return outcome.model_copy(update={"reasons": reasons})
    return None


def _champion(registry: Registry, name: str) -> Model | None:
    """If there is one, and it is whole."""
    with suppress(InputError, DamagedModelError):
        return registry.load(registry.servable(name).run_id)
    return None


def _fingerprint(spec: Spec, data_hash: str) -> str:
    """Where the tables came from does not count: their hash stands for them."""
    beside = {"schedule": True, "data": {"source", "members"}}
    parts = (spec.model_dump_json(exclude=beside), data_hash, _code_hash())  # type: ignore[arg-type]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@cache
def _code_hash() -> str:
    """Two installs from Git can share a version number, so the statistics' source is hashed."""
    files = sorted(Path(posterity_models.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
