"""How the labels of one lot stray together from what its tags say.

A lot may run high by an amount, or by a share of the value, and either may wander in its course. The lab's
own error has both kinds too. Lots that follow each other may stray alike. The data gives each part its size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from adaptsense.domain.data import Floats, Ints

_ALIKE_LOTS = 5  # over which a plant's drift fades
_OF_ONE_LOT = 24  # labels
PARTS = 7
"""Of a covariance: the five of `between`, then the two of the lab's own error."""


@dataclass(frozen=True)
class Points:
    """Rows of lots."""

    times: Ints
    starts: Ints
    levels: Floats  # the size of the value expected there

    def __getitem__(self, index: slice | Ints) -> "Points":
        return Points(self.times[index], self.starts[index], self.levels[index])

    @property
    def paces(self) -> Floats:
        """The time over which a lot wanders, and that over which lots stay alike."""
        between = np.diff(np.unique(self.starts)).astype(float)
        own = max(float((self.times - self.starts).astype(float).mean()), 1)
        return np.array([own, _ALIKE_LOTS * (float(np.median(between)) if len(between) else own)])


def thinned(starts: Ints) -> Ints:
    """Positions among labels in time order, such that no lot with many crowds out the others."""
    lots = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(starts)) + 1)
    return np.concatenate(
        [lot[np.linspace(0, len(lot) - 1, min(len(lot), _OF_ONE_LOT)).round().astype(int)] for lot in lots]
    )


def between(one: Points, other: Points, paces: Floats) -> Floats:
    """The parts of the covariance of the true values, each of size 1; by part and the two rows."""
    same, levels = one.starts[:, None] == other.starts, np.outer(one.levels, other.levels)
    wander = same * _fading(one.times[:, None] - other.times, paces[0])
    drift = _fading(one.starts[:, None].astype(float) - other.starts, paces[1])
    return np.array([same, same * levels, wander, wander * levels, drift * levels])


def among(points: Points, paces: Floats) -> Floats:
    """All parts of the covariance of these rows' labels."""
    noise = [np.eye(len(points.levels)), np.diag(points.levels**2)]
    return np.concatenate([between(points, points, paces), noise])


def variances(levels: Floats, sizes: Floats) -> Floats:
    """Of a label, while no other is known."""
    return sizes[[0, 2, 5]].sum() + sizes[[1, 3, 4, 6]].sum() * levels**2


def likelihood(covariance: Floats, y: Floats) -> tuple[float, Floats, Floats]:
    """The negative log likelihood, its slope by the covariance, and the labels' weights.

    See Rasmussen and Williams (2006), equations 5.8 and 5.9.
    """
    jitter = 1e-9 * covariance.diagonal().max() + 1e-8
    factor = cho_factor(covariance + jitter * np.eye(len(y)), check_finite=False)
    inverse = cho_solve(factor, np.eye(len(y)), check_finite=False)
    weights = inverse @ y
    loss = y @ weights / 2 + np.log(factor[0].diagonal()).sum()
    return float(loss), (inverse - np.outer(weights, weights)) / 2, weights


def wildness(slope: Floats, weights: Floats) -> Floats:
    """By label, a variance to add to that of the lab's error, where all the others speak against it."""
    precisions = 2 * slope.diagonal() + weights**2
    return np.maximum((weights / precisions) ** 2 - 9 / precisions, 0)  # past three deviations


def _fading(gaps: Floats | Ints, time: float) -> Floats:
    return np.exp(np.maximum(-np.abs(gaps) / time, -60))
