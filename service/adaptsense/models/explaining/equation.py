"""An equation that a DCS can run: for a few tags a gain, a dead time and a time constant; and a
filtered bias.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.optimize import lsq_linear

from adaptsense.domain.data import Examples, Floats, Ints
from adaptsense.models.explaining.responses import rise

_DEAD_TIMES = np.unique(np.append(np.arange(8), np.geomspace(8, 1000, 40).round())).astype(np.int64)
_TIME_CONSTANTS = np.append(0, np.geomspace(1, 300, 18).round(1))
_BIAS_GAINS = (0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
_DRIFT = 0.6  # of each label is taken off the next one, so that drift is not blamed on a tag
_SWEEPS = 3
_USEFUL = 0.02  # of the remaining squared error, which a tag must explain


@dataclass(frozen=True)
class Term:
    column: int
    gain: float
    dead_time: int  # rows
    time_constant: float  # rows
    centre: float


@dataclass(frozen=True)
class Equation:
    """The value is constant + bias + the sum of gain * (the delayed and filtered reading - centre)."""

    constant: float
    terms: list[Term]
    bias_gain: float  # the share of each lab result's miss that is added to the bias
    bias: float  # after the latest result
    tested: Floats  # the predictions for the examples from `split` on


def fit_equation(
    examples: Examples,
    lookback: int,
    columns: Sequence[int],
    signs: Mapping[int, int],
    split: int,
    ahead: Ints,
) -> Equation:
    """The examples before `split` choose everything that the test then uses. The final gains are fitted to
    all.

    `ahead` says, by example, how many examples back the latest known one lies.
    """
    y, lags = np.clip(examples.y, -1e150, 1e150), np.arange(lookback + 1)
    shapes = [(int(d), float(t)) for d in _DEAD_TIMES for t in _TIME_CONSTANTS if d + 2 * t <= lookback]
    arrived = rise(lags, np.array(shapes)[:, :1].astype(np.int64), np.array(shapes)[:, 1:])
    arrived[:, -1] = 1
    offered = {column: _filtered(examples, column, lags, np.diff(arrived, prepend=0)) for column in columns}
    chosen = _choose(
        {column: _changes(each[:split]) for column, each in offered.items()}, _changes(y[:split])
    )
    x = np.column_stack(
        [np.zeros((len(y), 0)), *(offered[column][:, shape] for column, shape in chosen.items())]
    )
    bounds = [
        [-np.inf if signs.get(c) != 1 else 0 for c in chosen],
        [np.inf if signs.get(c) != -1 else 0 for c in chosen],
    ]

    def gains_of(count: int) -> Floats:
        scale, size = x[:count].std(axis=0) + 1e-300, y[:count].std() + 1e-300
        return (
            lsq_linear(_changes(x[:count]) / scale, _changes(y[:count]) / size, bounds, method="bvls").x
            * size
            / scale
            if chosen
            else np.zeros(0)
        )

    def predictions(gains: Floats, bias_gain: float) -> Floats:
        return x @ gains + _followed(y - x @ gains, bias_gain)[np.maximum(np.arange(len(y)) - ahead, 0)]

    early, gains = gains_of(split), gains_of(len(y))
    bias_gain = min(_BIAS_GAINS, key=lambda gain: np.abs(predictions(early, gain) - y)[:split].sum())
    centres = x.mean(axis=0)
    terms = [
        Term(column, float(gains[at]), *shapes[shape], float(centres[at]))
        for at, (column, shape) in enumerate(chosen.items())
    ]
    bias = _followed(y - y.mean() - (x - centres) @ gains, bias_gain)[-1]
    return Equation(
        float(y.mean()),
        [term for term in terms if term.gain],
        bias_gain,
        float(bias),
        predictions(early, bias_gain)[split:],
    )


def _filtered(examples: Examples, column: int, lags: Ints, weights: Floats) -> Floats:
    """By example and shape. A missing reading is held, as a DCS would."""
    window, mean = examples.window.spread()
    readings = np.clip(window.rows.x[:, column], -1e150, 1e150)
    given = ~np.isnan(readings)
    held = np.nan_to_num(
        readings[np.maximum.accumulate(np.where(given, np.arange(len(given)), given.argmax()))]
    )
    return mean(held[np.maximum(window.at[:, None] - lags, 0)] @ weights.T)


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


def _followed(residuals: Floats, gain: float) -> Floats:
    return np.array(list(accumulate(residuals.tolist(), lambda bias, miss: bias + gain * (miss - bias))))
