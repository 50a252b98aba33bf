"""Which channels act on the labels, and how far back."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.regression import Memory

CHANNELS, MOST_CHANNELS = 14, 60
"""The first many can always reach the learners. More can where lags are short and labels many."""
_FEATURES = 240  # channels times bands
_LABELS_PER_FEATURE = 8
_MEMORY = Memory(0.9, 12)
_CELLS = 4_000_000
_STEPS = 20  # picks, after which selection goes on only while they look real
_CURVED_FROM = 100  # labels
_CURVED_FAVOUR = 0.7
_TINY = 1e-12


@dataclass(frozen=True)
class Selection:
    """The channels and bands that are worth fitting, and the few smoothed lags that stand out."""

    channels: Ints
    bands: int
    terms: Floats  # by chosen channel, band and term
    curved: Floats  # likewise, the terms that act by their distance from their mean, as around an optimum

    def widened(self, weights: Floats, shape: tuple[int, ...]) -> Floats:
        """Weights by chosen channel and band, as weights over all channels and bands."""
        wide = np.zeros((*shape, weights.shape[2]))
        wide[self.channels, : self.bands] = weights
        return wide


def choose(features: Floats, y: Floats) -> Selection:
    """Find the tags and dead times that matter, among means over single and neighbouring bands."""
    total, channels, bands = features.shape
    spans = _spans(bands)
    width = channels * spans.shape[1]
    count = max(_CELLS // max(width, 1), 400)
    y = _MEMORY.detrended(y[-count:])
    if len(y) < 3 or not channels:
        none = np.zeros((min(channels, CHANNELS), 1, 0))
        return Selection(np.arange(len(none)), 1, none, none)
    x, favour = (features[-count:] @ spans).reshape(-1, width), np.ones(width)
    if total >= _CURVED_FROM:
        x, favour = np.hstack([x, np.abs(x - x.mean(axis=0))]), np.repeat([1, _CURVED_FAVOUR], width)
    y = np.clip(y, *np.quantile(y, [0.01, 0.99], axis=0))
    picks, evidence = _forward_selection(_MEMORY.detrended(x), y, favour, width)
    curved, channel, span = np.unravel_index(picks, (2, channels, spans.shape[1]))

    real = int(np.argmax(np.append(0, np.cumsum(evidence - 1))))
    strong = np.flatnonzero(evidence[:real] >= 0.03 * evidence[:real].sum())
    reach = min(bands, 2 + int(np.flatnonzero(spans[:, span[strong]].any(axis=1)).max(initial=0)))
    room = int(np.clip(min(_FEATURES, total // _LABELS_PER_FEATURE) // reach, CHANNELS, MOST_CHANNELS))
    doubtful = np.arange(channels)
    if channels > CHANNELS:
        doubtful, room = channel[real:], min(room, len(set(channel[:real])) + 3)
    kept = np.array(list(dict.fromkeys([*channel[:real], *doubtful]))[:room], dtype=np.int64)
    terms = np.zeros((len(kept), reach, real))
    for term in range(real):
        terms[kept == channel[term], :, term] = spans[:reach, span[term]]
    return Selection(kept, reach, terms[..., curved[:real] == 0], terms[..., curved[:real] == 1])


def _spans(bands: int) -> Floats:
    """By band, the weights of every run of 1, 3 or 6 neighbouring bands."""
    band = np.arange(bands)
    runs = [
        ((band >= first) & (band < first + width)) / width
        for width in (1, 3, 6)
        for first in range(0, bands - width + 1, 1 + width // 4)
    ]
    return np.array(runs).T


def _forward_selection(x: Floats, y: Floats, favour: Floats, rivals: int) -> tuple[Ints, Floats]:
    """Features in the order that orthogonal least squares picks them, and whether each is worth its place.

    The second array holds each pick's evidence over what the best of `rivals` useless features would
    show, allowing for autocorrelated residuals. Above 1, a pick is probably real.
    """
    x, residuals = x - x.mean(axis=0), y - y.mean(axis=0)
    whole = np.einsum("ij,ij->j", x, x)
    left, moments = whole.copy(), x.T @ residuals
    basis = np.zeros((len(y), 0))
    picks: list[int] = []
    evidence: list[float] = []
    for step in range(min(MOST_CHANNELS + _STEPS, len(y) // 3, x.shape[1])):
        if step >= _STEPS and np.mean(evidence[-5:]) < 1:
            break
        gains = np.where(left > 1e-6 * whole + _TINY, (moments**2).sum(axis=1) / np.maximum(left, _TINY), 0)
        pick = int(np.argmax(gains * favour >= (gains * favour).max() * (1 - 1e-6)))
        if gains[pick] < _TINY:
            break
        direction = x[:, pick] - basis @ (basis.T @ x[:, pick])
        direction /= np.linalg.norm(direction)
        explained, overlap = direction @ residuals, direction @ x
        residuals = residuals - np.outer(direction, explained)
        left, moments = left - overlap**2, moments - np.outer(overlap, explained)
        basis = np.column_stack([basis, direction])
        shared = np.clip(_autocorrelation(residuals) * _autocorrelation(direction), 0, 0.9)
        effective = (len(y) - step - 2) * (1 - shared) / (1 + shared)
        ratio = np.log1p(gains[pick] / ((residuals**2).sum() + _TINY))
        picks.append(pick)
        evidence.append(favour[pick] * effective * ratio / (2 * np.log(rivals) + 2))
    return np.array(picks, dtype=np.int64), np.array(evidence)


def _autocorrelation(values: Floats) -> float:
    return float((values[1:] * values[:-1]).sum() / ((values**2).sum() + _TINY))
