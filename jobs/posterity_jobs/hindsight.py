"""Scoring the versions that were served, by the table that a refit has just read."""

from posterity_jobs.errors import Faults
from posterity_jobs.registry import CHAMPION, Registry
from posterity_models import Spec
from posterity_models.tables import Panel

VERSIONS = 3


def score_served(registry: Registry, spec: Spec, panel: Panel) -> None:
    """The champion and the newest of the others. It informs, so its failure costs no version."""
    from posterity_models.assessment.hindsight import score  # Replicas import this module.

    faults, name, digest = Faults(), spec.name, panel.digest()
    with faults.logged(f"list the versions of {name}"):
        served = [one for one in registry.versions(name) if one.served]
        for one in sorted(served, key=lambda one: CHAMPION not in one.aliases)[:VERSIONS]:
            with faults.logged(f"score version {one.version} of {name}"):
                if one.data_hash != digest and (
                    found := score(registry.load(one.run_id), spec, panel)
                ):
                    registry.score(name, one.version, found)
