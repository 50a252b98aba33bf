"""When samples were drawn, by Gibbs sampling over their times and a simple model of the plant together.

The model has a gain, a dead time and a time constant for each tag that it uses, and a bias that wanders.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import softmax

from adaptsense.domain.data import Floats, Ints

# Sample times and dead times hold each other fast, so many short chains do better than a long one.
_CHAINS, _SWEEPS, _WARM_UP = 8, 14, 5
_BIAS_TIMES = (8, 80)  # labels
_SIZES = np.geomspace(0.01, 1.2, 22)  # that the bias and the noise may have, in the labels' spread
_GAIN = 0.6  # the usual size of a tag's effect, likewise
_WILD = 4  # standard deviations


def averaged(features: Floats, edges: Ints, unseen: Floats, times: Ints, y: Floats, seed: int) -> Floats:
    """Three rows, by label: how much higher the target was when it was drawn than when it was logged; what
    the other labels do not explain of it; and the same, had it been drawn on time.

    `features` go by label, candidate time, channel and band, and the last candidate is the logged time.
    `unseen` says how far each candidate lies past the latest row, in windows. `y` is in standard units.
    """
    rng, (shapes, priors), bias = np.random.default_rng(seed), _shapes(edges), _Bias(times)
    x = (features - features.mean(axis=(0, 1))) @ shapes
    chains = (_chain(rng, x, priors, unseen[:, :-1], bias, y) for _ in range(_CHAINS))
    moves, misses = np.mean([each for chain in chains for each in islice(chain, _WARM_UP, _SWEEPS)], axis=0)
    return np.array([moves, misses, misses - moves])


def _shapes(edges: Ints) -> tuple[Floats, Floats]:
    """By band and shape, the weights of first-order responses; and their log odds against none."""
    longest = max(edges[-1] / 3, 1)
    dead_times = edges[edges <= 1.5 * longest]
    dead, constant = (each.ravel() for each in np.meshgrid(dead_times, np.geomspace(0.4, longest, 8)))
    arrived = 1 - np.exp(-np.maximum(edges[:, None] - dead, 0) / constant)
    arrived[-1] = 1
    odds = (1 + dead + constant) ** -2  # quick responses are the more usual
    return np.diff(arrived, axis=0), np.log(odds / odds.sum() / 2)


class _Bias:
    """The bias and the noise, in a basis of the labels in which they are independent."""

    def __init__(self, times: Ints) -> None:
        gaps = np.abs(times[:, None] - times) / max(float(np.median(np.diff(times))), 1)
        powers, self.basis = np.linalg.eigh(np.mean([np.exp(-gaps / time) for time in _BIAS_TIMES], axis=0))
        powers = np.maximum(powers, 0)
        variances = (_SIZES[:, None, None] ** 2 * powers + _SIZES[:, None] ** 2).reshape(-1, len(times))
        self._precisions, self._sizes = 1 / variances, np.log(variances).sum(axis=1)
        self.vague, self.squares = 1 / (0.2 * powers + 0.3), self.basis**2

    def draw(self, rng: np.random.Generator, residuals: Floats) -> Floats:
        """The precisions in that basis, for one size of each."""
        return self._precisions[
            _draw(rng, -(self._precisions @ (residuals @ self.basis) ** 2 + self._sizes) / 2)
        ]


def _chain(
    rng: np.random.Generator, x: Floats, priors: Floats, unseen: Floats, bias: _Bias, y: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """The first two rows of `averaged`, sweep after sweep. `x` has shapes in place of bands."""
    (count, _, channels, _), basis, precision = x.shape, bias.basis, bias.vague
    labels, tags, picks = np.arange(count), np.arange(channels), np.full(channels, -1)
    drawn, tamed = x[:, :-1].mean(axis=1), y.copy()
    chosen, chances, expected = np.zeros(count, np.int64), np.zeros(unseen.shape), np.zeros(count)
    while True:
        whitening = basis.T * np.sqrt(precision)[:, None]
        offered = (whitening @ drawn.reshape(count, -1)).reshape(drawn.shape)
        constant, *gains = _draw_model(rng, offered, priors, whitening @ tamed, whitening.sum(axis=1), picks)
        paths = x[:, :, tags, picks] @ gains + constant
        paths, logged = paths[:, :-1], paths[:, -1]
        residuals = tamed - drawn[:, tags, picks] @ gains - constant
        precision = bias.draw(rng, residuals)
        own = bias.squares @ precision  # of each label, given all others
        variances = 1 / own[:, None] + 2 * unseen * paths.var(axis=1).mean()
        for half in (slice(0, None, 2), slice(1, None, 2)):  # neighbours share their bias, so they take turns
            expected[half] = (residuals - basis @ (precision * (residuals @ basis)) / own)[half]
            likely, margin = paths[half] + expected[half, None], _WILD / np.sqrt(own[half])
            tamed[half] = np.clip(y[half], likely.min(axis=1) - margin, likely.max(axis=1) + margin)
            odds = -((tamed[half, None] - likely) ** 2 / variances[half] + np.log(variances[half])) / 2
            chances[half], chosen[half] = softmax(odds, axis=1), _draw(rng, odds)
            residuals[half] = tamed[half] - paths[labels[half], chosen[half]]
        drawn = x[labels, chosen]
        unseen_moves = (1 - 1 / (own[:, None] * variances)) * ((tamed - expected)[:, None] - paths)
        yield (chances * (paths + unseen_moves)).sum(axis=1) - logged, y - logged - expected


def _draw_model(
    rng: np.random.Generator, offered: Floats, priors: Floats, y: Floats, constant: Floats, picks: Ints
) -> Floats:
    """Draw each channel's shape in turn into `picks`, with -1 for none. Returns a constant and their gains.

    All is whitened, and `offered` goes by label, channel and shape.
    """
    channels = offered.shape[1]

    def posterior(used: Ints) -> tuple[Floats, Floats]:
        design = np.column_stack([constant, offered[:, used, picks[used]]])
        return design, np.linalg.inv(design.T @ design + np.eye(len(used) + 1) / _GAIN**2)

    for channel in rng.permutation(channels).tolist():
        picks[channel] = -1
        design, covariance = posterior(np.flatnonzero(picks >= 0))
        own = offered[:, channel]
        overlap = design.T @ own
        explained = covariance @ overlap
        left = np.maximum((own**2).sum(axis=0) - (overlap * explained).sum(axis=0), 0) + 1 / _GAIN**2
        odds = ((y @ own - y @ design @ explained) ** 2 / left - np.log(left * _GAIN**2)) / 2
        picks[channel] = _draw(rng, np.append(0, odds + priors)) - 1
    design, covariance = posterior(used := np.flatnonzero(picks >= 0))
    gains = np.zeros(channels + 1)
    noise = np.linalg.cholesky(covariance) @ rng.normal(size=len(covariance))
    gains[np.append(0, used + 1)] = covariance @ (y @ design) + noise
    return gains


def _draw(rng: np.random.Generator, log_odds: Floats) -> Ints:
    """A place along the last axis."""
    return (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=-1)
