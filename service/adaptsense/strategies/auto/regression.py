"""Robust regressions of several columns at once, on examples in time order."""

from dataclasses import dataclass

import numpy as np

from adaptsense.core.data import Floats, Ints

_FOLDS = 4
_PENALTIES = 10.0 ** np.arange(3, -5.1, -0.5)  # relative to a feature's mean sum of squares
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
        if self.half_life is None:
            return np.ones(count)
        return 0.5 ** (np.arange(count)[::-1] / max(self.half_life * count, 8))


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
    x, y = memory.detrended(x), memory.detrended(y)
    coefficients = np.zeros((x.shape[1], y.shape[1]))
    if len(y) < _FOLDS or not x.shape[1]:
        return coefficients
    weights = recency = memory.weights(len(y))
    relevance = np.ones(x.shape[1])
    for stage in range(3):
        root = np.sqrt(weights)[:, None]
        xc, yc = x - weights @ x / weights.sum(), y - weights @ y / weights.sum()
        xw, yw = xc * root * relevance, yc * root
        if stage == 1:
            gram = xw.T @ xw
        else:
            gram, penalty = _choose_penalty(xw, yw, root[:, 0])
        if np.trace(gram) < _TINY:
            break
        penalised = gram + penalty * np.trace(gram) / len(gram) * np.eye(len(gram))
        coefficients = relevance[:, None] * np.linalg.solve(penalised, xw.T @ yw)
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
    return np.quantile(residuals, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _choose_penalty(x: Floats, y: Floats, root: Floats) -> tuple[Floats, float]:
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
    return gram, float(_PENALTIES[np.argmax(losses <= losses.min() * 1.001)])


def forward_selection(x: Floats, y: Floats, steps: int) -> tuple[Ints, Floats]:
    """Features in the order that orthogonal least squares picks them, and whether each is worth its place.

    The second array holds each pick's evidence over what the best of as many useless features would
    show, allowing for autocorrelated residuals. Above 1, a pick is probably real.
    """
    x, residuals = x - x.mean(axis=0), y - y.mean(axis=0)
    whole = np.einsum("ij,ij->j", x, x)
    left, moments = whole.copy(), x.T @ residuals
    basis = np.zeros((len(y), 0))
    picks: list[int] = []
    evidence: list[float] = []
    for _ in range(min(steps, len(y) // 3, x.shape[1])):
        gains = np.where(left > 1e-6 * whole + _TINY, (moments**2).sum(axis=1) / np.maximum(left, _TINY), 0)
        pick = int(np.argmax(gains >= gains.max() * (1 - 1e-6)))
        if gains[pick] < _TINY:
            break
        direction = x[:, pick] - basis @ (basis.T @ x[:, pick])
        direction /= np.linalg.norm(direction)
        explained, overlap = direction @ residuals, direction @ x
        residuals = residuals - np.outer(direction, explained)
        left, moments = left - overlap**2, moments - np.outer(overlap, explained)
        basis = np.column_stack([basis, direction])
        shared = np.clip(_autocorrelation(residuals) * _autocorrelation(direction), 0, 0.9)
        effective = (len(y) - len(picks) - 2) * (1 - shared) / (1 + shared)
        ratio = np.log1p(gains[pick] / ((residuals**2).sum() + _TINY))
        picks.append(pick)
        evidence.append(effective * ratio / (2 * np.log(x.shape[1]) + 2))
    return np.array(picks, dtype=np.int64), np.array(evidence)


def _autocorrelation(values: Floats) -> float:
    return float((values[1:] * values[:-1]).sum() / ((values**2).sum() + _TINY))
