"""Fitted learners.

Each reads a linear map of the lagged features, `reads`, which goes by channel, band and input.
"""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.designs import Arrays
from adaptsense.models.surface import Surface
from adaptsense.models.warp import Warp


@dataclass(frozen=True)
class Regression:
    """Its first inputs are a linear filter's outputs, one for each column. Any others go into the surface."""

    reads: Floats
    intercept: Floats
    surface: Surface
    warp: Warp

    def scores(self, inputs: Floats, times: Ints) -> Floats:
        """By row and column."""
        columns = len(self.intercept)
        scores = inputs[:, :columns] + self.intercept
        if inputs.shape[1] > columns:
            scores += self.surface(inputs[:, columns:])
        return self.warp.undone(scores)

    @property
    def lag_weights(self) -> Floats:
        """By channel and band, roughly how much it counts."""
        sizes = np.abs(self.reads)
        return sizes[..., : len(self.intercept)].sum(axis=2) + 1e-3 * sizes.sum(axis=2)


@dataclass(frozen=True)
class Outside:
    """What an `Estimator` has learnt."""

    reads: Floats
    arrays: Arrays

    @property
    def lag_weights(self) -> Floats:
        return np.abs(self.reads[..., 0]) * 1e3 + np.abs(self.reads).sum(axis=2)


def rounded(inputs: Floats) -> Floats:
    """For an estimator, so that the last bits of a sum cannot move a row across a split."""
    return inputs.round(6)


def each_channel(weights: Floats) -> Floats:
    """From weights by channel, band and input, the map that keeps each channel's inputs apart."""
    channels, bands, inputs = weights.shape
    return np.einsum("cd,cbk->cbdk", np.eye(channels), weights).reshape(channels, bands, channels * inputs)


def present(channels: int, bands: int) -> Floats:
    return each_channel(np.tile(np.eye(bands)[:, :1], (channels, 1, 1)))


def parts(linear: Floats) -> Floats:
    """The map to a filter's output, each channel's part in it, and each channel's value now."""
    if not len(linear):
        return linear
    return np.concatenate([linear, each_channel(linear), present(*linear.shape[:2])], axis=2)


def grouped(edges: Ints, bands: int, cuts: tuple[int, ...]) -> Floats:
    """By band and group, the weights that average the first `bands` bands between these lags."""
    widths = np.diff(edges) * (np.arange(len(edges) - 1) < bands)
    groups = widths[:, None] * (
        np.searchsorted(cuts, edges[:-1], side="right")[:, None] == np.arange(1, len(cuts) + 1)
    )
    groups = groups[:, groups.any(axis=0)]
    return groups / groups.sum(axis=0)
