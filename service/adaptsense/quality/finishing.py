"""A model's predictions with their final intervals and bounds, and the chance of each state."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from adaptsense.domain.data import Bools, Floats, Values
from adaptsense.domain.outputs import LEVELS, Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates
from adaptsense.quality.effects import Effects

_FAR_BELOW = 2  # half-widths under zero, from which the value 0 is in doubt


def finished(
    made: Estimates,
    effects: Effects,
    output: Output,
    settings: SensorSettings,
    grades: Values | None,
    wider: Floats | float = 0,
) -> tuple[Estimates, Bools]:
    """All within what is possible; and which predictions lay beyond that.

    The intervals allow for the readings that `effects` has estimated, and for an error of half-width `wider`.
    """
    if not output.numeric:
        return made, np.zeros(len(made.y), dtype=bool)
    (floor, ceiling), coverage = (
        settings.plausible.get(output.name, (-np.inf, np.inf)),
        settings.auto.coverage,
    )
    implausible = (made.y < floor) | (made.y > ceiling)
    least = 0 if effects.checked.watch.notes.never_negative else -np.inf
    floor = max(floor, least) if ceiling > least else floor
    y = np.clip(made.y, floor, ceiling)
    if made.low is None or made.high is None:
        return replace(made, y=y), implausible
    more = np.hypot(NormalDist().inv_cdf((1 + coverage) / 2) * effects.total_noise, wider)
    down, up = np.hypot(made.y - made.low, more), np.hypot(made.high - made.y, more)
    chances = None
    if output.limits:
        low, high = output.limits.ends(grades)
        low = np.where(low <= floor, -np.inf, low)  # no value can pass a limit that lies on the floor
        chances = _chances(y, down, up, np.array([low, high]), coverage)
    bounded = Estimates(y, np.maximum(y - down, floor), np.minimum(y + up, ceiling), chances)
    return bounded, implausible | (made.y + _FAR_BELOW * up < least)


def _chances(y: Floats, down: Floats, up: Floats, limits: Floats, coverage: float) -> dict[str, Floats]:
    """Errors to each side are taken to follow the Laplace distribution that agrees with the interval."""
    offsets = limits - y
    scales = np.maximum(np.where(offsets < 0, down, up) / -np.log1p(-coverage), 1e-300)
    with np.errstate(over="ignore"):
        low, high = offsets / scales
    below = np.where(low <= 0, np.exp(-np.abs(low)) / 2, 1 - np.exp(-np.abs(low)) / 2)
    above = np.where(high >= 0, np.exp(-np.abs(high)) / 2, 1 - np.exp(-np.abs(high)) / 2)
    return dict(zip(LEVELS, (below, np.maximum(1 - below - above, 0), above), strict=True))
