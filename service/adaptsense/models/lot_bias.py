"""The bias update and the intervals of a batch process, which start afresh with each lot.

They take the place of the usual ones, after the blend. The blend's misses on earlier lots show how far a lot
strays, and in what way. The present lot's results then correct it, as a Kalman filter would.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from adaptsense.domain.data import Bools, Examples, Floats, Ints, Window
from adaptsense.domain.lots import NO_LOT
from adaptsense.models.designs import USUAL_COURSE, Design
from adaptsense.models.forecast import Blend
from adaptsense.models.intervals import conformal
from adaptsense.models.lot_effects import (
    PARTS,
    Points,
    among,
    between,
    likelihood,
    thinned,
    variances,
    wildness,
)

_REMEMBERED, _HEEDED = 200, 40  # misses; the last are those that correct a prediction
_MEDIANS = np.log([0.03, 0.3, 0.03, 0.1, 0.01, 0.03, 0.1])  # of the parts, as shares of a miss's variance
_SPREAD = 2.5  # of their logarithms, under the prior
_STEPS = 15


def without_updates(designs: Sequence[Design]) -> list[Design]:
    """No bias is carried from lot to lot. Where tags say little, the blend falls back on the usual course."""
    return [USUAL_COURSE if each.kind == "median" else replace(each, updates=(0,)) for each in designs]


@dataclass(frozen=True)
class Misses:
    """Labels in time order, with what the blend gave for each before it had seen it."""

    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    starts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    made: Floats = field(default_factory=lambda: np.zeros(0))
    y: Floats = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.y)

    def joined(self, examples: Examples, made: Floats) -> "Misses":
        window = examples.window
        if window.starts is None:
            return self
        new = window.times, window.starts, *np.clip([made, examples.y], -1e100, 1e100)
        times, starts, *values = map(np.append, vars(self).values(), new)
        order = np.argsort(times, kind="stable")
        order = order[starts[order] != NO_LOT]
        kept = order[thinned(starts[order])][-_REMEMBERED:]
        return Misses(*(part[kept] for part in (times, starts, *values)))

    def bias(self, coverage: float) -> "LotBias":
        """There must be a miss."""
        misses, level = self.y - self.made, np.abs(self.made).mean() + 1e-100
        unit = max(np.quantile(np.abs(misses), 0.7), 1e-3 * np.abs(misses).max(), 1e-9 * level)
        points, misses = Points(self.times, self.starts, np.abs(self.made) / level), misses / unit
        parts = among(points, points.paces)

        def sizes_of(theta: Floats) -> Floats:
            return np.exp(np.clip(_MEDIANS + _SPREAD * theta, -12, 8))

        def loss(theta: Floats, wild: Floats) -> tuple[float, Floats]:
            sizes = sizes_of(theta)
            value, slope, _ = likelihood(np.tensordot(sizes, parts, 1) + np.diag(wild), misses)
            return value + float(theta @ theta) / 2, _SPREAD * sizes * np.tensordot(parts, slope) + theta

        theta, wild = np.zeros(PARTS), np.zeros(len(misses))
        for steps in (_STEPS, _STEPS // 3):
            theta = minimize(loss, theta, (wild,), "L-BFGS-B", jac=True, options={"maxiter": steps}).x
            covariance = np.tensordot(sizes_of(theta), parts, 1)
            wild = wildness(*likelihood(covariance, misses)[1:])
        # Each miss, less what the earlier ones foretold of it, in its own deviations.
        surprises = solve_triangular(np.linalg.cholesky(covariance + np.diag(wild)), misses, lower=True)
        surprises[wild > 0] = np.maximum(np.abs(surprises[wild > 0]), 3)
        ages, latest = self.times - self.starts, slice(-_HEEDED, None)
        return LotBias(
            points[latest],
            misses[latest],
            wild[latest],
            sizes_of(theta),
            points.paces,
            np.array([unit, level, conformal(np.abs(surprises), coverage)]),
            np.array([ages.min(), ages.max()], float),
            np.array(self.y.min() >= 0),
        )


@dataclass(frozen=True)
class LotBias:
    known: Points
    misses: Floats
    wild: Floats
    sizes: Floats
    paces: Floats
    units: Floats  # of the misses; of the levels; and the deviations in half an interval
    ages: Floats  # the least and the greatest at which the lab has sampled
    never_negative: Bools

    def applied(self, blend: Blend, window: Window, by_grade: Floats | float) -> Blend:
        """A made-up row, which is in no lot, counts as one of a new lot."""
        (unit, level, factor), times = self.units, window.times
        starts = np.full(len(times), NO_LOT) if window.starts is None else window.starts
        rows = Points(times, starts, np.minimum(np.abs(blend.outcomes[:, 0]) / level, 1e50))
        shared = np.tensordot(self.sizes[:-2], between(rows, self.known, self.paces), 1) @ self._whitening
        bias = (unit * shared @ (self.misses @ self._whitening))[:, None]
        usual = (
            factor
            * unit
            * np.sqrt(np.maximum(variances(rows.levels, self.sizes) - (shared**2).sum(axis=1), 1e-12))
        )
        usual = usual * by_grade
        if self.never_negative:  # before the first sample, a dip below zero only shows the model's error
            usual = np.maximum(usual, -blend.outcomes[:, 0] * (times - starts < self.ages[0]))
        widths = usual * np.where(starts == NO_LOT, 1, self._widening(blend, times - starts))
        return Blend(blend.outcomes + bias, widths, usual, blend.shares, blend.offsets + bias)

    def _widening(self, blend: Blend, ages: Ints) -> Floats:
        """For a row far from the ages that the lab samples, or one on which the learners disagree."""
        least, most = self.ages
        away = np.maximum(least - ages, ages - most) / max(most - least, most / 10, 1)
        # They always disagree more at some ages, and most before the first sample, where none was tested.
        apart = np.where(ages < least, 1, 2 * blend.half_widths / (blend.usual + 1e-300) - 3)
        return np.clip(np.fmax(4 * away, apart), 1, 10)

    @cached_property
    def _whitening(self) -> Floats:
        covariance = np.tensordot(self.sizes, among(self.known, self.paces), 1) + np.diag(self.wild)
        return np.linalg.inv(np.linalg.cholesky(covariance)).T
