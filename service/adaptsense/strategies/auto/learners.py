"""The built-in learners: regressions on lagged tags that differ in memory and in shape."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from adaptsense.core.data import Floats
from adaptsense.strategies.auto.regression import Memory, intercept, ridge
from adaptsense.strategies.auto.screening import Screening
from adaptsense.strategies.auto.surface import Surface
from adaptsense.strategies.auto.warp import Warp


@dataclass(frozen=True)
class Design:
    """A linear filter of each channel's bands, then perhaps a smooth surface fitted to what it leaves."""

    name: str
    linear: Literal["none", "sparse", "dense", "gains"]  # "gains" rescales the previous design's channels
    memory: Memory
    surface: bool = False
    warped: bool = False


DESIGNS = (
    Design("no tags", "none", Memory()),
    Design("few tags", "sparse", Memory(0.5, 24), warped=True),
    Design("latest", "dense", Memory(0.8, 24, 0.03)),
    Design("changes", "dense", Memory(1, 1)),
    Design("changes, new gains", "gains", Memory(1, 1, 0.02)),
    Design("levels, nonlinear", "dense", Memory(), surface=True, warped=True),
    Design("detrended, nonlinear", "dense", Memory(0.85, 24), surface=True),
    Design("detrended, new gains", "gains", Memory(0.7, 12, 0.01)),
    Design("recent, nonlinear", "dense", Memory(0.6, 24, 0.12), surface=True),
    Design("no lags, nonlinear", "none", Memory(0.7, 24, 0.4), surface=True),
)

FILTER = [design.name for design in DESIGNS].index("levels, nonlinear")
"""The design whose linear filter a searched pipeline may read."""
_CURVE_SHARE = 1.3  # of a surface's distance, where a channel's present value has 1


@dataclass(frozen=True)
class Learners:
    """All of DESIGNS, fitted."""

    coefficients: Floats  # by learner, channel, band and column
    intercepts: Floats
    curved: Floats  # by channel, band and term: the smoothed lags that only a surface can use
    surfaces: tuple[Surface, ...]  # of the designs that have one
    warp: Warp

    @classmethod
    def fit(cls, features: Floats, y: Floats, choice: Screening) -> "Learners":
        warp = Warp.fit(np.tensordot(features, choice.terms), y)
        curves = np.tensordot(features, choice.curved)
        filters: list[Floats] = []
        intercepts, surfaces = [], []
        for design in DESIGNS:
            target = warp(y) if design.warped else y
            if design.linear == "gains":
                linear = _regained(features, target, filters[-1], design.memory)
            else:
                linear = _filter(features, target, choice.terms, design)
            filters.append(linear)
            residuals = target - np.tensordot(features, linear)
            if design.surface:
                x = np.hstack([summaries(features, linear), curves])
                surfaces.append(Surface.fit(x, _shares(x, linear), residuals, design.memory))
                residuals = residuals - surfaces[-1](x)
            intercepts.append(intercept(residuals, design.memory))
        return cls(np.array(filters), np.array(intercepts), choice.curved, tuple(surfaces), warp)

    def scores(self, features: Floats) -> Floats:
        """By row, learner and column."""
        scores = np.tensordot(features, self.coefficients, ((1, 2), (1, 2))) + self.intercepts
        curves, surfaces = np.tensordot(features, self.curved), iter(self.surfaces)
        for index, design in enumerate(DESIGNS):
            if design.surface:
                x = np.hstack([summaries(features, self.coefficients[index]), curves])
                scores[:, index] += next(surfaces)(x)
            if design.warped:
                scores[:, index] = self.warp.undone(scores[:, index])
        return scores


def summaries(features: Floats, linear: Floats) -> Floats:
    """The filter's output, each channel's part in it, and each channel's value now."""
    parts = _parts(features, linear)
    return np.hstack([parts.sum(axis=1), parts.reshape(len(features), -1), features[:, :, 0]])


def _parts(features: Floats, linear: Floats) -> Floats:
    """By row, channel and column."""
    return (features.transpose(1, 0, 2) @ linear).transpose(1, 0, 2)


def _filter(features: Floats, y: Floats, terms: Floats, design: Design) -> Floats:
    """By channel, band and column."""
    count, channels, bands = features.shape
    if design.linear == "dense":
        return ridge(features.reshape(count, -1), y, design.memory, bands).reshape(
            channels, bands, y.shape[1]
        )
    if design.linear == "sparse":
        return terms @ ridge(np.tensordot(features, terms), y, design.memory)
    return np.zeros((channels, bands, y.shape[1]))


def _regained(features: Floats, y: Floats, linear: Floats, memory: Memory) -> Floats:
    """The same dead times with new gains, which far fewer labels can tell than a whole filter."""
    parts = _parts(features, linear)
    residuals = y - parts.sum(axis=1)
    changes = [ridge(parts[..., column], residuals[:, [column]], memory) for column in range(y.shape[1])]
    return linear * (1 + np.hstack(changes)[:, None])


def _shares(x: Floats, linear: Floats) -> Floats:
    """Of a surface's distance. The output gets a fixed share, and a channel's part the root of its size."""
    channels, _, columns = linear.shape
    parts = x[:, columns : columns + channels * columns].std(axis=0)
    shares = np.concatenate(
        [
            np.full(columns, 0.5 * np.sqrt(channels / columns)),
            np.sqrt(parts / (parts.sum() + 1e-12) * channels),
            np.ones(channels),
        ]
    )
    return np.append(shares, np.full(x.shape[1] - len(shares), _CURVE_SHARE))
