"""One output's predictions as they are served and scored: mended, widened, bounded and judged."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Values
from adaptsense.domain.names import name_key
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates
from adaptsense.quality.effects import Effects
from adaptsense.quality.finishing import finished
from adaptsense.quality.lab import LabState
from adaptsense.quality.screened import WORDS, Fault

QUALITIES = ("good", "uncertain", "bad")
GOOD, UNCERTAIN, BAD = range(3)
MATERIAL = 0.5
"""An effect of more than this share of the interval's half-width makes a prediction uncertain.

It is well below 1, since the size of a fault is only estimated.
"""
MATTERS = 0.15
"""A tag matters if its ordinary movements move the prediction by this share of the half-width."""
_UNFAMILIAR = 3  # times the usual interval
_ABOUT_A_TAG = re.compile(f"(.*) (?:is|was recently) (?:{'|'.join(WORDS.values())})", re.DOTALL)


@dataclass(frozen=True)
class Answers:
    estimates: Estimates
    levels: Ints  # by row, an index into QUALITIES
    reasons: list[list[str]]

    def flag(self, rows: Bools | bool, level: int, reason: str) -> None:
        every = range(len(self.levels) * rows) if isinstance(rows, bool) else rows.nonzero()[0].tolist()
        for row in every:
            self.flag_row(row, level, reason)

    def flag_row(self, row: int, level: int, *reasons: str) -> None:
        self.levels[row] = max(self.levels[row], level)
        self.reasons[row] += [reason for reason in reasons if reason not in self.reasons[row]]


def gathered(parts: Iterable[tuple[Ints, Answers]]) -> Answers:
    """One for all rows, from those for the rows at some positions."""
    positions, answers = zip(*parts, strict=True)
    if len(answers) == 1:
        return answers[0]
    order = np.concatenate(positions).argsort()

    def whole(pieces: list[Any]) -> Any:
        if isinstance(pieces[0], dict):
            return {state: whole([piece[state] for piece in pieces]) for state in pieces[0]}
        return None if pieces[0] is None else np.concatenate(pieces)[order]

    estimates = (
        whole([getattr(each.estimates, part.name) for each in answers]) for part in fields(Estimates)
    )
    reasons = [own for each in answers for own in each.reasons]
    return Answers(
        Estimates(*estimates), whole([each.levels for each in answers]), [reasons[row] for row in order]
    )


def answer(
    effects: Effects,
    output: Output,
    settings: SensorSettings,
    lab: LabState | None,
    grades: Values | None = None,
) -> Answers:
    """`grades` has the wanted rows', whose limits the probabilities go by."""
    screened, at, made = effects.screened, effects.at, effects.made
    estimates, clipped = finished(made, effects, output, settings, grades)
    answers = Answers(estimates, np.zeros(len(at), np.int64), [[] for _ in range(len(at))])
    running = screened.rows.running[at]
    answers.flag(~running, BAD, "the plant is not running")
    if screened.faults.any():
        _flag_readings(answers, effects, settings)
    answers.flag(running & screened.lining_out[at], UNCERTAIN, "the plant has not lined out since it stopped")
    if effects.checked.grade is not None:
        known = effects.checked.knows_grades(screened.rows.x[at])
        answers.flag(~known, UNCERTAIN, "the lab has measured this grade too seldom")
    if made.usual is not None and made.high is not None:
        unfamiliar = (made.high - made.y > _UNFAMILIAR * made.usual) & (answers.levels == GOOD)
        answers.flag(unfamiliar, UNCERTAIN, "the readings are unlike those that the model has learnt from")
    if made.disputed is not None:
        reason = f"the analyser of {output.name} has contradicted the model for longer than a calibration"
        answers.flag(made.disputed, UNCERTAIN, reason)
    answers.flag(clipped, UNCERTAIN, f"the model's value lies outside the plausible range of {output.name}")
    unproven = effects.checked.watch.notes.proving > 0
    answers.flag(unproven, UNCERTAIN, "the lab has not yet confirmed the model after a miss or a silence")
    if lab is not None:
        answers.flag(bool(lab.held), UNCERTAIN, f"a lab result for {output.name} is held")
        silent = lab.is_silent(screened.rows.times[at])
        answers.flag(silent, UNCERTAIN, "the lab has been silent far longer than usual")
    return answers


