"""The `model` section of a spec: which components add up, and the prior that they share."""

from typing import Annotated, Any, Literal, Self

import holidays
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from posterity_models import limits
from posterity_models.limits import MAX_LAG, MAX_MA
from posterity_models.spec.correlations import Correlations
from posterity_models.value import Value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _distinct[T](values: tuple[T, ...]) -> tuple[T, ...]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice; give each once")
    return values


type Distinct[T] = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
type Lag = Annotated[int, Field(ge=0, le=MAX_LAG)]
type Season = Literal["day", "week", "year"] | Annotated[float, Field(ge=2)]
type Transform = Literal["none", "log", "sqrt"]
type AutoTransform = Literal["auto", "none", "log", "sqrt"]
type Family = Literal["arr2", "minnesota", "horseshoe", "normal"]
type Difference = Literal["auto"] | Annotated[int, Field(ge=0, le=2)]


class Regressor(Value):
    transform: AutoTransform = "auto"
    effect: Literal["constant", "varying", "transient"] = "constant"
    lags: Annotated[Distinct[Lag], Field(min_length=1)] = (0,)
    knots: Distinct[float] = ()
    future: Literal["given", "last", "model"] = "given"

    @property
    def scale(self) -> Transform:
        """`auto` is none, unless a VAR has settled it by a file's code."""
        return "none" if self.transform == "auto" else self.transform


class Prior(Value):
    family: Family = "arr2"
    r2_mean: float = Field(1 / 3, gt=0, lt=1)
    r2_precision: float = Field(3.0, gt=0)
    concentration: float = Field(0.3, gt=0)

    @model_validator(mode="after")
    def _r2_is_arr2s(self) -> Self:
        for name in ("r2_mean", "r2_precision"):
            if self.family != "arr2" and getattr(self, name) != Prior.model_fields[name].default:
                raise ValueError(f"{name} belongs to the family arr2; remove it")
        return self


class ModelSpec(Value):
    transform: AutoTransform | dict[str, AutoTransform] = "auto"
    difference: Difference | dict[str, Difference] = "auto"
    trend: Literal["auto", "none", "level", "damped", "stationary"] = "auto"
    seasons: Literal["auto"] | Distinct[Season] = "auto"
    lags: Lag = 0
    ma: int = Field(0, ge=0, le=MAX_MA)
    holidays: str | None = None
    outliers: Literal["auto", "keep"] = "auto"
    regressors: dict[str, Regressor] = Field(default_factory=dict)
    counts: Literal["auto", "always", "never"] = "auto"
    groups: Distinct[str] | None = None
    attributes: Distinct[str] = ()
    floor: Literal["auto", "none"] | float = "auto"
    prior: Prior = Prior()
    correlations: Correlations = Correlations()

    def transform_of(self, target: str = "") -> AutoTransform:
        chosen = self.transform
        return chosen.get(target, "auto") if isinstance(chosen, dict) else chosen

    def difference_of(self, column: str) -> Difference:
        chosen = self.difference
        return chosen.get(column, "auto") if isinstance(chosen, dict) else chosen

    @property
    def needs_regression(self) -> bool:
        return bool(self.ma or self.prior.family != "arr2" or self.trend == "stationary")

    @property
    def factors(self) -> tuple[str, ...]:
        """The columns that `groups` names, alone or in an interaction such as "store:brand"."""
        return tuple(
            dict.fromkeys(n.strip() for term in self.groups or () for n in term.split(":"))
        )

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.REGRESSORS.check(len(self.regressors))
        limits.TRAITS.check(len(self.groups or ()) + len(self.attributes))
        limits.SEASONS.check(0 if self.seasons == "auto" else len(self.seasons))
        columns = sum(len(one.lags) * (1 + len(one.knots)) for one in self.regressors.values())
        limits.STATES.check(self.lags + self.ma + columns)
        return self

    @model_validator(mode="after")
    def _suits_counts(self) -> Self:
        if self.counts == "always" and self.needs_regression:
            raise ValueError(
                "the count model takes no ma, prior.family or trend: stationary; remove those, or "
                "counts: always"
            )
        return self

    @field_validator("regressors", mode="before")
    @classmethod
    def _names_take_defaults(cls, value: Any) -> Any:
        value = _as_list(value)
        if isinstance(value, list | tuple) and all(isinstance(v, str | int) for v in value):
            value = dict.fromkeys(value)
        if isinstance(value, dict):
            return {name: {} if options is None else options for name, options in value.items()}
        return value

    @field_validator("holidays")
    @classmethod
    def _known_region(cls, region: str | None) -> str | None:
        if region is not None:
            country, _, subdivision = region.partition("-")
            try:
                holidays.country_holidays(country, subdiv=subdivision or None)
            except NotImplementedError as error:
                raise ValueError(f"{error}; use an ISO 3166 code such as US or AU-VIC") from None
        return region
