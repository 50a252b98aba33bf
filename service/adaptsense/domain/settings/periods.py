"""Settings that hold for a period."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from adaptsense.domain.data import ALWAYS
from adaptsense.domain.settings.base import Settings, else_refused
from adaptsense.domain.times import micros

Moment = Annotated[
    Annotated[int, Field(strict=True, ge=1, lt=10**15)] | datetime,
    else_refused("give a time such as 2026-03-02T08:00:00Z, or a row number from 1 on"),
]
"""A time or, where the sensor's rows have none, a row number."""


class Period(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    start: Moment | None = Field(None, alias="from")
    """The first time, or row number. By default, from the beginning."""
    end: Moment | None = Field(None, alias="to")
    """The first time, or row number, that no longer belongs to it. By default, there is no end."""

    @model_validator(mode="after")
    def _ends_are_alike(self) -> Self:
        if self.start and self.end and isinstance(self.start, int) != isinstance(self.end, int):
            raise ValueError("`from` and `to` must both be times, or both be row numbers")
        if any(isinstance(end, datetime) and not 1900 <= end.year <= 9000 for end in (self.start, self.end)):
            raise ValueError("a time must lie between the years 1900 and 9000; for no end, give null")
        return self

    def in_zone(self, zone: tzinfo) -> Self:
        """In UTC, with this zone for times that have no offset. Raises ValueError if it is empty."""
        ends = {
            name: end.replace(tzinfo=end.tzinfo or zone).astimezone(UTC)
            for name, end in (("start", self.start), ("end", self.end))
            if isinstance(end, datetime)
        }
        period = self.model_copy(update=ends)
        if period.bounds[0] >= period.bounds[1]:
            raise ValueError("`from` must be before `to`")
        return period

    @property
    def bounds(self) -> tuple[int, int]:
        """In the unit of the rows' times. The first is included, and the second is not."""
        start, end = (
            default if end is None else end - 1 if isinstance(end, int) else micros(end)
            for end, default in zip((self.start, self.end), ALWAYS, strict=True)
        )
        return start, end


class Rescaling(Period):
    """Models see `gain * reading + offset`."""

    tag: str
    gain: float = 1
    offset: float = 0


class Exclusion(Period):
    tags: list[str] | None = Field(None, min_length=1, max_length=2000)
    """The tags whose readings, or targets whose results, are left out. By default, all of both."""
    reason: str = Field("", max_length=1000)
