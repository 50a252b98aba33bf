"""Settings of pipeline searches."""

from pydantic import Field

from adaptsense.core.settings.base import Settings


class SearchSettings(Settings):
    initial_seconds: float = Field(60, gt=0, le=604_800)
    """Budget of the first search, shared between the targets."""
    batch_seconds: float = Field(10, gt=0, le=604_800)
    """Budget of each later search, shared between the targets."""
    trials: int | None = Field(None, ge=1, le=100_000)
    """A budget in trials for every search, in place of seconds. Results are then reproducible."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of everything random."""
