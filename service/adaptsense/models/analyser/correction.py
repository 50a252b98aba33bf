"""How far an analyser reads from the lab: an error of span, and an offset that wanders and drifts."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import stdtrit

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.models.analyser.readings import spread_of

# Kalman filters of a local linear trend (Harvey 1989) are averaged by their likelihoods. For each, in units
# of a pair's noise: the variance that the offset and its slope gain from one pair to the next, and the
# slope's variance at the start.
_FILTERS = np.array(
    [(walk, *drift) for walk, drift in product((0.003, 0.05, 0.5), ((0, 0), (1e-4, 0.2), (0.01, 0.5)))]
).T
WILD = 4  # standard deviations
_SPAN = 0.1  # the error of span that is expected before any pair is seen
_SPAN_FROM = 8  # pairs
_FOLLOWED = 3  # usual intervals between pairs, past which a drift is not continued
_DRIFTED = 2.5  # times a pair's noise


@dataclass(frozen=True)
class Correction:
    """All but `times` is on the analyser's scale."""

    centre: Floats
    span: Floats  # the share of a reading's distance from the centre that is error
    times: Ints
    offsets: Floats  # at those times, and in straight lines between them

    def __call__(self, values: Floats, times: Ints) -> Floats:
        offsets = np.interp(times - self.times[0], self.times - self.times[0], self.offsets)
        return values - self.span * (values - self.centre) - offsets

    def latest(self) -> "Correction":
        """What predictions need of it."""
        return Correction(self.centre, self.span, self.times[-4:], self.offsets[-4:])


@dataclass(frozen=True)
class Comparison:
    """Of pairs: a lab result, and what the analyser made of the same moment."""

    correction: Correction
    misses: Floats  # by pair, what the earlier pairs did not foresee
    wild: Bools  # by pair, whether it was set aside
    noise: float

    @classmethod
    def of(cls, times: Ints, shown: Floats, lab: Floats) -> "Comparison":
        """It takes at least one pair."""
        centre, span = shown.mean(), _span(shown, shown - lab)
        apart = shown - lab - span * (shown - centre)
        steps = np.diff(apart)
        noise = spread_of(steps - np.median(steps)) / np.sqrt(2) if len(steps) > 3 else np.ptp(apart)
        noise = max(noise, 1e-6 * float(np.abs(lab).max()), 1e-100)
        pace = max(float(np.median(np.diff(times))), 1) if len(steps) else 1
        offsets, slope, misses, wild = _filtered(np.diff(times, prepend=times[0]) / pace, apart / noise)
        correction = Correction(
            np.array(centre),
            np.array(span),
            np.append(times, times[-1] + int(_FOLLOWED * pace)),
            noise * np.append(offsets, offsets[-1] + _FOLLOWED * slope),
        )
        return cls(correction, noise * misses, wild, noise)

    def half_width(self, variance: float, coverage: float) -> float:
        """Of an interval for the next lab result, given that much more variance than a pair has."""
        misses = self.misses[2:]
        if len(misses) < 3:
            return np.nan
        usual = np.mean(np.minimum(misses**2, (3 * spread_of(misses)) ** 2))
        return float(stdtrit(len(misses), (1 + coverage) / 2) * np.sqrt(usual + variance))

    def drift(self) -> tuple[float, int] | None:
        """If the offset has clearly grown: its present size, and when it was last small."""
        offsets, limit = self.correction.offsets[2:-1], _DRIFTED * self.noise
        if len(offsets) < 6:
            return None
        grown = np.abs(offsets) - np.abs(offsets).min()
        if grown[-2:].min() < limit:
            return None
        return float(offsets[-1]), int(self.correction.times[2:-1][grown < limit / 4][-1])


def _span(shown: Floats, apart: Floats) -> float:
    """From changes, in which a drift hardly shows. It is shrunk as far as it could be chance."""
    x, y = np.diff(shown), np.diff(apart)
    if len(x) < _SPAN_FROM or not x.any():
        return 0
    span, y = 0.0, y - np.median(y)
    for _ in range(4):
        left = y - span * x
        kept = np.abs(left) <= 3 * spread_of(left)
        squares = x[kept] @ x[kept] + (spread_of(left) / _SPAN) ** 2
        span = float(x[kept] @ y[kept] / squares)
    chance = float(2 * spread_of(y - span * x) ** 2 / (squares * span**2 + 1e-300))
    return span * max(1 - chance, 0)


def _filtered(gaps: Floats, apart: Floats) -> tuple[Floats, float, Floats, Bools]:
    """The offset after each pair, its last slope, the misses, and which pairs were wild.

    A wild pair is set aside. A second one like it shows a step, as when the analyser has been adjusted.
    """
    walk, bend, slope_variance = _FILTERS
    level, slope, scores = np.full(len(walk), np.median(apart[:3])), np.zeros(len(walk)), np.zeros(len(walk))
    variance, shared, weights = (
        np.full(len(walk), 10.0),
        np.zeros(len(walk)),
        np.full(len(walk), 1 / len(walk)),
    )
    offsets, misses, wild = np.zeros(len(apart)), np.zeros(len(apart)), np.zeros(len(apart), bool)
    for at, (gap, value) in enumerate(zip(gaps.tolist(), apart.tolist(), strict=True)):
        level = level + slope * min(float(gap), _FOLLOWED)
        variance = variance + gap * (2 * shared + gap * slope_variance + walk)
        shared, slope_variance = shared + gap * slope_variance, slope_variance + gap * bend
        miss, total = value - level, variance + 1
        misses[at] = weights @ miss
        if misses[at] ** 2 > WILD**2 * (weights @ total):
            if at and wild[at - 1] and abs(misses[at] - misses[at - 1]) < WILD * np.sqrt(2):
                level, variance, shared = np.full(len(walk), value), np.ones(len(walk)), 0 * shared
            else:
                wild[at] = True
        else:
            level, slope = level + variance / total * miss, slope + shared / total * miss
            variance, shared, slope_variance = (
                variance / total,
                shared / total,
                slope_variance - shared**2 / total,
            )
            scores = 0.98 * scores - (miss**2 / total + np.log(total)) / 2
            weights = np.exp(scores - scores.max())
            weights /= weights.sum()
        offsets[at] = weights @ level
    return offsets, float(weights @ slope), misses, wild
