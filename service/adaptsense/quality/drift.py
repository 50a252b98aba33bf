"""An instrument that slowly leaves its neighbours. That is advice, and flags no prediction."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.quality.reference import DRIFT_MARGIN, Reference

STRAYED, SUSPECTED = 0.2, 0.4
"""The shares of its limit at which a drift is taken to have begun, and is no longer learnt as usual."""


@dataclass(frozen=True)
class Drift:
    tag: int
    size: float  # in the tag's own unit
    start: int


def drift_of(reference: Reference, means: Floats, strayed: Ints, share: float = 1) -> Drift | None:
    """The one tag whose drift would explain a stream's long `means`, past that share of its limit."""
    spill, limits = reference.to_residuals, reference.drift_limit
    residuals = means @ spill
    if not (np.abs(residuals) > share * limits).any():
        return None
    # For each tag, the drift that fits best, and what it leaves. Of two twins, it is the one that has moved.
    wander = np.minimum(limits / DRIFT_MARGIN, 1)
    shapes, seen = spill / wander, residuals / wander
    sizes = shapes @ seen / (shapes**2).sum(axis=1)
    left = seen - sizes[:, None] * shapes
    tag = int(((left**2).sum(axis=1) + (means - sizes) ** 2 - means**2).argmin())
    if abs(residuals[tag]) <= share * limits[tag] or (np.abs(left[tag]) * wander > limits / 2).any():
        return None
    return Drift(tag, float(sizes[tag] * reference.scale[tag]), int(strayed[tag]))
