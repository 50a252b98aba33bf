"""What a connector tells the service about its work for one sensor."""

from pydantic import Field

from adaptsense.domain.settings.base import Settings

REPORT_SECONDS = 120
"""A connector reports this often, and at once when something changes."""
MOST_SOURCES, MOST_TROUBLES, MOST_CHARACTERS = 50, 20, 700


class Trouble(Settings):
    what: str = Field(max_length=MOST_CHARACTERS)
    cause: str = Field(max_length=MOST_CHARACTERS)
    seconds: float = Field(0, ge=0, le=1e10)
    """For how long it has lasted. The connector's clock may differ from the service's."""


class SourceHealth(Settings):
    name: str = Field(max_length=MOST_CHARACTERS)
    troubles: list[Trouble] = Field([], max_length=MOST_TROUBLES)


class ConnectorHealth(Settings):
    name: str = Field(max_length=MOST_CHARACTERS)
    """Its file and its machine."""
    sources: list[SourceHealth] = Field([], max_length=MOST_SOURCES)
    troubles: list[Trouble] = Field([], max_length=MOST_TROUBLES)
    """Those in sending to the service."""
    waiting: int = Field(0, ge=0, le=2**53)
    """Tables on its disk that are still to be sent."""
    behind: float = Field(0, ge=0, le=1e10)
    """For how many seconds it has always had some."""
    set_aside: int = Field(0, ge=0, le=2**53)
    """Tables that the service refused, in its folder `refused`."""
