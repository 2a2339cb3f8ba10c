"""The spec: a model's name, its data, its components, its sampler and its schedule."""

from typing import Literal, Self

import yaml
from pydantic import Field, field_validator, model_validator

from posterity_models.errors import InputError
from posterity_models.spec.data import DataSpec
from posterity_models.spec.model import ModelSpec
from posterity_models.spec.schedule import Schedule
from posterity_models.spec.targets import check_single, check_var
from posterity_models.value import Value


class SamplerSpec(Value):
    adaptation: Literal["auto", "diag", "low_rank", "flow"] = "auto"
    seed: int = Field(0, ge=0, lt=2**32)
    max_draws: int = Field(128_000, ge=8, le=1_000_000)
    max_seconds: float = Field(1800, gt=0, le=1e9)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as typed for Pydantic: YAML would read Norway's NO as false, and 007 as 7."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


class Spec(Value):
    name: str = Field(min_length=1, max_length=100)
    data: DataSpec
    model: ModelSpec = ModelSpec()
    sampler: SamplerSpec = SamplerSpec()
    schedule: Schedule | None = None

    @classmethod
    def from_yaml(cls, text: str | bytes) -> Self:
        try:
            return cls.model_validate(yaml.load(text, _TextLoader))
        except yaml.YAMLError as error:
            raise InputError(f"The spec is not valid YAML: {error}") from None

    @field_validator("name")
    @classmethod
    def _fits_a_url(cls, name: str) -> str:
        if not (name[0].isalnum() and all(c.isalnum() or c in "._-" for c in name)):
            raise ValueError("use letters, digits, '.', '_' and '-', and start with no punctuation")
        return name

    @model_validator(mode="after")
    def _target_is_no_regressor(self) -> Self:
        if both := [name for name in self.data.targets if name in self.model.regressors]:
            raise ValueError(
                f"model.regressors names the target {both[0]!r}; "
                "use model.lags to regress it on its own past"
            )
        return self

    @model_validator(mode="after")
    def _suits_its_targets(self) -> Self:
        (check_var if len(self.data.targets) > 1 else check_single)(self.data, self.model)
        return self
