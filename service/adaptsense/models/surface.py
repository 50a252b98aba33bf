"""A smooth surface over a few inputs, which learns the directions in which it bends."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.regression import Memory, quick_ridge, ridge

_CENTRES = 120
_INPUTS = 24
_FROM, _TURNS_FROM = 30, 100  # examples
_TURNS = 2
_GAIN = 0.99  # a turn is kept if it leaves less than this share of the held-out error
_KEPT = 0.1  # of the mean squared slope, what a direction without any slope keeps
_SAMPLE = 500


@dataclass(frozen=True)
class Surface:
    """Kernel ridge regression through evenly spaced examples (Nystrom's method)."""

    projection: Floats  # from the inputs to the space in which distance is measured
    centres: Floats
    heights: Floats  # by centre and column

    @classmethod
    def none(cls) -> "Surface":
        return cls(*np.zeros((3, 0, 0)))

    @classmethod
    def fit(cls, x: Floats, shares: Floats, y: Floats, memory: Memory) -> tuple[Ints, "Surface"]:
        """The inputs that it takes, and the surface.

        `shares` say how much each counts in the distance at first.
        """
        spread = x.std(axis=0)
        shares = shares * (spread > 1e-9)
        inputs = np.argsort(-shares.round(6), kind="stable")[:_INPUTS]
        scales = shares[inputs] / np.maximum(spread[inputs], 1e-9) / max(np.linalg.norm(shares[inputs]), 1e-9)
        x, projection = x[:, inputs], np.diag(scales)
        if len(x) >= _TURNS_FROM and scales.any():
            projection = projection @ _turn(x * scales, y, memory)
        projection = projection.astype(np.float32)
        points = x @ projection
        centres: Floats = _centres(points).astype(np.float32)
        flat = cls(projection, centres, np.zeros((len(centres), y.shape[1])))
        if len(x) < _FROM or not scales.any():
            return inputs, flat
        whitening = _whitening(centres)
        return inputs, replace(
            flat, heights=whitening @ ridge(matern(points, centres) @ whitening, y, memory)
        )

    def __call__(self, x: Floats) -> Floats:
        return self._kernel(x @ self.projection) @ self.heights

    @cached_property
    def _kernel(self) -> "Matern":
        return Matern(self.centres)


def _turn(x: Floats, y: Floats, memory: Memory) -> Floats:
    """Stretch the directions in which a fit's slope varies, as recursive feature machines do."""
    best = turn = np.eye(x.shape[1])
    least = np.inf
    for _ in range(_TURNS + 1):
        points = x @ turn
        centres = _centres(points)
        whitening = _whitening(centres)
        heights, loss = quick_ridge(matern(points, centres) @ whitening, y, memory)
        if loss >= _GAIN * least:
            break
        best, least = turn, loss
        slopes = _slopes(points[:: 1 + len(points) // _SAMPLE], centres, whitening @ heights) @ turn.T
        slopes -= slopes.mean(axis=0)
        values, vectors = np.linalg.eigh(slopes.T @ slopes)
        if values.sum() < 1e-12:
            break
        turn = vectors * np.sqrt(values / values.mean() + _KEPT)
        turn /= np.sqrt((x @ turn).var(axis=0).sum())
    return best


def _slopes(points: Floats, centres: Floats, heights: Floats) -> Floats:
    """The gradient at each point, for one column after another."""
    decay = np.exp(-distances(points, centres))
    return np.concatenate([(decay * own) @ centres - (decay @ own)[:, None] * points for own in heights.T])


def _centres(points: Floats) -> Floats:
    return points[np.linspace(0, len(points) - 1, min(_CENTRES, len(points) // 2 + 1)).astype(int)]


def _whitening(centres: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matern(centres.astype(float), centres))
    return vectors / np.sqrt(values + 1e-6)


class Matern:
    """Matern's kernel of order 3/2 around some centres, prepared for many calls."""

    def __init__(self, centres: Floats) -> None:
        centres = centres.astype(float)
        self._doubled, self._squares = -2 * centres.T, (centres**2).sum(axis=1)

    def distances(self, points: Floats) -> Floats:
        squares = points @ self._doubled
        squares += (points**2).sum(axis=1)[:, None]
        squares += self._squares
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def __call__(self, points: Floats) -> Floats:
        apart = self.distances(points)
        return (1 + apart) * np.exp(-apart)


def distances(points: Floats, centres: Floats) -> Floats:
    return Matern(centres).distances(points)


def matern(points: Floats, centres: Floats) -> Floats:
    return Matern(centres)(points)
