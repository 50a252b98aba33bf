"""A scale on which a skewed target, such as an impurity, follows the tags more simply."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.models.regression import Memory

_UNITS = (3, 1, 0.3, 0.1, 0.03)  # in distances from the origin to the median
_MEMORY = Memory(0.5, 24)
_FROM = 30  # examples
_DISTINCT = 10  # values


@dataclass(frozen=True)
class Warp:
    """Logarithmic from `origin` in the direction of `unit`. A unit of 0 changes nothing."""

    origin: Floats
    unit: Floats
    top: Floats  # the largest warped example, in units; the inverse goes on linearly from there

    @classmethod
    def none(cls) -> "Warp":
        return cls(*np.zeros(3))

    @classmethod
    def fit(cls, x: Floats, y: Floats) -> "Warp":
        """The scale on which a linear fit is likeliest, in the manner of Box and Cox."""
        plain = cls.none()
        if y.shape[1] > 1 or len(y) < _FROM or len(np.unique(y)) < _DISTINCT:
            return plain
        low, middle, high = np.quantile(y, [0.005, 0.5, 0.995])
        warps = [
            cls(end, unit, np.log1p(max(((y - end) / unit).max(), 0)))
            for end in (low, high)
            for unit in (middle - end) * np.array(_UNITS)
            if abs(unit) > 1e-9
        ]
        x = _MEMORY.detrended(x)
        x = np.column_stack([x, np.ones(len(x))])
        inverse = np.linalg.pinv(x)

        def loss(warp: Warp) -> float:
            warped = warp(y)
            z = _MEMORY.detrended(warped)
            squeeze = np.maximum(warped / warp.unit, 0).mean() if warp.unit else 0
            return float(np.log(np.abs(z - x @ (inverse @ z)).mean() + 1e-9) + squeeze)

        return min([plain, *warps], key=loss)

    def __call__(self, y: Floats) -> Floats:
        if not self.unit:
            return y
        z = (y - self.origin) / self.unit
        return self.unit * (np.minimum(z, 0) + np.log1p(np.maximum(z, 0)))

    def undone(self, warped: Floats) -> Floats:
        if not self.unit:
            return warped
        z = warped / self.unit
        inside = np.minimum(np.maximum(z, 0), self.top)
        return self.origin + self.unit * (np.expm1(inside) + np.exp(inside) * (z - inside))
