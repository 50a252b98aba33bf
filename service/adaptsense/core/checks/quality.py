"""One output's predictions as they are served and scored: mended, widened, bounded and judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from adaptsense.core.checks.effects import Effects, Watched
from adaptsense.core.checks.lab import LabState
from adaptsense.core.checks.norms import GAP
from adaptsense.core.checks.screening import Fault
from adaptsense.core.data import Bools, Floats, Ints, Window
from adaptsense.core.names import name_key
from adaptsense.core.outputs import LEVELS, Output
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.strategy import Estimates

QUALITIES = ("good", "uncertain", "bad")
GOOD, UNCERTAIN, BAD = range(3)
WORDS = {
    Fault.OUTSIDE: "outside the training range",
    Fault.DISAGREES: "at odds with the other tags",
    Fault.SHIFTED: "shifted",
    Fault.STEP: "off by a step that nothing explains",
    Fault.UNIT: "in another unit",
    Fault.FAR: "far outside the training range",
    Fault.FROZEN: "frozen",
    Fault.MISSING: "missing",
}
MATERIAL = 0.7
"""An effect of more than this share of the interval's half-width makes a prediction uncertain."""
MATTERS = 0.15
"""A tag matters if its ordinary movements move the prediction by this share of the half-width."""
_UNFAMILIAR = 3  # times the usual interval


@dataclass(frozen=True)
class Answers:
    estimates: Estimates
    levels: Ints  # by row, an index into QUALITIES
    reasons: list[list[str]]

    def flag(self, rows: Bools | bool, level: int, reason: str) -> None:
        for row in np.flatnonzero(np.broadcast_to(rows, len(self.levels))).tolist():
            self.flag_row(row, level, reason)

    def flag_row(self, row: int, level: int, *reasons: str) -> None:
        self.levels[row] = max(self.levels[row], level)
        self.reasons[row] += [reason for reason in reasons if reason not in self.reasons[row]]


def answer(
    watched: Watched, window: Window, output: Output, settings: SensorSettings, lab: LabState | None
) -> Answers:
    """The window needs the watched model's lookback."""
    effects = watched.examine(window)
    noise = np.sqrt((effects.noise**2).sum(axis=1))
    estimates, clipped = _finished(effects.made, noise, output, settings)
    answers = Answers(estimates, np.zeros(len(window), np.int64), [[] for _ in range(len(window))])
    running = window.rows.running[window.at]
    answers.flag(~running, BAD, "the plant is not running")
    _flag_readings(answers, effects, noise, settings)
    answers.flag(running & lining_out(effects), UNCERTAIN, "the plant has not lined out since it stopped")
    if (made := effects.made).usual is not None and made.high is not None:
        unfamiliar = (made.high - made.y > _UNFAMILIAR * made.usual) & (answers.levels == GOOD)
        answers.flag(unfamiliar, UNCERTAIN, "the readings are unlike those that the model has learnt from")
    answers.flag(clipped, UNCERTAIN, f"the model's value lies outside the plausible range of {output.name}")
    answers.flag(
        watched.watch.notes.proving > 0,
        UNCERTAIN,
        "the lab has not yet confirmed the model after a miss or a silence",
    )
    if lab is not None:
        answers.flag(bool(lab.held), UNCERTAIN, f"a lab result for {output.name} is held")
        answers.flag(lab.is_silent(window.times), UNCERTAIN, "the lab has been silent far longer than usual")
    return answers


def lining_out(effects: Effects) -> Bools:
    """After a stop, for as long as it lasted, unless a label has come since.

    A stop is a gap in the rows, rows where `running` is false, or rows in which most instruments are far off.
    """
    watch, rows, at = effects.watched.watch, effects.screened.rows, effects.at
    if watch.norms is None or np.isnan(watch.norms.scale).all():  # too few rows to know the plant's pace
        return np.zeros(len(at), dtype=bool)
    faults, spacing = effects.screened.faults, int(watch.norms.spacing)
    dead = ((faults == Fault.FAR) | (faults == Fault.FROZEN)).sum(axis=1)
    stopped = ~rows.running | (dead >= max(3, faults.shape[1] / 2))
    steps = np.diff(rows.times, prepend=rows.times[0])
    gaps = steps > GAP * np.maximum(spacing, np.roll(steps, 1))
    restarts = np.flatnonzero(~stopped & (gaps | np.append(False, stopped[:-1])))
    if not len(restarts):
        return np.zeros(len(at), dtype=bool)
    last_run = np.maximum.accumulate(np.where(stopped, -1, np.arange(len(rows))))[restarts - 1]
    lasted = np.where(last_run < 0, np.inf, rows.times[restarts] - rows.times[last_run])
    longest = watch.notes.reach * spacing
    waits = np.clip(lasted, min(effects.watched.model.lookback * spacing, longest / 3), longest)
    until = np.maximum.accumulate(
        np.where(rows.times[restarts] > watch.notes.through, rows.times[restarts] + waits, -np.inf)
    )
    latest = np.searchsorted(restarts, at, side="right") - 1
    # What lies more than the lookback before a row may be the end of another row's lookback.
    return (
        (latest >= 0) & (rows.times[at] < until[latest]) & (at - restarts[latest] < effects.watched.lookback)
    )


