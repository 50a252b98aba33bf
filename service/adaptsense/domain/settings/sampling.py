"""Settings for a target's analyser, and for when the lab's samples are drawn."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.duration import Duration


def _within_a_day(duration: timedelta) -> timedelta:
    if duration > timedelta(days=1):
        raise ValueError("it must be at most a day")
    return duration


_Hours = Annotated[Duration, AfterValidator(_within_a_day)]


class Analyser(Settings):
    tag: str = Field(min_length=1, max_length=256)
    """The column of its readings, which are in the target's unit."""
    delay: _Hours | None = None
    """How old a value is when it is first shown. By default, found from the lab results."""


class SampleWindow(Settings):
    early: _Hours = timedelta(0)
    """How long before its logged time a sample may be drawn."""
    late: _Hours = timedelta(0)
    """How long after it."""
