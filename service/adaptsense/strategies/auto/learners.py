"""The built-in learners: regressions on lagged tags that differ in memory and in shape."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from adaptsense.core.data import Floats, Ints
from adaptsense.strategies.auto.regression import Memory, forward_selection, intercept, ridge


@dataclass(frozen=True)
class Design:
    """A linear filter of each channel's bands, then perhaps a smooth surface fitted to what it leaves."""

    name: str
    linear: Literal["none", "sparse", "dense"]
    memory: Memory
    surface: bool = False


DESIGNS = (
    Design("no tags", "none", Memory()),
    Design("few tags", "sparse", Memory(0.5, 24)),
    Design("changes", "dense", Memory(1, 1)),
    Design("latest", "dense", Memory(0.8, 24, 0.03)),
    Design("levels, nonlinear", "dense", Memory(), surface=True),
    Design("detrended, nonlinear", "dense", Memory(0.85, 24), surface=True),
    Design("recent, nonlinear", "dense", Memory(0.6, 24, 0.12), surface=True),
    Design("no lags, nonlinear", "none", Memory(0.7, 24, 0.4), surface=True),
)

FILTER = 4
"""The design whose linear filter a searched pipeline may read."""
CHANNELS = 14
"""At most this many channels reach the learners."""
_SCREENING = Memory(0.9, 12)
_SCREENING_CELLS = 4_000_000
_CENTRES = 120
_SURFACE_FROM = 30  # examples
_SURFACE_INPUTS = 24


@dataclass(frozen=True)
class Choice:
    """The channels and bands that are worth fitting, and the few smoothed lags that stand out."""

    channels: Ints
    bands: int
    terms: Floats  # by chosen channel, band and term


