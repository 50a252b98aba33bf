"""A Gaussian process over lagged tags and time.

Its covariance has four parts: linear in the lags, with a relevance for each; gains that wander; a smooth
surface, with a length for each input; and a bias that wanders. All their sizes are fitted by the marginal
likelihood under a
weak prior.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular
from scipy.optimize import minimize

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.learners import each_channel, grouped
from adaptsense.models.surface import Matern, distances
from adaptsense.models.warp import Warp

MOST_EXAMPLES = 300
MOST_RELEARNT = 400
"""Labels that it takes in between two fits."""
_CUTS = (0, 1, 4, 11, 20, 48, 128, 360)  # lags at which a tag's groups of bands begin
_ROUNDS = (150, 15), (MOST_EXAMPLES, 12)
"""The latest examples that each round of fitting uses, and its steps.

Twice the examples take seven times as long.
"""
_KEPT = 0.995  # of each part's variance, by the inputs that are not dropped
_MOST_INPUTS = 64, 24  # linear, and of the surface
_TAILS = 3  # degrees of freedom of the Student's t that labels' errors are taken to follow
# The prior's median and logarithmic spread for: the surface's height and its inverse squared length; the
# bias's
# variance and its time in labels; the same for the gains; and the noise.
_MEDIANS = np.log([0.1, 1, 0.2, 10, 0.1, 60, 0.1])
_SPREADS = np.array([3, 1.5, 3, 2, 3, 1, 4])
_BY_TAG, _BY_GROUP, _ALONE, _OF_TERM = 2, 2, 1.5, 3  # the same for a relevance, which is their product


@dataclass(frozen=True)
class Known:
    """Examples that a process has learnt. `y` is in its own units."""

    inputs: Floats
    times: Ints
    y: Floats

    def __add__(self, other: "Known") -> "Known":
        return Known(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __getitem__(self, index: slice | Ints) -> "Known":
        return Known(self.inputs[index], self.times[index], self.y[index])


@dataclass(frozen=True)
class Relearnt:
    """The labels since a process was fitted, in time order; and the weights of all its examples then."""

    known: Known
    weights: Floats


@dataclass(frozen=True)
class Process:
    reads: Floats  # scaled, so that the covariance needs no relevance or length
    centre: Floats
    linear: Ints  # how many of the inputs, the first, are linear
    sizes: Floats  # the surface's height; the bias's variance and time; the gains'; and the noise
    known: Known
    noise: Floats  # by example. A wild one has more
    weights: Floats
    units: Floats  # the labels' level and spread
    warp: Warp

    def scores(self, inputs: Floats, times: Ints) -> Floats:
        """By row and column, of which there is one."""
        return self._restored(self._to_known(inputs - self.centre, times) @ self.weights)[:, None]

    def bias(self, times: Ints) -> Floats:
        """The part of its scores that goes by time alone."""
        gaps = np.abs(times[:, None] - self.known.times)
        return np.exp(gaps / -self.sizes[2]) @ self.weights * (self.units[1] * self.sizes[1])

    def knowing(self, relearnt: Relearnt) -> "Process":
        """To predict with: it cannot relearn."""
        return replace(self, known=self.known + relearnt.known, weights=relearnt.weights)

    @cached_property
    def _to_known(self) -> "_Covariance":
        return _Covariance(self, self.known)

    @property
    def lag_weights(self) -> Floats:
        slopes = self.known.inputs[:, : self.linear].T @ self.weights
        curved = self.sizes[0] * np.abs(self.reads[..., self.linear :]).sum(axis=2)
        return np.abs(self.reads[..., : self.linear] @ slopes) + 0.1 * curved

    def fresh(self) -> Relearnt:
        return Relearnt(self.known[:0], self.weights)

    def relearn(self, before: Relearnt, inputs: Floats, times: Ints, y: Floats) -> tuple[Relearnt, Floats]:
        """Take in labels that are in time order. Also returns, by new label, its score once 0, 1, 2… are
        known.

        The count is of all labels since the fit. A label never knows itself or a later one.
        """
        standard = (self.warp(y) - self.units[0]) / self.units[1]
        both = before.known + Known((inputs - self.centre).astype(np.float32), times, standard)
        order = np.argsort(both.times, kind="stable")
        new, old = both[order], self.known
        factor = np.linalg.cholesky(self._covariance(old.inputs, old.times, old) + np.diag(self.noise))
        overlap = solve_triangular(factor, self._covariance(new.inputs, new.times, old).T, lower=True)
        surprises = solve_triangular(factor, old.y, lower=True)
        remaining = self._covariance(new.inputs, new.times, new) - overlap.T @ overlap
        count = len(new.y)
        lower = np.zeros((count, count))
        steps = np.zeros(count)
        means = np.zeros((count, count + 1))
        last = 0.0
        means[:, 0] = overlap.T @ surprises
        for at in range(count):  # Cholesky's method, a label at a time, so that a wild one can count for less
            column = remaining[at:, at] - lower[at:, :at] @ lower[at, :at]
            miss, variance = new.y[at] - means[at, at], max(column[0], 0) + self.sizes[5]
            # A miss like the one before it is a real step.
            lower[at, at] = root = np.sqrt(variance * _inflation(min(miss**2, (miss - last) ** 2) / variance))
            lower[at + 1 :, at], steps[at], last = column[1:] / root, miss / root, miss
            means[:, at + 1] = means[:, at]
            means[at + 1 :, at + 1] += lower[at + 1 :, at] * steps[at]
        own = solve_triangular(lower, steps, lower=True, trans="T")
        weights = np.append(solve_triangular(factor, surprises - overlap @ own, lower=True, trans="T"), own)
        return Relearnt(new, weights), self._restored(means[np.argsort(order)[len(before.known.y) :]])

    def _restored(self, standard: Floats) -> Floats:
        return self.warp.undone(self.units[0] + self.units[1] * standard)

    def _covariance(self, inputs: Floats, times: Ints, known: Known) -> Floats:
        return _Covariance(self, known)(inputs.astype(float), times)


class _Covariance:
    """Of any rows with some examples, prepared for many calls."""

    def __init__(self, process: Process, known: Known) -> None:
        self._sizes, self._split, self._times = process.sizes.tolist(), int(process.linear), known.times
        self._linear = known.inputs[:, : self._split].astype(float).T
        self._surface = Matern(known.inputs[:, self._split :])

    def __call__(self, inputs: Floats, times: Ints) -> Floats:
        height, bias, bias_time, gains, gains_time, _ = self._sizes
        gaps = np.abs(times[:, None] - self._times).astype(float)
        linear = inputs[:, : self._split] @ self._linear * (1 + _fading(gaps, gains, gains_time))
        return linear + height * self._surface(inputs[:, self._split :]) + _fading(gaps, bias, bias_time) + 1


def _inflation(surprise: Floats | float) -> Floats:
    """The factor on an example's noise, from its squared miss over the expected one."""
    return np.maximum(1, (_TAILS + 1 + surprise) / (_TAILS + 2))


