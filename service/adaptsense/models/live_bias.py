"""A bias that follows the lab, on top of a model that does not change.

It is worked out from the model's misses on the results that it has not learnt, and is never stored.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

from adaptsense.domain.data import Examples, Floats, Ints, Window
from adaptsense.domain.strategy import Estimates
from adaptsense.models.intervals import conformal
from adaptsense.models.scales import Scales
from adaptsense.quality.checked_model import CheckedModel

RESULTS = 80
"""The latest, that the bias rests on."""
_SCORED = 60  # of those, that size the interval. The earlier ones let the bias settle
_GAINS = (0.1, 0.2, 0.4, 0.8)  # of the filters that are blended
_FORGETTING = 0.95  # of a filter's errors, at each result
_TRUST = 15  # the model's own interval counts as so many results
_AGES = np.append(0, np.geomspace(1, 1e6, 31))  # in usual steps


@dataclass(frozen=True)
class LiveBias:
    """Sizes are on the model's scale, so on the logarithmic one the bias is a factor."""

    size: float
    scales: Scales
    lot: int | None  # the start of the lot that it holds for, since no bias is carried into the next
    stretch: float  # of the model's interval
    renewal: Callable[[Ints], Floats]  # see `_Widths.renewal`
    tested: Floats  # what it gave for each example before that result was known

    @classmethod
    def fit(cls, checked: CheckedModel, examples: Examples, ahead: Ints, coverage: float) -> "LiveBias":
        """There must be an example. `ahead` is as `labels_ahead` gives it."""
        scales, window = Scales(Scales.read(checked.model.recipe).target), examples.window
        made, widths = checked.predict(window), _Widths.of(checked, scales, window)
        plain = scales.labels(np.clip(made.y, -1e100, 1e100))
        misses = scales.labels(np.clip(examples.y, -1e100, 1e100)) - plain
        # By example, the latest one that was known when it was predicted; negative for none.
        known = np.arange(len(misses)) - ahead
        heard = np.where(known >= 0, window.times[np.maximum(known, 0)], widths.origin)
        halves = _half_widths(made, scales) * widths.renewal(window.times, heard)
        halves = np.where(halves > 0, halves, np.nan)
        limit = _limit(
            misses, halves, checked.watch.notes.yardstick / (made.y.mean() if scales.target else 1)
        )
        lots = np.zeros(len(misses)) if window.starts is None else window.starts
        before = np.zeros(len(misses))
        for own in np.split(np.arange(len(misses)), np.flatnonzero(np.diff(lots)) + 1):
            is_cut = window.starts is None and len(misses) >= RESULTS
            start = float(np.median(misses[:5])) if is_cut else 0.0
            biases = _followed(misses[own], start, limit)
            before[own] = biases[np.maximum(known[own] - own[0] + 1, 0)]
        latest = int(window.times[-1])
        return cls(
            float(biases[-1]),
            scales,
            None if window.starts is None else int(window.starts[-1]),
            _stretch(np.abs(misses - before) / halves, coverage),
            lambda times: widths.renewal(times, latest),
            scales.restored(Estimates(plain + before)).y,
        )

    def __call__(self, made: Estimates, window: Window) -> Estimates:
        """The model's predictions for these rows, with the bias."""
        shift = np.full(len(window), self.size)
        if self.lot is not None:
            shift *= window.starts == self.lot
        factor = self.stretch * self.renewal(window.times)

        def moved(values: Floats) -> Floats:
            if not self.scales.target:
                return made.y + shift + factor * (values - made.y)
            level, values = (np.log(np.maximum(each, 1e-300)) for each in (made.y, values))
            return self.scales.restored(Estimates(level + shift + factor * (values - level))).y

        y, (low, high) = moved(made.y), (None if end is None else moved(end) for end in (made.low, made.high))
        usual = None if made.usual is None else moved(made.y + made.usual) - y
        bias = y - made.y + (0 if made.bias is None else made.bias)
        return replace(made, y=y, low=low, high=high, usual=usual, bias=bias)


@dataclass(frozen=True)
class _Widths:
    """How the model's interval grows with the age of its last lab result."""

    origin: int  # the time of that result
    ages: Floats
    halves: Floats

    @classmethod
    def of(cls, checked: CheckedModel, scales: Scales, window: Window) -> "_Widths":
        origin, ages = checked.watch.notes.through, _AGES * int(checked.reference.spacing)
        ages, halves = np.minimum(ages, 2.0**60), np.ones(len(ages))
        # With lots or an analyser, something else than that age decides the width.
        if window.starts is None and not checked.model.recipe.get("analyser"):
            later = Window(window.rows, np.full(len(ages), window.at[-1]), moments=origin + ages.astype(int))
            found = _half_widths(checked.predict(later), scales)
            halves = found if (found > 0).all() else halves
        return cls(origin, ages, halves)

    def renewal(self, times: Ints, heard: Ints | int) -> Floats:
        """The share of the model's width that remains, where the latest result is from the time `heard`."""
        new, old = (np.interp(np.abs(times - at), self.ages, self.halves) for at in (heard, self.origin))
        return new / old


def _half_widths(made: Estimates, scales: Scales) -> Floats:
    """NaN for a model that gives no interval."""
    if made.high is None:
        return np.full(len(made.y), np.nan)
    return scales.labels(made.high) - scales.labels(made.y)


def _limit(misses: Floats, halves: Floats, yardstick: float) -> float:
    """How far one miss is believed to lie from those before it: about half an interval."""
    given = halves[~np.isnan(halves)]
    usual_step = np.median(np.abs(np.diff(misses))) if len(misses) >= 8 else 0
    return float(max(np.median(given) if len(given) else yardstick, 2 * usual_step))


def _followed(misses: Floats, start: float, limit: float) -> Floats:
    """The bias at the start, and after each miss. Filters count by how well they have foretold the misses.

    A miss is held to within `limit` of the two before it. So one wild result moves the bias by a bounded
    amount, and a real step counts fully from its second result.
    """
    earlier = np.lib.stride_tricks.sliding_window_view(np.append([start, start], misses[:-1]), 2)
    believed = np.clip(misses, earlier.min(axis=1) - limit, earlier.max(axis=1) + limit)
    levels = np.column_stack([followed(believed, gain, start) for gain in _GAINS])
    errors = np.column_stack([(believed[:, None] - levels[:-1]) ** 2, np.ones(len(misses))])
    sums = lfilter([1], [1, -_FORGETTING], errors, axis=0)
    losses = sums[:, :-1] + limit**2 + 1e-300
    weights = (losses.min(axis=1, keepdims=True) / losses) ** (sums[:, -1:] / 2)
    return np.append(start, (weights * levels[1:]).sum(axis=1) / weights.sum(axis=1))


def followed(misses: Floats, gain: float, start: float = 0) -> Floats:
    """A first-order filter's value at the start, and after each miss."""
    return np.array(
        list(accumulate(misses.tolist(), lambda at, miss: at + gain * (miss - at), initial=start))
    )


def _stretch(scores: Floats, coverage: float) -> float:
    """`scores` are errors in half-widths. Until there are enough, normal ones that fit the interval help."""
    expected = ndtri(0.5 + (np.arange(_TRUST) + 0.5) / (2 * _TRUST))
    scores = scores[~np.isnan(scores)][-_SCORED:]
    prior = expected / conformal(expected, coverage)
    return conformal(np.append(prior[: _TRUST * (len(scores) < _SCORED // 2)], scores), coverage)