def choose(features: Floats, y: Floats) -> Choice:
    """Find the tags and dead times that matter, among means over single and neighbouring bands."""
    _, channels, bands = features.shape
    spans = _spans(bands)
    count = max(_SCREENING_CELLS // max(channels * spans.shape[1], 1), 400)
    x = _SCREENING.detrended(features[-count:]) @ spans
    y = _SCREENING.detrended(y[-count:])
    if len(y) < 3 or not channels:
        return Choice(np.arange(min(channels, CHANNELS)), 1, np.zeros((min(channels, CHANNELS), 1, 0)))
    y = np.clip(y, *np.quantile(y, [0.01, 0.99], axis=0))
    picks, evidence = forward_selection(x.reshape(len(y), -1), y, 20)
    channel, span = np.divmod(picks, spans.shape[1])
    real = int(np.argmax(np.append(0, np.cumsum(evidence - 1))))
    doubtful = channel[real:] if channels > CHANNELS else np.arange(channels)
    room = CHANNELS if channels <= CHANNELS else min(CHANNELS, len(set(channel[:real])) + 3)
    kept = np.array(list(dict.fromkeys([*channel[:real], *doubtful]))[:room], dtype=np.int64)
    strong = np.flatnonzero(evidence[:real] >= 0.03 * evidence[:real].sum())
    reach = min(bands, 2 + int(np.flatnonzero(spans[:, span[strong]].any(axis=1)).max(initial=0)))
    terms = np.zeros((len(kept), reach, real))
    for term in range(real):
        terms[kept == channel[term], :, term] = spans[:reach, span[term]]
    return Choice(kept, reach, terms)


def _spans(bands: int) -> Floats:
    """By band, the weights of every run of 1, 3 or 6 neighbouring bands."""
    band = np.arange(bands)
    runs = [
        ((band >= first) & (band < first + width)) / width
        for width in (1, 3, 6)
        for first in range(0, bands - width + 1, 1 + width // 4)
    ]
    return np.array(runs).T


@dataclass(frozen=True)
class Learners:
    """All of DESIGNS, fitted. The last four arrays describe the surfaces of those that have one."""

    coefficients: Floats  # by learner, channel, band and column
    intercepts: Floats
    inputs: Ints  # which of `summaries` a surface reads
    scales: Floats
    centres: Floats
    heights: Floats

    @classmethod
    def fit(cls, features: Floats, y: Floats, terms: Floats) -> "Learners":
        count, channels, bands = features.shape
        flat = features.reshape(count, -1)
        terms = terms.reshape(channels * bands, terms.shape[2])
        filters, intercepts, surfaces = [], [], []
        for design in DESIGNS:
            if design.linear == "dense":
                linear = ridge(flat, y, design.memory, bands)
            elif design.linear == "sparse":
                linear = terms @ ridge(flat @ terms, y, design.memory)
            else:
                linear = np.zeros((channels * bands, y.shape[1]))
            residuals = y - flat @ linear
            filters.append(linear.reshape(channels, bands, y.shape[1]))
            if design.surface:
                surface, fitted = _fit_surface(features, filters[-1], residuals, design.memory)
                surfaces.append(surface)
                residuals = residuals - fitted
            intercepts.append(intercept(residuals, design.memory))
        return cls(np.array(filters), np.array(intercepts), *map(np.array, zip(*surfaces, strict=True)))

    def scores(self, features: Floats) -> Floats:
        """By row, learner and column."""
        scores = np.tensordot(features, self.coefficients, ((1, 2), (1, 2))) + self.intercepts
        curved = [index for index, design in enumerate(DESIGNS) if design.surface]
        for surface, index in enumerate(curved):
            points = summaries(features, self.coefficients[index])[:, self.inputs[surface]]
            scores[:, index] += (
                _kernel(points * self.scales[surface], self.centres[surface]) @ self.heights[surface]
            )
        return scores


def summaries(features: Floats, linear: Floats) -> Floats:
    """The filter's output, each channel's part in it, and each channel's value now."""
    parts = (features.transpose(1, 0, 2) @ linear).transpose(1, 0, 2)
    return np.hstack([parts.sum(axis=1), parts.reshape(len(features), -1), features[:, :, 0]])


def _fit_surface(
    features: Floats, linear: Floats, residuals: Floats, memory: Memory
) -> tuple[tuple[Ints, Floats, Floats, Floats], Floats]:
    """Kernel ridge regression through evenly spaced examples (Nystrom's method), and its fitted values."""
    count, channels, _ = features.shape
    columns = residuals.shape[1]
    readable = summaries(features, linear)
    spread = readable.std(axis=0)
    parts = spread[columns : columns + channels * columns]
    # The output gets a fixed share of the distance, and a channel's part the root of its size.
    wanted = np.concatenate(
        [
            np.full(columns, 0.5 * np.sqrt(channels / columns)),
            np.sqrt(parts / (parts.sum() + 1e-12) * channels),
            np.ones(channels),
        ]
    ) * (spread > 1e-9)
    inputs = np.argsort(-wanted.round(6), kind="stable")[:_SURFACE_INPUTS]
    scales = wanted[inputs] / np.maximum(spread[inputs], 1e-9) / max(np.linalg.norm(wanted[inputs]), 1e-9)
    points = readable[:, inputs] * scales
    centres = points[np.linspace(0, count - 1, min(_CENTRES, count // 2 + 1)).astype(int)].astype(np.float32)
    if count < _SURFACE_FROM or not scales.any():
        return (inputs, scales, centres, np.zeros((len(centres), columns))), np.zeros_like(residuals)
    values, vectors = np.linalg.eigh(_kernel(centres.astype(float), centres))
    whitening = vectors / np.sqrt(values + 1e-6)
    similarity = _kernel(points, centres)
    heights = whitening @ ridge(similarity @ whitening, residuals, memory)
    return (inputs, scales, centres, heights), similarity @ heights


def _kernel(points: Floats, centres: Floats) -> Floats:
    """Matern's kernel of order 3/2."""
    centres = centres.astype(float)
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
    distances = np.sqrt(np.maximum(squares, 0))
    return (1 + distances) * np.exp(-distances)