def _flag_readings(answers: Answers, effects: Effects, noise: Floats, settings: SensorSettings) -> None:
    watched, faults = effects.watched, effects.screened.faults
    if not faults.any():
        return
    now, widths, tags = faults[effects.at], effects.half_widths[:, None], watched.tags
    critical = set(map(name_key, settings.critical))
    named = (now >= Fault.SHIFTED) & np.array(
        [name_key(tag.name) in critical for tag in tags[: now.shape[1]]], bool
    )
    answers.flag(named.any(axis=1), BAD, "a critical tag is faulty")
    lost = now >= Fault.UNIT
    known = np.array([span is not None for span in watched.watch.notes.ranges])
    too_few: Any = (lost | np.isnan(effects.screened.rows.x[effects.at, : len(known)]))[:, known].all(
        axis=1
    ) & lost.any(axis=1)
    if (lost & watched.reads).any():
        importance = watched.importance
        named |= lost & (importance > MATTERS * widths)
        too_few |= _most_is_lost(effects, lost) & named.any(axis=1)
    answers.flag(too_few, BAD, "too few tags are usable")
    named |= lost & too_few[:, None]
    noisy = 1.645 * noise > MATERIAL * widths[:, 0]
    named |= noisy[:, None] & (effects.noise >= effects.noise.max(axis=1, keepdims=True) / 3)
    if len(doubtful := np.flatnonzero(effects.doubt > MATERIAL * widths[:, 0])):
        doubts = effects.doubts_by_tag(doubtful)
        named[doubtful] |= (doubts >= doubts.max(axis=1, keepdims=True) / 3) & (doubts > 0)
    for row in np.flatnonzero(named.any(axis=1)).tolist():
        answers.flag_row(row, UNCERTAIN, *_reasons(effects, row, np.flatnonzero(named[row])))


def _most_is_lost(effects: Effects, lost: Bools) -> Bools:
    """Whether the lost tags, as far as the others cannot stand in for them, carry most of the model."""
    watched, norms = effects.watched, effects.watched.watch.norms
    importance = np.minimum(watched.importance, 1e150)
    unknown = np.ones(lost.shape)
    if norms is not None:
        # An estimate from the tag's own last reading will not last, so go by what the other tags can do.
        through_others = (lost[:, norms.neighbours[1]] * np.abs(norms.weights[1])).sum(axis=2)
        unknown = np.where(
            np.isnan(norms.scale), 1, np.minimum(np.hypot(norms.unexplained, through_others), 1)
        )
    return (lost * unknown) @ importance > importance.sum() / 2


def _reasons(effects: Effects, row: int, tags: Ints) -> Iterator[str]:
    screened, at = effects.screened, int(effects.at[row])
    for tag in tags.tolist():
        name, now = effects.watched.tags[tag].name, screened.faults[at, tag]
        worst = now or screened.faults[max(at - effects.watched.model.lookback, 0) : at + 1, tag].max()
        yield f"{name} {'is' if now else 'was recently'} {WORDS[Fault(worst)]}"
    if estimated := [effects.watched.tags[tag].name for tag in tags.tolist() if screened.error[at, tag]]:
        yield f"an estimate stands in for {', '.join(estimated)}"


def _finished(
    made: Estimates, noise: Floats, output: Output, settings: SensorSettings
) -> tuple[Estimates, Bools]:
    """With intervals that allow for estimated readings, all within `plausible`; and which were clipped."""
    if not output.numeric:
        return made, np.zeros(len(noise), dtype=bool)
    plausible, coverage = settings.plausible.get(output.name, (-np.inf, np.inf)), settings.auto.coverage
    y = np.clip(made.y, *plausible)
    if made.low is None or made.high is None:
        return replace(made, y=y), y != made.y
    widths = np.hypot((made.high - made.low) / 2, NormalDist().inv_cdf((1 + coverage) / 2) * noise)
    low, high = np.clip(y - widths, *plausible), np.clip(y + widths, *plausible)
    return Estimates(
        y, low, high, output.limits and _chances(y, widths, output.limits, coverage)
    ), y != made.y


def _chances(y: Floats, widths: Floats, limits: tuple[float, float], coverage: float) -> dict[str, Floats]:
    """Errors are taken to follow the Laplace distribution that agrees with the interval."""
    scale = np.maximum(widths / -np.log1p(-coverage), 1e-300)
    with np.errstate(over="ignore"):
        low, high = (np.array(limits)[:, None] - y) / scale
    below = np.where(low <= 0, np.exp(-np.abs(low)) / 2, 1 - np.exp(-np.abs(low)) / 2)
    above = np.where(high >= 0, np.exp(-np.abs(high)) / 2, 1 - np.exp(-np.abs(high)) / 2)
    return dict(zip(LEVELS, (below, np.maximum(1 - below - above, 0), above), strict=True))
