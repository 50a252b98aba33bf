"""An equation that a DCS can run: for a few tags a gain, a dead time and a time constant; and a
filtered bias.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.optimize import lsq_linear
from scipy.signal import lfilter

from adaptsense.domain.data import Bools, Examples, Floats, Ints, Window
from adaptsense.models.explaining.responses import rise
from adaptsense.models.explaining.uncertainty import estimates, held, weighted
from adaptsense.models.live_bias import followed

_DEAD_TIMES = np.unique(np.append(np.arange(8), np.geomspace(8, 1000, 40).round())).astype(np.int64)
_TIME_CONSTANTS = np.append(0, np.geomspace(1, 300, 18).round(1))
_BIAS_GAINS = (0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
_DRIFT = 0.6  # of each label is taken off the next one, so that drift is not blamed on a tag
_SWEEPS = 3
_USEFUL = 0.02  # of the remaining squared error, which a tag must explain
_SETTLING = 12  # time constants, after which a lag has forgotten where it started

Shapes = Mapping[int, tuple[int, float]]
"""By tag, its dead time and time constant in rows."""


@dataclass(frozen=True)
class Term:
    column: int
    gain: float
    uncertainty: float
    dead_time: int  # rows
    time_constant: float  # rows
    centre: float


@dataclass(frozen=True)
class Equation:
    """The value is constant + bias + the sum of gain * (the delayed and filtered reading - centre)."""

    constant: float
    terms: list[Term]
    bias_gain: float  # the share of each lab result's miss that is added to the bias
    bias: float  # after the latest result, if it was 0 before the first
    tested: Floats  # by example, the prediction with the gains of those before `split`


def choose_shapes(examples: Examples, lookback: int, columns: Sequence[int]) -> Shapes:
    """For those of these tags that are useful."""
    shapes = [(int(d), float(t)) for d in _DEAD_TIMES for t in _TIME_CONSTANTS if d + 2 * t <= lookback]
    arrived = rise(np.arange(lookback + 1), np.array(shapes)[:, :1].astype(np.int64), np.array(shapes)[:, 1:])
    arrived[:, -1] = 1
    weights = np.diff(arrived, prepend=0)
    offered = {column: _changes(weighted(examples.window, column, weights)) for column in columns}
    return {column: shapes[shape] for column, shape in _choose(offered, _changes(examples.y)).items()}


def reach_of(shapes: Shapes) -> int:
    """The lookback that these lags need."""
    return max((dead + ceil(_SETTLING * constant) for dead, constant in shapes.values()), default=0)


def fit_equation(
    given: Examples,
    believed: Window,
    learnt: Bools,
    shapes: Shapes,
    signs: Mapping[int, int],
    split: int,
    ahead: Ints,
) -> Equation:
    """The gains are fitted to the `learnt` examples, with their `believed` readings. The bias and the test
    take all examples as they are `given`, as a DCS would.

    The test rests on the examples before `split`. `ahead` is as `labels_ahead` gives it.
    """
    y, places = given.y, np.arange(len(given))
    x, raw = _lagged(believed, shapes), _lagged(given.window, shapes)
    signed = np.array([signs.get(column, 0) for column in shapes])

    def fitted(some: Bools) -> tuple[Floats, Floats, Floats]:
        """The gains, their uncertainties, and the value for each example without a bias."""
        gains, uncertainties = _supported_gains(x[some], y[some], signed)
        return gains, uncertainties, y[some].mean() + (raw - x[some].mean(axis=0)) @ gains

    def with_bias(values: Floats, bias_gain: float) -> Floats:
        return values + followed(y - values, bias_gain)[np.maximum(places - ahead + 1, 0)]

    early, (gains, uncertainties, values) = fitted(learnt & (places < split))[2], fitted(learnt)
    bias_gain = min(_BIAS_GAINS, key=lambda gain: np.abs(with_bias(early, gain) - y)[:split].sum())
    terms = [
        Term(column, float(gains[at]), float(uncertainties[at]), *shape, float(x[learnt, at].mean()))
        for at, (column, shape) in enumerate(shapes.items())
        if gains[at]
    ]
    bias = float(followed(y - values, bias_gain)[-1])
    return Equation(float(y[learnt].mean()), terms, bias_gain, bias, with_bias(early, bias_gain))


def _lagged(window: Window, shapes: Shapes) -> Floats:
    """By example and tag, what the manual's dead time and lag blocks give."""
    (single, mean), lagged = window.spread(), np.zeros((len(window), len(shapes)))
    for place, (column, (dead_time, time_constant)) in enumerate(shapes.items()):
        readings, kept = held(single.rows.x[:, column]), np.exp(-1 / max(time_constant, 1e-9))
        filtered = readings[0] + lfilter([1 - kept], [1, -kept], readings - readings[0])
        lagged[:, place] = mean(filtered[np.maximum(single.at - dead_time, 0)])
    return lagged


def _supported_gains(x: Floats, y: Floats, signs: Ints) -> tuple[Floats, Floats]:
    """By tag, the gain and its uncertainty. The least certain tag is dropped, until each gain is sure of its
    sign."""
    kept, scale, size = list(range(x.shape[1])), x.std(axis=0) + 1e-300, y.std() + 1e-300
    bounds = np.array([np.where(signs == 1, 0, -np.inf), np.where(signs == -1, 0, np.inf)])
    while kept:
        gains, uncertainties = np.zeros(x.shape[1]), np.full(x.shape[1], np.inf)
        fit = lsq_linear(_changes(x / scale)[:, kept], _changes(y) / size, bounds[:, kept], method="bvls")
        gains[kept] = fit.x * size / scale[kept]
        for tag, estimate in estimates({tag: x[:, [tag]] for tag in kept}, y).items():
            uncertainties[tag] = estimate.distance_from(gains[tag])
        sureness = np.abs(gains) / (uncertainties + 1e-300)
        if sureness[weakest := min(kept, key=sureness.__getitem__)] > 1:
            return gains, uncertainties
        kept.remove(weakest)
    return np.zeros(x.shape[1]), np.full(x.shape[1], np.inf)


def _changes(values: Floats) -> Floats:
    changes = values[1:] - _DRIFT * values[:-1]
    return changes - changes.mean(axis=0)


def _choose(offered: dict[int, Floats], y: Floats) -> dict[int, int]:
    """By useful tag, its shape: each in turn takes the one that explains most of what the others leave."""
    chosen: dict[int, int] = {}
    for column in list(offered) * _SWEEPS:
        chosen.pop(column, None)
        others = np.linalg.qr(
            np.column_stack([np.ones(len(y)), *(offered[c][:, s] for c, s in chosen.items())])
        )[0]
        left, own = (values - others @ (others.T @ values) for values in (y, offered[column]))
        explained = (left @ own) ** 2 / (
            (own**2).sum(axis=0) + 1e-9 * (offered[column] ** 2).sum(axis=0) + 1e-300
        )
        if explained.max() > max(_USEFUL, 4 / len(y)) * (left @ left):
            chosen[column] = int(explained.argmax())
    return {column: chosen[column] for column in offered if column in chosen}