def _flag_readings(answers: Answers, effects: Effects, settings: SensorSettings) -> None:
    model, now, widths = effects.checked, effects.screened.faults[effects.at], effects.half_widths
    named = np.zeros(now.shape, bool)
    if critical := set(map(name_key, settings.critical)):
        listed = np.array([name_key(tag.name) in critical for tag in model.tags[: now.shape[1]]], bool)
        named = (now >= Fault.SHIFTED) & (now != Fault.RESTING) & listed
        answers.flag(named.any(axis=1), BAD, "a critical tag is faulty")
    if (lost := (now >= Fault.FAR) | (now == Fault.UNIT)).any():
        absent = lost | np.isnan(effects.screened.rows.x[effects.at, : now.shape[1]])
        too_few = absent[:, ~np.isnan(model.watch.bounds[0])].all(axis=1) & lost.any(axis=1)
        if (lost & model.reads).any():
            named |= lost & (model.importance > MATTERS * widths[:, None])
            too_few |= _most_is_lost(effects, lost) & named.any(axis=1)
        answers.flag(too_few, BAD, "too few tags are usable")
        named |= lost & too_few[:, None]
    if (noisy := effects.total_noise > MATERIAL * widths).any():
        named |= noisy[:, None] & _chief(effects.noise)
    if len(doubtful := np.flatnonzero(effects.doubt > MATERIAL * widths)):
        named[doubtful] |= _chief(effects.doubts_by_tag(doubtful))
    for row in np.flatnonzero(named.any(axis=1)).tolist():
        answers.flag_row(row, UNCERTAIN, *_reasons(effects, row, np.flatnonzero(named[row])))


def _chief(effects: Floats) -> Bools:
    """By row, the tags that have a good part of the largest effect."""
    return (effects >= effects.max(axis=1, keepdims=True) / 3) & (effects > 0)


def _most_is_lost(effects: Effects, lost: Bools) -> Bools:
    """Whether the lost tags, as far as the others cannot stand in for them, carry most of the model."""
    reference, importance = effects.checked.reference, np.minimum(effects.checked.importance, 1e150)
    # An estimate from the tag's own last reading will not last, so go by what the other tags can do.
    through_others = (lost[:, reference.neighbours] * np.abs(reference.weights)).sum(axis=2)
    unknown = np.where(reference.checked, np.minimum(np.hypot(reference.unexplained, through_others), 1), 1)
    return (lost * unknown) @ importance > importance.sum() / 2


def _reasons(effects: Effects, row: int, tags: Ints) -> Iterator[str]:
    """One for each tag."""
    model, faults, at = effects.checked, effects.screened.faults, int(effects.at[row])
    for tag in tags.tolist():
        now = faults[at, tag]
        worst = now or faults[max(at - model.model.lookback, 0) : at + 1, tag].max() or faults[:at, tag].max()
        yield f"{model.tags[tag].name} {'is' if now else 'was recently'} {WORDS[Fault(worst)]}"
    if model.watch.notes.mends and ((faults[at] >= Fault.FAR) & model.reference.checked)[tags].any():
        yield "an estimate stands in for each lost reading"


def reasons_of(outputs: Iterable[list[str]]) -> list[str]:
    """One row's reasons for all outputs. Where they find different faults in a tag, the first is given."""
    by_subject: dict[str, str] = {}
    for reason in (reason for reasons in outputs for reason in reasons):
        about_tag = _ABOUT_A_TAG.fullmatch(reason)
        by_subject.setdefault(about_tag[1] if about_tag else reason, reason)
    return list(by_subject.values())
