"""A pool of experts, whose descriptors weight their predictions row by row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.models.numerics import ROUNDING, divide
from adaptsense.models.sable.experts import Expert

CHUNK_CELLS = 40_000
FAR = 1e150
"""Distances stop here, so that their squares are finite."""


@dataclass(frozen=True, eq=False)
class Descriptors:
    """The examples on which the Parzen windows of all experts are centred."""

    table: Floats
    mass: Floats  # by row; sums to 1
    kernel: float
    scale: bool  # whether errors are measured against the best expert's, or in the target's units


@dataclass(frozen=True, eq=False)
class Pool:
    experts: tuple[Expert, ...]  # oldest first
    descriptors: Descriptors

    def predict(self, x: Floats) -> Floats:
        """Equations 9 to 11."""
        if len(self.experts) == 1:
            return self.opinions(x)[0]
        step = max(1, CHUNK_CELLS // self._windows.scores.size)
        y = np.empty(len(x))
        for start in range(0, len(x), step):
            opinions, scores = self._panel.read(x[start : start + step])
            y[start : start + step] = (self._windows.weights(opinions, scores) * opinions).sum(axis=0)
        return y

    def opinions(self, x: Floats) -> Floats:
        """Each expert's own predictions, a row per expert."""
        step = max(1, CHUNK_CELLS // max(1, self._panel.centres.size))
        return np.hstack([self._panel.read(x[at : at + step])[0] for at in range(0, max(1, len(x)), step)])

    def error(self, table: Floats) -> float:
        """Mean absolute error."""
        return float(np.abs(self.predict(table[:, :-1]) - table[:, -1]).mean())

    @cached_property
    def _panel(self) -> "_Panel":
        return _Panel(self.experts)

    @cached_property
    def _windows(self) -> "_Windows":
        return _Windows(self._panel, self.descriptors)


class _Panel:
    """The experts' linear maps, stacked."""

    def __init__(self, experts: tuple[Expert, ...]) -> None:
        self.centres = np.array([expert.summary.mean[:-1] for expert in experts])[:, None]
        self.reach = np.array([expert.reach for expert in experts])[:, None]
        self.maps = np.zeros(
            (len(experts), 1, 1 + max(len(one.axes) for one in experts), self.reach.shape[2])
        )
        for (rows,), expert in zip(self.maps, experts, strict=True):
            rows[0], rows[1 : 1 + len(expert.axes)] = expert.slopes, expert.axes
        self.level, self.low, self.high = np.array([(e.level, e.low, e.high) for e in experts]).T[..., None]

    def read(self, x: Floats) -> tuple[Floats, Floats]:
        """Predictions by expert and row, and scores by expert, row and latent variable."""
        distances = x - self.centres
        mapped = np.matvec(self.maps, np.where(np.abs(distances) < self.reach, distances, 0))
        return np.minimum(np.maximum(self.level + mapped[..., 0], self.low), self.high), mapped[..., 1:]


class _Windows:
    """The Parzen windows of equation 7, in units of the kernel's width.

    They are summed directly and as logarithms, because a drifting plant soon leaves any fixed mesh.
    """

    def __init__(self, panel: _Panel, descriptors: Descriptors) -> None:
        y = descriptors.table[:, -1]
        opinions, scores = panel.read(descriptors.table[:, :-1])
        squares = (opinions - y) ** 2
        least = ROUNDING * np.abs(y).max()
        spread = next((size for size in (y.std(), np.sqrt(squares.mean())) if size > least), 1.0)
        if descriptors.scale:
            squares /= max(squares.mean(axis=1).min(), 1e-6 * spread**2)
        self.log_weights = (np.log(descriptors.mass) - squares)[:, None]  # equation 8
        width = np.sqrt(2) * descriptors.kernel
        self.y_gain = 1 / (width * spread)
        self.y = y * self.y_gain
        spreads = scores.std(axis=1, keepdims=True)
        self.gains = divide(1 / width, np.where(spreads > 1e-9, spreads, 0))
        self.scores = np.ascontiguousarray((scores * self.gains).transpose(1, 0, 2))[:, :, None]
        # An expert that lacks some latent variables must not gain by having fewer factors in equation 11.
        used = (self.gains > 0) | ~self.gains.any(axis=2, keepdims=True)
        self.powers = used * used.shape[2] / used.sum(axis=2, keepdims=True)
        # A Gaussian's height. The target's axis is the same for all experts, and cancels.
        self.log_heights = np.log(np.where(self.gains > 0, self.gains, 1))

    def weights(self, opinions: Floats, scores: Floats) -> Floats:
        """Equation 10, by expert and row."""
        along_y = self.log_weights - ((opinions[..., None] * self.y_gain).clip(-FAR, FAR) - self.y) ** 2
        # By window, expert, row and latent variable. Most of SABLE's time goes here, so work in place.
        terms = (scores * self.gains).clip(-FAR, FAR) - self.scores
        np.square(terms, out=terms)
        np.subtract(along_y.transpose(2, 0, 1)[..., None], terms, out=terms)
        peak = terms.max(axis=0)
        terms -= peak
        sums = np.exp(np.maximum(terms, -50, out=terms), out=terms).sum(axis=0)
        likelihoods = np.vecdot(peak + np.log(sums) + self.log_heights, self.powers)
        weights = np.exp(likelihoods - likelihoods.max(axis=0))
        return weights / weights.sum(axis=0)
