"""Whether a lab result is credible, and whether the lab has fallen silent."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import DAY, Bools, Floats, Ints
from adaptsense.quality.calibration import spans_decades

REMEMBERED = 300
"""A result is judged against this many believed ones."""
_ENOUGH = 8  # different results, before any is held
_BLOCK = 50
_MANY = 30  # so many results at once, as in a history, also speak for each other
_POWERS = 10.0 ** np.array([-3, -2, -1, 1, 2, 3])
_MOST_HELD = 4  # after this many incredible results in a row, the past no longer says what is credible


@dataclass(frozen=True)
class LabState:
    """Of one output, at one batch."""

    latest: int  # the time of the latest label, held or not
    patience: int  # how long after that the lab counts as silent
    held: tuple[int, ...] = ()  # the rows whose results are held, and not yet settled

    def is_silent(self, times: Ints) -> Bools:
        return times - self.latest > self.patience


def lab_state(times: Ints, batches: Ints, held: Sequence[int], *, spacing: int, timed: bool) -> LabState:
    """From the latest labels' times, in order, and the batches that brought them."""
    usual = np.quantile(np.diff(times), 0.9, method="lower") if len(times) > 1 else 0
    # A lab may measure often, and yet report only once a day.
    reports = np.sort([times[batches == batch].max() for batch in np.unique(batches)[-6:]])
    between = np.median(np.diff(reports)) if len(reports) > 1 else 0
    if len(reports) == 1 and batches[0]:
        between = times[-1] - times[0]
    least = max(DAY, 100 * spacing) if timed else 1000
    return LabState(int(times[-1]), int(max(6 * usual, 3 * between, least)), tuple(held))


@dataclass(frozen=True)
class Settled:
    """What became of results, by their keys."""

    held: list[int]  # they wait for later results
    set_aside: list[int]  # later results spoke against them


def settle(
    believed: Floats, keys: Sequence[int], values: Floats, waiting: int, accepted: Collection[int]
) -> Settled:
    """Judge results in order. The first `waiting` were held before. All that are not returned are believed.

    An incredible result is believed once the next one agrees with it, as after a real step. It takes three
    where they look like slips of the decimal point, since whoever made one may make it again.
    """
    values = np.clip(values, -1e150, 1e150)
    past = list(np.clip(believed[-REMEMBERED:], -1e150, 1e150))
    held = list(range(waiting))
    aside = list[int]()
    place, many = waiting, len(values) >= _MANY
    while place < len(values):
        credible = _Credible(
            np.array(past[-REMEMBERED:]), values[place : place + REMEMBERED] if many else values[:0]
        )
        block = values[place : place + (_BLOCK if len(past) >= _BLOCK else 1)]
        if not held and (ordinary := int(np.argmax(np.append(credible.is_outside(block), True)))):
            past, place = [*past[-REMEMBERED:], *block[:ordinary]], place + ordinary
            continue
        value, run = float(values[place]), [*held, place]
        if keys[place] in accepted or not credible.is_incredible(value):
            agreed = [each for each in run if each == place or credible.agree(values[each], value)]
            agreed = agreed if keys[place] in accepted else [place]
        else:
            agreed = [each for each in run if credible.agree(values[each], value)]
            if len(agreed) < (3 if credible.is_slip(value) else 2) and len(run) < _MOST_HELD:
                held, place = run, place + 1
                continue
        aside += [each for each in run if each not in agreed]
        past += values[agreed].tolist()
        held, place = [], place + 1
    return Settled([keys[each] for each in held], [keys[each] for each in aside])


class _Credible:
    def __init__(self, past: Floats, coming: Floats) -> None:
        self.low, self.high, self.step, self.last, self.level = -np.inf, np.inf, np.inf, 0.0, 0.0
        self.doubt, self.by_ratio = 1.0, False
        both = np.append(past, coming)
        if len(np.unique(both)) >= _ENOUGH:
            # Leave out the extremes. Those to come have not been checked, and may hold several slips.
            extremes = int(len(past) >= 20) + (2 + len(coming) // 100) * bool(len(coming))
            ordered, steps = np.sort(both), np.sort(np.abs(np.diff(both)))
            self.low, self.high, self.step = (
                ordered[extremes],
                ordered[-1 - extremes],
                steps[-1 - 2 * extremes],
            )
            self.last, self.level = (
                (past[-1], np.median(past[-3:])) if len(past) else [np.median(both[:5])] * 2
            )
            self.doubt = 1 + 10 / len(both)  # few results show only part of the range
            self.by_ratio = bool(spans_decades(self.low, np.median(both), self.high))

    def is_outside(self, values: Floats | float, widths: float = 0.15) -> Bools:
        if self.by_ratio:
            factor = min(self.high / self.low, 1e3) ** (min(widths, 0.25) * self.doubt)
            return np.less(values, self.low / factor) | np.greater(values, self.high * factor)
        margin = widths * self.doubt * (self.high - self.low)
        return np.less(values, self.low - margin) | np.greater(values, self.high + margin)

    def is_slip(self, value: float) -> bool:
        """Whether it is out of place, and would be in place with its decimal point elsewhere."""
        moved = value * _POWERS
        fits = ~self.is_outside(moved, 0.05) & (
            np.abs(moved - self.level) <= np.clip(self.step, abs(self.level) / 10, abs(self.level) * 0.6)
        )
        # A slip towards zero cannot move a value by more than its size, however large ordinary steps are.
        most = 0.8 * abs(self.level) if abs(value) < abs(self.level) else np.inf
        apart = min(abs(value - self.level), abs(value - self.last)) > min(0.7 * self.step, most)
        return bool(self.is_outside(value) and apart and fits.any())

    def is_incredible(self, value: float) -> bool:
        return self.is_slip(value) or bool(
            self.is_outside(value, 1) and abs(value - self.last) > 2 * self.step
        )

    def agree(self, one: float, other: float) -> bool:
        return abs(one - other) <= abs(other - self.level) / 2
