"""A lab result settles whether a step or a freeze was the instrument's or the plant's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Bools, Floats, Rows
from adaptsense.quality.effects import Effects
from adaptsense.quality.quality import MATTERS
from adaptsense.quality.screened import Fault, by_steps, span_of
from adaptsense.quality.watch import PROVEN, Finding

_PATIENCE = 6  # labels, after which a far reading that none of them spoke against is believed


def settled(
    effects: Effects, rows: Rows, findings: Sequence[Finding], label: float | None
) -> tuple[list[Finding], Floats]:
    """The findings that stand after the label of the last wanted row, and the readings that prove true.

    `rows` are the screened rows as they came. A label that is a state, given as None, is too coarse to vote.
    """
    now = effects.screened.faults[effects.at[-1]]
    lasting = [finding for finding in findings if finding.end is None]
    # Of a tag's steps, the label can speak only for the latest.
    latest = {finding.tag: finding for finding in lasting if finding.kind != "frozen"}
    steps = [f for f in latest.values() if f.votes < 2 * PROVEN and now[f.tag] < Fault.FROZEN]
    others = [finding for finding in findings if finding.votes and finding not in steps]
    trial = _Trial(effects, rows, by_steps(rows, effects.checked.watch, others)[0], steps, label)
    kept, true = [finding for finding in findings if finding.end is not None], list[Finding]()
    for finding in lasting:
        if finding.kind == "frozen":
            votes = finding.votes + 1 if trial.confirms_freeze(finding) else 0
            kept.append(replace(finding, votes=votes, labels=finding.labels + 1))
        elif after := trial.judged(finding) if finding in steps else finding:
            kept.append(replace(after, labels=finding.labels + 1))
        else:
            true.append(finding)
    return kept, np.where(trial.cells(*true), trial.readings, np.nan)


@dataclass(frozen=True)
class _Trial:
    """One label beside what the model predicts with and without the steps."""

    effects: Effects
    rows: Rows
    readings: Floats  # without the steps' corrections
    steps: Sequence[Finding]
    label: float | None

    def cells(self, *findings: Finding) -> Bools:
        chosen = np.zeros(self.readings.shape, dtype=bool)
        for finding in findings:
            chosen[span_of(finding, self.rows.times)] = True
        return chosen & ~np.isnan(self.readings)

    def miss(self, *true: Finding) -> float:
        """The label less the prediction, if these findings' readings are true and the other steps are not."""
        if self.label is None:
            return 0
        values, last = self.readings.copy(), np.array([len(self.effects.at) - 1])
        for step in (step for step in self.steps if step not in true):
            values[:, step.tag] = step.corrected(values[:, step.tag])
        return self.label - float(self.effects.with_values(values, self.cells(*self.steps, *true), last).y[0])

    def confirms_freeze(self, freeze: Finding) -> bool:
        """A label says nothing about a tag that does not matter."""
        width = float(self.effects.half_widths[-1])
        telling = self.effects.checked.importance[freeze.tag] > MATTERS * width or freeze.votes > PROVEN
        return self.label is not None and telling and abs(self.miss(freeze)) <= width

    def judged(self, step: Finding) -> Finding | None:
        """None if its readings are to be believed."""
        effects, at = self.effects, int(self.effects.at[-1])
        if_false, if_own = self.miss(), self.miss(step)
        if_true = min(abs(if_own), abs(self.miss(*self.steps)) if len(self.steps) > 1 else np.inf)
        telling = abs(if_false - if_own) > effects.half_widths[-1]
        span = span_of(step, self.rows.times)
        if telling and abs(if_false) < if_true / 2:
            return replace(step, votes=step.votes + 1, gain=_gain(effects, step, self.readings[span]))
        if telling and if_true < abs(if_false):
            return None
        if step.votes:  # the model has grown used to the correction
            return replace(step, votes=step.votes + 1)
        if effects.screened.faults[at, step.tag] == Fault.FAR:
            return step if step.labels + 1 < _PATIENCE else None
        # The first label may have come before the step could reach the target.
        return step if not step.labels and at - span[0].start <= effects.checked.model.lookback else None


def _gain(effects: Effects, finding: Finding, readings: Floats) -> float:
    """A new unit or span also changes the size of a tag's ordinary steps, where an offset does not."""
    reference = effects.checked.reference
    changes: Floats = np.abs(np.diff(readings))
    changes = changes[~np.isnan(changes)]
    if len(changes) < 30 or not reference.step[finding.tag]:
        return finding.gain
    ratio = float(np.quantile(changes, 0.75) / (reference.step[finding.tag] * reference.scale[finding.tag]))
    tolerance = 2.5 / np.sqrt(len(changes))
    proportional = finding.after / finding.before if finding.before else 0
    if ratio <= 0:
        return finding.gain
    if proportional > 0 and abs(np.log(ratio / proportional)) < min(tolerance, abs(np.log(ratio))):
        return proportional
    return ratio if abs(np.log(ratio)) > tolerance else 1