def fit_process(
    features: Floats,
    times: Ints,
    y: Floats,
    edges: Ints,
    bands: int,
    terms: Floats,
    curved: Floats,
    warp: Warp,
) -> Process:
    """It reads the first `bands` bands of all channels, and the selected smoothed lags."""
    channels, groups = features.shape[1], grouped(edges, bands, _CUTS)
    count, picks = channels * groups.shape[1], terms.shape[2]
    linear = np.concatenate([each_channel(np.tile(groups, (channels, 1, 1))), terms], axis=2)
    levels = np.column_stack([groups[:, 0], groups[:, min(1, groups.shape[1] - 1) : 3].mean(axis=1)])
    bent = np.concatenate([each_channel(np.tile(levels, (channels, 1, 1))), terms, curved], axis=2)
    own = np.arange(count)
    ties = np.zeros((count + picks, channels + groups.shape[1]))
    ties[own, own // groups.shape[1]], ties[own, channels + own % groups.shape[1]] = _BY_TAG, _BY_GROUP
    ties = np.hstack([ties, np.diag(np.repeat([_ALONE, _OF_TERM], [count, picks]))])
    relevances = np.log(np.repeat([0.05 / count, 0.01], [count, picks]))
    shortness = np.log(
        np.repeat([0.25 / channels, 0.3 / max(picks, 1), 0.3], [2 * channels, picks, curved.shape[2]])
    )

    warped, steps = warp(y), np.diff(times)
    units = np.array([np.median(warped), warped.std() or 1])
    pace = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1
    x, points = (np.tensordot(features, reads) for reads in (linear, bent))
    likelihood = _Likelihood(
        x - x.mean(axis=0), points - points.mean(axis=0), times, (warped - units[0]) / units[1], pace
    )
    relevance, shortness, sizes = likelihood.fitted(ties, relevances, shortness)

    kept = [
        _largest(size * values.var(axis=0), most)
        for size, values, most in zip((relevance, shortness), (x, points), _MOST_INPUTS, strict=True)
    ]
    scaled = (linear * np.sqrt(relevance))[..., kept[0]], (bent * np.sqrt(shortness))[..., kept[1]]
    reads = np.concatenate(scaled, axis=2)
    inputs = np.tensordot(features, reads)
    centre, sizes = inputs.mean(axis=0), sizes * [1, 1, pace, 1, pace, 1] + [0, 0, 0, 0, 0, 1e-6]
    known = Known((inputs - centre).astype(np.float32), times, likelihood.y)
    noise = sizes[5] * likelihood.inflation
    process = Process(reads, centre, np.array(len(kept[0])), sizes, known, noise, noise, units, warp)
    factor = np.linalg.cholesky(process._covariance(known.inputs, times, known) + np.diag(noise))
    return replace(process, weights=cho_solve((factor, True), known.y))


def _largest(variances: Floats, most: int) -> Ints:
    order = np.argsort(-variances, kind="stable")
    return np.sort(
        order[: min(int(np.searchsorted(np.cumsum(variances[order]), _KEPT * variances.sum())) + 1, most)]
    )


class _Likelihood:
    """Its parameters are in units of the prior's spread, so that all of them start at 0."""

    def __init__(self, x: Floats, points: Floats, times: Ints, y: Floats, pace: float) -> None:
        self.x, self.points, self.y, self.inflation = x, points, y, np.ones(len(y))
        self.gaps = np.abs(times[:, None] - times) / pace

    def fitted(self, ties: Floats, relevances: Floats, shortness: Floats) -> tuple[Floats, Floats, Floats]:
        """Each linear input's variance, each surface input's inverse squared length, and a
        process's `sizes`.
        """
        tied = ties.shape[1]

        def values(theta: Floats) -> tuple[Floats, Floats, Floats]:
            sizes = np.exp(np.clip(_MEDIANS + _SPREADS * theta[-7:], -16, 8))
            relevance = np.exp(np.minimum(relevances + ties @ theta[:tied], 5))
            return (
                relevance,
                sizes[1] * np.exp(np.minimum(shortness + _ALONE * theta[tied:-7], 5)),
                np.delete(sizes, 1),
            )

        def loss(theta: Floats, count: int) -> tuple[float, Floats]:
            value, by_relevance, by_length, by_size, _ = self._at(*values(theta), self.inflation[-count:])
            by_size = _SPREADS * np.insert(by_size, 1, by_length.sum())
            return value + float(theta @ theta) / 2, np.concatenate(
                [ties.T @ by_relevance, _ALONE * by_length, by_size]
            ) + theta

        theta = np.zeros(tied + len(shortness) + 7)
        for count, steps in _ROUNDS:
            theta = minimize(loss, theta, (count,), "L-BFGS-B", jac=True, options={"maxiter": steps}).x
            self.inflation = _inflation(self._at(*values(theta), np.ones(len(self.y)))[-1])
        return values(theta)

    def _at(
        self, relevance: Floats, shortness: Floats, sizes: Floats, inflation: Floats
    ) -> tuple[float, Floats, Floats, Floats, Floats]:
        """The negative log likelihood; its slopes by the logarithms of the first three arguments; and each
        example's squared miss over the expected one, if it is left out. It takes as many of the latest
        examples as
        `inflation` has.
        """
        height, bias_size, bias_time, gains_size, gains_time, noise = sizes
        latest = slice(-len(inflation), None)
        x, points = self.x[latest] * np.sqrt(relevance), self.points[latest] * np.sqrt(shortness)
        y, gaps = self.y[latest], self.gaps[latest, latest]
        # This takes most of a fit's time, so the square arrays are changed in place.
        apart, wander = distances(points, points), x @ x.T
        decay, gains = np.exp(np.log(height) - apart), _fading(gaps, gains_size, gains_time)
        bias, surface = _fading(gaps, bias_size, bias_time), (apart + 1) * decay
        covariance = wander + surface
        wander *= gains
        for part in (wander, bias, 1):
            covariance += part
        covariance[np.diag_indices(len(x))] += noise * inflation + 1e-6 * (1 + covariance[0, 0] * 1e-3)
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        size = np.log(np.diag(factor)).sum()
        root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        slope = root.T @ root
        weights, precisions = slope @ y, np.diag(slope).copy()
        slope = blas.dger(
            -1, weights, weights, a=slope.T, overwrite_a=True
        ).T  # twice the slope by covariance
        bias *= slope
        wander *= slope
        decay *= slope
        gains += 1
        gains *= slope
        by_size = [np.vdot(slope, surface), bias.sum(), np.vdot(bias, gaps) / bias_time, wander.sum()]
        by_size += [np.vdot(wander, gaps) / gains_time, noise * np.diag(slope) @ inflation]
        return (
            y @ weights / 2 + size,
            ((gains @ x) * x).sum(axis=0) / 2,
            (((decay @ points) * points).sum(axis=0) - decay.sum(axis=1) @ points**2) / 2,
            np.array(by_size) / 2,
            weights**2 / precisions,
        )


def _fading(gaps: Floats, size: float, time: float) -> Floats:
    """It stops short of the tiniest numbers, with which a processor is slow."""
    exponents = gaps * (-1 / time)
    exponents += log(size)
    return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)
