"""Robust regressions of several columns at once, on examples in time order."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats

_FOLDS = 4
_PENALTIES = 10.0 ** np.arange(3, -5.1, -0.5)  # relative to a feature's mean sum of squares
_FORGOTTEN = 10  # half-lives
_TINY = 1e-12


@dataclass(frozen=True)
class Memory:
    """How a regression treats time."""

    detrend: float = 0  # the share of the previous examples' mean that is taken off features and labels
    span: int = 1  # how many previous examples make that mean
    half_life: float | None = None  # of an example's weight, as a share of all examples

    def detrended(self, values: Floats) -> Floats:
        """Drift then hardly biases the coefficients, as in regression with autocorrelated errors."""
        if not self.detrend:
            return values
        return values[1:] - self.detrend * trailing_mean(values, self.span)[:-1]

    def weights(self, count: int) -> Floats:
        """Of the latest of `count` examples: those that are not yet forgotten."""
        if self.half_life is None:
            return np.ones(count)
        half_life = max(self.half_life * count, 8)
        return 0.5 ** (np.arange(min(count, int(_FORGOTTEN * half_life)))[::-1] / half_life)

    def recalled(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """The detrended examples that still have a weight, and those weights."""
        weights = self.weights(len(y) - bool(self.detrend))
        x, y = (self.detrended(values[-len(weights) - self.span :]) for values in (x, y))
        return x[len(x) - len(weights) :], y[len(y) - len(weights) :], weights


def trailing_mean(values: Floats, span: int) -> Floats:
    """Along the first axis, the mean of each entry and the `span` - 1 before it, as far as they exist."""
    if span == 1:
        return values
    sums = np.cumsum(values - values[0], axis=0)
    sums[span:] = sums[span:] - sums[:-span]
    counts = np.minimum(np.arange(1, len(values) + 1), span)
    return values[0] + sums / counts.reshape(-1, *[1] * (values.ndim - 1))


def ridge(x: Floats, y: Floats, memory: Memory, bands: int | None = None) -> Floats:
    """Coefficients under Huber's loss, with the penalty that does best on held-out stretches of time.

    With `bands`, the features are that many per channel, and the penalty eases on the channels
    and the bands that prove relevant.
    """
    x, y, recency = memory.recalled(x, y)
    coefficients = np.zeros((x.shape[1], y.shape[1]))
    if len(y) < _FOLDS or not x.shape[1]:
        return coefficients
    weights = recency
    relevance = np.ones(x.shape[1])
    for stage in range(3):
        root = np.sqrt(weights)[:, None]
        xc, yc = _centred(x, weights), _centred(y, weights)
        xw, yw = xc * root * relevance, yc * root
        if stage == 1:
            gram = xw.T @ xw
        else:
            gram, penalty, _ = _choose_penalty(xw, yw, root[:, 0])
        if np.trace(gram) < _TINY:
            break
        coefficients = relevance[:, None] * _solve(gram, xw.T @ yw, penalty)
        residuals = np.linalg.norm(yc - xc @ coefficients, axis=1) + _TINY
        if y.shape[1] == 1:
            weights = recency * np.minimum(1, 1.5 * np.median(residuals) / residuals)
        if bands and coefficients.any():
            energy = (coefficients**2).sum(axis=1).reshape(-1, bands)
            relevance = np.outer(energy.mean(axis=1), energy.mean(axis=0)).ravel() ** 0.25
            relevance /= relevance.mean()
    return coefficients


def intercept(residuals: Floats, memory: Memory) -> Floats:
    weights = memory.weights(len(residuals))
    return np.quantile(residuals[-len(weights) :], 0.5, axis=0, weights=weights, method="inverted_cdf")


def _choose_penalty(x: Floats, y: Floats, root: Floats) -> tuple[Floats, float, float]:
    """The Gram matrix, the best relative penalty, and the least held-out error."""
    folds = np.arange(len(y)) * 4 * _FOLDS // len(y) % _FOLDS if len(y) > 16 else np.arange(len(y)) % _FOLDS
    parts = [(x[held], y[held], root[held]) for held in folds == np.arange(_FOLDS)[:, None]]
    grams = [part.T @ part for part, _, _ in parts]
    gram, moment = np.sum(grams, axis=0), x.T @ y
    penalties = _PENALTIES * max(np.trace(gram), _TINY) / len(gram)
    losses = np.zeros(len(penalties))
    for (x_held, y_held, weights), held in zip(parts, grams, strict=True):
        values, vectors = np.linalg.eigh(gram - held)
        rotated = vectors.T @ (moment - x_held.T @ y_held)
        paths = vectors @ (rotated[:, None] / (values[:, None] + penalties)[..., None]).reshape(len(gram), -1)
        errors = (x_held @ paths).reshape(len(y_held), len(penalties), -1) - y_held[:, None]
        losses += weights @ np.linalg.norm(errors, axis=2)
    return gram, float(_PENALTIES[np.argmax(losses <= losses.min() * 1.001)]), float(losses.min())


def quick_ridge(x: Floats, y: Floats, memory: Memory) -> tuple[Floats, float]:
    """Coefficients under the squared loss, and their error on held-out stretches of time."""
    x, y, weights = memory.recalled(x, y)
    root = np.sqrt(weights)[:, None]
    y = np.clip(y, *np.quantile(y, [0.005, 0.995], axis=0))
    x, y = _centred(x, weights) * root, _centred(y, weights) * root
    gram, penalty, loss = _choose_penalty(x, y, root[:, 0])
    return _solve(gram, x.T @ y, penalty), loss


def _centred(values: Floats, weights: Floats) -> Floats:
    return values - weights @ values / weights.sum()


def _solve(gram: Floats, moment: Floats, penalty: float) -> Floats:
    penalised = gram + penalty * max(np.trace(gram), _TINY) / len(gram) * np.eye(len(gram))
    return np.linalg.solve(penalised, moment).astype(float, copy=False)
