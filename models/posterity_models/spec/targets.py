"""Which keys of a model suit one target, and which a list of them."""

from collections.abc import Collection, Iterable

from posterity_models import limits
from posterity_models.spec.correlations import Correlations
from posterity_models.spec.data import DataSpec
from posterity_models.spec.model import ModelSpec


def check_single(data: DataSpec, model: ModelSpec) -> None:
    given = {
        "difference": model.difference != "auto",
        "correlations": model.correlations != Correlations(),
        "transform as a mapping": isinstance(model.transform, dict),
    }
    _refuse(given, "is for a VAR; list several columns in data.target")


def check_var(data: DataSpec, model: ModelSpec) -> None:
    limits.TARGETS.check(len(data.targets))
    given = {
        "trend": model.trend not in ("auto", "none"),
        "ma": bool(model.ma),
        "counts": model.counts == "always",
        "groups": bool(model.groups),
        "attributes": bool(model.attributes),
    }
    given |= {f"regressors.{n}.effect": r.effect != "constant" for n, r in model.regressors.items()}
    _refuse(given, "is not for a VAR; leave it out, or name one column in data.target")
    for key, chosen in (("transform", model.transform), ("difference", model.difference)):
        if isinstance(chosen, dict):
            _among(key, chosen, (*data.targets, *model.regressors))
    pairs = [(a, b) for a, others in model.correlations.bounds.items() for b in others]
    for n, (a, b) in enumerate(pairs):
        _among("correlations.bounds", (a, b), data.targets)
        if a == b or (b, a) in pairs[:n]:
            raise ValueError(f"model.correlations.bounds: give {a!r} and {b!r} as one pair of two")


def _refuse(given: dict[str, bool], remedy: str) -> None:
    if keys := [key for key, is_given in given.items() if is_given]:
        raise ValueError(f"model.{keys[0]} {remedy}")


def _among(key: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"model.{key} names {unknown[0]!r}; choose from {', '.join(known)}")
