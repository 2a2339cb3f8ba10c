"""What the operator sets in the environment."""

from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from posterity_jobs.sources import Sources, allowance
from posterity_service.messages import validating


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="POSTERITY_",
        env_ignore_empty=True,
        env_nested_delimiter="_",
        env_nested_max_split=1,
        frozen=True,
    )

    home: Path = user_data_path("posterity", appauthor=False)
    url: str | None = None
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    allowed_sources: Annotated[tuple[str, ...], NoDecode] = Field(
        (), validation_alias="POSTERITY_ALLOWED_SOURCES"
    )
    connection: dict[str, SecretStr] = {}
    source_size: ByteSize = Field(
        ByteSize(Sources.max_bytes), gt=0, validation_alias="POSTERITY_SOURCE_SIZE"
    )
    source_timeout: float = Field(
        Sources.timeout, gt=0, le=86_400, validation_alias="POSTERITY_SOURCE_TIMEOUT"
    )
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

    @property
    def sources(self) -> Sources:
        size = int(self.source_size)
        return Sources(self.allowed_sources, self.connection, size, self.source_timeout)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("allowed_sources", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        entries = value.split(",") if isinstance(value, str) else value
        return [allowance(entry.strip()) for entry in entries if entry.strip()]
