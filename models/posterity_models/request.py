"""The one forecast request that HTTP, Python and the command line share."""

from typing import Annotated, Any, Literal, Self, get_args

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from posterity_models.limits import (
    MAX_HORIZON,
    MAX_IMPULSE_HORIZON,
    MAX_PATHS,
    MAX_QUANTILES,
    MAX_THRESHOLDS,
)
from posterity_models.paths import Scale
from posterity_models.spec.model import Distinct
from posterity_models.value import Value


def _records(table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    names = table.columns.tolist()  # `to_dict` takes several times as long.
    return [dict(zip(names, row, strict=True)) for row in table.to_numpy(object).tolist()]


def _scalar(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        raise ValueError("give one value")
    if isinstance(cell, str):
        cell.encode()  # JSON can spell half a character, which raises a ValueError here.
    return cell


type Cell = Annotated[Any, AfterValidator(_scalar)]
type Records = Annotated[list[dict[str, Cell]], BeforeValidator(_records)]
type Quantiles = Annotated[
    list[Annotated[float, Field(gt=0, lt=1)]],
    Field(min_length=1, max_length=MAX_QUANTILES),
    AfterValidator(lambda levels: sorted(set(levels))),
]
type Quantity = Literal["r2", "r2_over_time", "coefficient", "correlation"]


class ForecastRequest(Value):
    horizon: int = Field(ge=1, le=MAX_HORIZON, description="Periods to forecast after the origin.")
    quantiles: Quantiles = Field([0.1, 0.5, 0.9], description="Levels between 0 and 1.")
    series: Records | None = Field(None, description="Keys of the series; default: all.")
    new_members: Records = Field([], description="Keys, factors and attributes of new series.")
    history: Records = Field([], description="Observations that the fit has not seen.")
    future: Records = Field([], description="Regressors' values, and conditions on a VAR.")
    baseline: Records | None = Field(None, description="A second future, to subtract path by path.")
    total_by: Distinct[str] | None = Field(None, description="Factors to total by; [] for all.")
    exceeds: Distinct[float] = Field(
        (), max_length=MAX_THRESHOLDS, description="Thresholds to be crossed."
    )
    cumulative: bool = Field(False, description="Forecast the running sum over the horizon.")
    scale: Scale = Field("level", description="Or the change from the period before; in percent.")
    components: bool = Field(False, description="Split the mean into the model's components.")
    paths: int = Field(0, ge=0, le=MAX_PATHS, description="Sample paths to return.")
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")

    @model_validator(mode="after")
    def _sums_are_of_levels(self) -> Self:
        if self.components and self.scale != "level":
            raise ValueError("components add up to levels, so leave scale out")
        if self.cumulative and self.scale == "growth":
            raise ValueError("growth rates do not add up; use scale: change with cumulative")
        return self


class LearnedRequest(Value):
    series: Records | None = Field(None, description="Keys of the series; default: all.")
    quantities: Distinct[Quantity] = Field(get_args(Quantity.__value__), min_length=1)
    quantiles: Quantiles = Field([0.1, 0.5, 0.9], description="Levels between 0 and 1.")
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")


class ImpulseRequest(Value):
    horizon: int = Field(
        ge=0, le=MAX_IMPULSE_HORIZON, description="Periods after that of the shock."
    )
    method: Literal["cholesky", "generalised", "generalized"] = "cholesky"
    order: Distinct[str] | None = Field(None, description="Cholesky's; default: the spec's.")
    impulses: Distinct[str] | None = Field(None, description="Targets to shock; default: all.")
    size: Literal["sd", "unit"] = Field("sd", description="unit: the shocked target moves by 1.")
    scale: Literal["level", "change"] = "level"
    series: Records | None = Field(None, description="Keys of the series; default: all.")
    quantiles: Quantiles = Field([0.1, 0.5, 0.9], description="Levels between 0 and 1.")
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")


class EffectsRequest(Value):
    series: Records | None = Field(None, description="Members whose levels to show; default: all.")
    new_members: Records = Field([], description="Keys, factors and attributes of new series.")
    terms: Distinct[str] | None = Field(None, description="Such as size or price; default: all.")
    quantiles: Quantiles = Field([0.1, 0.5, 0.9], description="Levels between 0 and 1.")
    relative_to: Literal["observed", "population"] = "observed"
    versus: dict[str, Cell] | None = Field(None, description="Levels to subtract, by factor.")
    version: int | None = Field(None, ge=1, description="Registered version; default: champion.")
