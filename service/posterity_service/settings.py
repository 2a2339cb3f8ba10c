"""What the operator sets in the environment."""

from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from posterity_service.messages import validating


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POSTERITY_", env_ignore_empty=True, frozen=True)

    home: Path = user_data_path("posterity", appauthor=False)
    url: str | None = None
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    allowed_sources: Annotated[tuple[Path, ...], NoDecode] = ()
    member_memory: ByteSize = Field(
        ByteSize(2**30), gt=0, validation_alias="POSTERITY_MEMBER_MEMORY"
    )
    kept_versions: int = Field(50, ge=1, validation_alias="POSTERITY_KEPT_VERSIONS")
    replicas: int = Field(1, ge=1, le=1_000, validation_alias="POSTERITY_REPLICAS")
    tracking_uri: SecretStr | None = Field(None, validation_alias="MLFLOW_TRACKING_URI")
    ray_address: str | None = Field(None, validation_alias="RAY_ADDRESS")

    @classmethod
    def read(cls) -> Self:
        with validating("The environment"):
            return cls()

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("allowed_sources", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        if isinstance(value, str):
            folders = filter(None, map(str.strip, value.split(",")))
            return [Path(folder).expanduser().absolute() for folder in folders]
        return value
