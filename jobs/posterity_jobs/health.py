"""Every model's health at a glance, from one listing of the registry."""

from collections.abc import Callable, Sequence

from posterity_jobs import schedules
from posterity_jobs.records import ModelHealth, Refit
from posterity_jobs.registry import Registry
from posterity_models import NotFoundError
from posterity_models.errors import DamagedModelError


def survey(registry: Registry, live: Sequence[Refit] = ()) -> list[ModelHealth]:
    """`live` are the refits that have not ended, oldest first."""
    under_way = {refit.model: refit for refit in reversed(live)}
    return [
        ModelHealth(
            **dict(listing.standing),
            schedule=_if_any(schedules.state, registry, listing),
            champion=_if_any(registry.version, listing),
            latest=listing.latest,
            refit=under_way.get(listing.name, listing.last_refit),
        )
        for listing in registry.models()
    ]


def _if_any[T](find: Callable[..., T], *arguments: object) -> T | None:
    """One model's trouble must not hide the others."""
    try:
        return find(*arguments)
    except (NotFoundError, DamagedModelError):
        return None
