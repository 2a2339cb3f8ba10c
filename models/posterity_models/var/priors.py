"""A VAR as a PyMC model.

Each equation has an R² and a Dirichlet over the targets' pasts and the exogenous parts. A
target's share is split over its lags as lag^−decay, with one decay for own lags and one for others.

Coefficients are partly centred: one with prior variance v, to which the data give a precision of
about c, is z / √(1/v + c). So z keeps its scale whether the prior or the data decide.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from posterity_models.arrays import Floats
from posterity_models.kernels import vector
from posterity_models.sampling import families
from posterity_models.sampling.operation import density
from posterity_models.sampling.whitening import WhiteDirichlet
from posterity_models.spec.model import Prior

FREE_SCALE = 0.1  # Keeps the chains' random starts within the correlations' bounds.
_LAGS_THAT_COUNT = 4
_INTERCEPT = 100.0  # Its prior variance.


@dataclass(frozen=True)
class Structure:
    """All that a compiled sampler depends on."""

    prior: Prior
    targets: int
    lags: int
    parts: tuple[int, ...]
    """Of each exogenous column, counted from 0."""
    correlations: int
    gaps: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.targets * self.lags + len(self.parts), self.targets


def build(structure: Structure, arrays: dict[str, Any]) -> Any:
    with pm.Model(check_bounds=False) as model:
        data = {name: pm.Data(name, value) for name, value in arrays.items()}
        sigma, prior = variances(structure, data)
        z = pm.Flat("z", shape=(structure.shape[0] + 1, structure.targets))
        left = 1 / (1 + prior * data["information"])
        pm.Potential("prior", 0.5 * (pt.log(left) - left * z**2).sum())
        coefficients = pm.Deterministic("coefficient", z * pt.sqrt(left * prior))
        free = data["start"] + FREE_SCALE * _flat("free", structure.correlations)
        table = vector.Table(*(data[name] for name in vector.Table._fields))
        at = coefficients, sigma, free, _flat("gaps", structure.gaps)
        given = table, data["bounds"], data["eta"]
        pm.Potential("data", density(vector.likelihood, *at, *given, free=4))
    return model


def variances(structure: Structure, data: dict[str, Any]) -> tuple[Any, Any]:
    """The errors' sds and the (column, equation) prior variances, inside a PyMC model."""
    count, lagged = structure.targets, structure.targets * structure.lags
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=1, shape=count)
    slopes = _FAMILIES[structure.prior.family](structure, sigma, data)
    if structure.prior.family != "arr2":
        members = np.append(
            np.arange(lagged) // structure.lags, count + np.array(structure.parts, int)
        )
        pm.Deterministic("variance", slopes.T @ np.eye(members.max() + 1)[members])
    intercept = np.full((1, count), _INTERCEPT)
    return sigma, pt.concatenate([slopes[:lagged], intercept, slopes[lagged:]])


def _flat(name: str, size: int) -> Any:
    return pm.Flat(name, shape=size) if size else pt.zeros(0)


def _arr2(structure: Structure, sigma: Any, data: dict[str, Any]) -> Any:
    """A share stands for several lags, whose concentrations add up.

    A target's own past is expected to take a third of what all the pasts do.
    """
    count, prior = structure.targets, structure.prior
    each = prior.concentration * min(structure.lags, _LAGS_THAT_COUNT)
    concentration = np.full(count + len(set(structure.parts)), each)
    concentration[0] *= max((count - 1) / 2, 1)
    transform = WhiteDirichlet(concentration)
    shape = count, len(concentration)
    shares = pm.Dirichlet("shares", concentration, shape=shape, default_transform=transform)
    r2, (j, k) = families.r2("r2", prior, (count,)), np.indices(shape)
    own_first = np.where(k < count, (k - j) % count, k)
    variance = pm.Deterministic(
        "variance", (sigma**2 * r2 / (1 - r2))[:, None] * shares[j, own_first]
    )
    decay = pm.Normal("decay", 1.5, 0.5, shape=(2, 1, 1))
    weights = pt.exp(-decay * pt.log(pt.specify_shape(data["ranks"], (count, structure.lags))))
    weights /= weights.sum(axis=2, keepdims=True)
    own_or_other = pt.where(np.eye(count)[:, None], weights[0, ..., None], weights[1, ..., None])
    lagged = variance.T[:count, None] * own_or_other
    exogenous = variance.T[count + np.array(structure.parts, int)] * data["weights"][:, None]
    return pt.concatenate([lagged.reshape((count * structure.lags, count)), exogenous])


def _minnesota(structure: Structure, sigma: Any, data: dict[str, Any]) -> Any:
    own = np.eye(*structure.shape[::-1]).T[np.arange(structure.shape[0]) // structure.lags]
    own[structure.targets * structure.lags :] = 0
    means = {"own": families.OWN_LAGS, "other": families.OTHER_COLUMNS}
    tight = (families.log_kappa(name, mean) for name, mean in means.items())
    return pt.exp(pt.where(own, *tight)) * data["ratios"]


def _horseshoe(structure: Structure, sigma: Any, data: dict[str, Any]) -> Any:
    scale = pt.log(sigma) - pt.log(data["periods"]) / 2
    return pt.exp(families.log_horseshoe("horseshoe", structure.shape[::-1], scale)).T


def _normal(structure: Structure, sigma: Any, data: dict[str, Any]) -> Any:
    return pt.ones(structure.shape)


_FAMILIES = {"arr2": _arr2, "minnesota": _minnesota, "horseshoe": _horseshoe, "normal": _normal}


def minnesota_ratios(table: Floats, ranks: Floats, count: int) -> Floats:
    """(column, equation), from a table without its constant: what multiplies κ²."""
    residual = np.array([families.residual_variance(column) for column in table.T]).clip(1e-9)
    decay = np.append(ranks.ravel() ** -2, np.ones(len(residual) - count - ranks.size))
    return np.outer(decay / residual[:-count], residual[-count:])
