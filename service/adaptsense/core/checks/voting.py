"""A lab result settles whether a step or a freeze was the instrument's or the plant's."""

from dataclasses import replace

import numpy as np

from adaptsense.core.checks.effects import Effects
from adaptsense.core.checks.screening import Fault
from adaptsense.core.checks.watch import PROVEN, Finding
from adaptsense.core.data import Bools, Floats, Rows

_PATIENCE = 6  # labels, after which a far reading that none of them spoke against is believed


def voted(effects: Effects, rows: Rows, label: float | None) -> tuple[list[Finding], Floats]:
    """The findings that stand after the label of the last wanted row, and the readings that prove true.

    `rows` are the readings as they came. A label that is a state, given as None, is too coarse to vote.
    """
    screened, last = effects.screened, np.array([len(effects.at) - 1])
    at, raw = int(effects.at[-1]), screened.base.copy()
    width, now = float(effects.half_widths[-1]), screened.faults[at]
    lasting = [finding for finding in screened.findings if finding.end is None]
    # Of a tag's steps, the label can speak only for the latest.
    latest = {f.tag: f for f in sorted(lasting, key=lambda finding: finding.start) if f.kind != "frozen"}
    steps = [f for f in latest.values() if f.votes < 2 * PROVEN and now[f.tag] < Fault.FROZEN]
    for step in filter(lambda step: step.is_confirmed, steps):
        raw[:, step.tag] = rows.x[:, step.tag]

    def cells(*findings: Finding) -> Bools:
        chosen = np.zeros(raw.shape, dtype=bool)
        for finding in findings:
            chosen[rows.times >= finding.start, finding.tag] = True
        return chosen & ~np.isnan(raw)

    corrected = raw.copy()
    for step in steps:
        corrected[:, step.tag] = step.corrected(raw[:, step.tag])

    def error(*true: Finding) -> float:
        """The label less the prediction, if these findings' readings are true and the other steps are not."""
        values = np.where(cells(*true), raw, corrected)
        return (
            label - float(effects.with_values(values, cells(*steps, *true), last).y[0])
            if label is not None
            else 0
        )

    if_false, if_true = (error(), error(*steps)) if steps else (0, 0)
    kept, accepted = (
        [finding for finding in screened.findings if finding.end is not None],
        np.zeros(raw.shape, bool),
    )
    for finding in lasting:
        counted = replace(finding, labels=finding.labels + 1)
        if finding.kind == "frozen":
            matters = effects.watched.reads[finding.tag] and effects.noise[-1, finding.tag] > width / 4
            tested = label is not None and (matters or finding.votes > PROVEN)
            counted = replace(
                counted, votes=finding.votes + 1 if tested and abs(error(finding)) <= width else 0
            )
        elif finding in steps:
            own = if_true if len(steps) == 1 else error(finding)
            if abs(if_false - own) > width and abs(if_false) < min(abs(own), abs(if_true)) / 2:
                counted = replace(
                    counted,
                    votes=finding.votes + 1,
                    gain=_gain(effects, finding, raw[rows.times >= finding.start, finding.tag]),
                )
            elif _is_true(
                effects,
                finding,
                rows,
                abs(if_false - own) > width,
                min(abs(own), abs(if_true)) < abs(if_false),
            ):
                accepted |= cells(finding)
                continue
            elif finding.votes:  # the model has grown used to the correction
                counted = replace(counted, votes=finding.votes + 1)
        kept.append(counted)
    return kept, np.where(accepted, raw, np.nan)


def _is_true(effects: Effects, finding: Finding, rows: Rows, telling: bool, favoured: bool) -> bool:
    """Whether to believe the readings after a step, given a label that did not clearly speak against them."""
    if telling and favoured:
        return True
    if finding.votes:
        return False
    at = int(effects.at[-1])
    if effects.screened.faults[at, finding.tag] == Fault.FAR:
        return finding.labels + 1 >= _PATIENCE
    # The first label may have come before the step could reach the target.
    return (
        finding.labels > 0
        or at - int(np.searchsorted(rows.times, finding.start)) > effects.watched.model.lookback
    )


def _gain(effects: Effects, finding: Finding, readings: Floats) -> float:
    """A new unit or span also changes the size of a tag's ordinary steps, where an offset does not."""
    norms = effects.watched.watch.norms
    changes: Floats = np.abs(np.diff(readings))
    changes = changes[~np.isnan(changes)]
    if norms is None or len(changes) < 30 or not norms.step[finding.tag]:
        return finding.gain
    ratio = float(np.quantile(changes, 0.75) / (norms.step[finding.tag] * norms.scale[finding.tag]))
    tolerance = 2.5 / np.sqrt(len(changes))
    proportional = finding.after / finding.before if finding.before else 0
    if ratio <= 0:
        return finding.gain
    if proportional > 0 and abs(np.log(ratio / proportional)) < min(tolerance, abs(np.log(ratio))):
        return proportional
    return ratio if abs(np.log(ratio)) > tolerance else 1
