"""Settings of SABLE."""

from pydantic import Field

from adaptsense.domain.settings.base import Settings


class SableSettings(Settings):
    scale: bool = True
    """Scale the tags, and add lags, the bias update and intervals. `false` is the paper's method."""
    latent: int | None = Field(None, ge=1, le=100)
    """Latent variables of plain PLS. By default up to 12 and, with `scale`, slopes are shrunk as needed."""
    forgetting: float = Field(0.5, ge=0, le=1)
    """The factor by which AM2 multiplies an expert's earlier rows: 0 drops them and 1 keeps them whole."""
    kernel: float = Field(1, ge=1e-6, le=1e6)
    """Width of a descriptor's kernel, in standard deviations of each axis."""
    descriptor_memory: float = Field(0, ge=0, lt=1)
    """Weight of the old descriptors when AM3 or AM4 updates them. The batch gets the rest."""
    experts: int = Field(8, ge=1, le=50)
    """The most experts in a pool. Beyond it, AM4 drops the one that did worst on the batch."""
