"""Settings that say how a sensor's tables are read."""

from pydantic import Field

from adaptsense.core.settings.base import Settings


class ReadingSettings(Settings):
    targets: list[str] = Field(min_length=1, max_length=20)
    """The columns to predict."""
    time: str | None = None
    """The time column."""
    tags: list[str] | None = None
    """The input columns. By default, every suitable column."""
    ignore: list[str] = Field(default_factory=list)
    """Columns to leave out."""
    missing: list[str | float] = Field(default_factory=list)
    """Sentinels that mean no reading, such as -9999."""
    plausible: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Lowest and highest believable value, by target or tag."""
    zone: str = "UTC"
    """Zone of times that have no offset: a name such as Europe/Berlin, or a fixed offset such as +01:00."""
