"""Settings of `auto`."""

from typing import Literal

from pydantic import Field

from adaptsense.domain.settings.base import Settings


class AutoSettings(Settings):
    coverage: float = Field(0.9, ge=0.5, le=0.99)
    """The share of labels that should fall inside their prediction's interval."""
    max_lag: int = Field(1000, ge=0, le=2000)
    """How many rows back a tag may act on a target. 0 uses only the row itself."""
    bias_update: bool = True
    """Whether candidates are corrected by their latest residuals."""
    search: bool = True
    """Whether a searched WEKA pipeline may join the candidates."""
    weighting: Literal["blend", "best", "equal"] = "blend"
    """How past errors turn into weights: the best mix, the one best candidate, or not at all."""
