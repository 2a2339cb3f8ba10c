"""The `schedule` section of a spec: when the service refits the model."""

from datetime import UTC, datetime
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from posterity_models.value import Value

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FORM = "give minute, hour, day, month and weekday, as in '0 3 * * MON'"


class Schedule(Value):
    cron: str = Field(max_length=500, examples=["0 3 * * MON"])
    timezone: str = Field("UTC", examples=["Europe/Helsinki"])
    paused: bool | None = Field(
        None, exclude_if=lambda paused: paused is None, description="Default: as it was."
    )

    def after(self, moment: datetime) -> datetime:
        """A time that the clocks skip comes once they have changed; one that they repeat, once."""
        times = CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone)))
        return next(time for time in (time.astimezone(UTC) for time in times) if time > moment)

    def pausing(self, paused: bool | None) -> Self:
        return self.model_copy(update={"paused": paused})

    @field_validator("cron")
    @classmethod
    def _comes_round(cls, cron: str) -> str:
        cron = _NICKNAMES.get(cron, cron)
        if len(cron.split()) != 5:  # Tools disagree on what a sixth field is.
            raise ValueError(_FORM)
        try:
            next(CronSim(cron, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"{str(error).lower() or 'that day never comes'}; {_FORM}") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone.casefold() not in _zones():
            raise ValueError("use a time zone's name, such as Europe/Helsinki or UTC")
        return _zones()[zone.casefold()]


@cache
def _zones() -> dict[str, str]:
    return {zone.casefold(): zone for zone in available_timezones()}
