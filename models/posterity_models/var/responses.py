"""Impulse responses: how every target moves after a shock to one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from posterity_models import limits
from posterity_models.arrays import Floats
from posterity_models.errors import InputError
from posterity_models.forecast import beside, label, quantiles_of, stacked
from posterity_models.request import ImpulseRequest

if TYPE_CHECKING:
    from posterity_models.var.member import VarMember

type Unit = Literal["own", "percent", "square root"]

_UNITS: dict[str, Unit] = {"none": "own", "log": "percent", "sqrt": "square root"}


class Response(BaseModel):
    series: dict[str, str | int]
    impulse: str
    response: str
    unit: Unit
    """The response's. A percent is 100 times the change in the logarithm."""
    step: list[int]
    mean: list[float]
    quantiles: dict[str, list[float]]


class Responses(BaseModel):
    responses: list[Response]

    def frame(self) -> pd.DataFrame:
        apart = {"series", "quantiles"}
        parts = [
            beside(one.series, one.model_dump(exclude=apart) | one.quantiles)
            for one in self.responses
        ]
        return pd.DataFrame(stacked(parts))


def of(member: "VarMember", request: ImpulseRequest) -> Iterator[Response]:
    listed, targets, process = member.spec.data.targets, member.schema.targets, member.process
    order, impulses = request.order or listed, request.impulses or request.order or listed
    if sorted(order) != list(targets):
        raise InputError(f"order: list each of the targets once: {', '.join(listed)}.")
    if unknown := [name for name in impulses if name not in targets]:
        raise InputError(f"impulses: {unknown[0]!r} is not among {', '.join(listed)}.")
    limits.JOINT.check((request.horizon + 1) * len(targets) * len(impulses) // 2)

    shocked = [targets.index(name) for name in impulses]
    units = [_UNITS[treatment.transform] for treatment in member.design.treatments]
    scales = member.design.units * [100 if unit == "percent" else 1 for unit in units]
    impact = _impact(process.covariance, [targets.index(name) for name in order], request)
    if request.size == "unit":
        impact = impact / (impact.diagonal(axis1=1, axis2=2) * scales)[:, None]
    pushes = np.zeros((request.horizon + 1, *impact[..., shocked].shape))
    pushes[0] = impact[..., shocked]
    moves = process.propagated(np.zeros(1), pushes) * scales[:, None]
    if request.scale == "change":
        moves = np.diff(moves, axis=0, prepend=0)
    means, quantiles = (
        moves.mean(axis=1),
        quantiles_of(np.moveaxis(moves, 1, -1).copy(), request.quantiles),
    )
    for i, impulse in enumerate(impulses):
        for name in order:
            j = targets.index(name)
            yield Response.model_construct(
                series=member.schema.key_record(member.series.key),
                impulse=impulse,
                response=name,
                unit=units[j],
                step=list(range(request.horizon + 1)),
                mean=means[:, j, i].tolist(),
                quantiles=dict(
                    zip(map(label, request.quantiles), quantiles[..., j, i].tolist(), strict=True)
                ),
            )


def _impact(covariance: Floats, order: list[int], request: ImpulseRequest) -> Floats:
    """(draw, target, shock) of shocks of one sd.

    A generalised shock moves the others as they usually move with it (Pesaran and Shin 1998).
    """
    if request.method != "cholesky":
        return np.asarray(covariance / np.sqrt(covariance.diagonal(axis1=1, axis2=2))[:, None])
    back = np.argsort(order)
    return np.linalg.cholesky(covariance[:, order][:, :, order])[:, back][:, :, back]
