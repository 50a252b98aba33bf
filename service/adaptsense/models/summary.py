"""What a version tells its users: its candidates, the tags and lags that matter, and any warning."""

from collections.abc import Sequence

import numpy as np

from adaptsense.domain.data import Floats, Json, Tag
from adaptsense.models.bias import name_of
from adaptsense.models.designs import USUAL_COURSE, Design
from adaptsense.models.forecast import Forecast
from adaptsense.models.state import State
from adaptsense.models.weights import LAST_VALUE, MEAN

_SHOWN_WEIGHT = 0.01
_SHOWN_IMPORTANCE = 0.03
_SHOWN_EFFECT = 0.1  # as a share of the blend's error
_CLEAR_LEAD = 0.95  # the blend beats a reference if its error is below this share of the reference's
_ENOUGH = 10  # scored labels, before any verdict


def describe(state: State, forecast: Forecast, tags: Sequence[Tag], designs: Sequence[Design]) -> Json:
    """Weights are those for a row as far from the latest label as the last batch's rows were."""
    usual = np.array([forecast.origin + int(state.track.ahead)])
    weights = forecast.at(state.weights, usual)[0]
    errors, by_course = state.track.errors, designs[0] == USUAL_COURSE
    if by_course:  # it holds two places, and is shown once
        weights[LAST_VALUE], weights[MEAN] = weights[LAST_VALUE] + weights[MEAN], 0
    candidates = [
        {
            "name": _name(state, index, designs),
            "weight": round(float(weights[index]), 4),
            "error": float(f"{errors[index]:.5g}") if state.track.mass else None,
        }
        for index in np.argsort(-weights, kind="stable").tolist()
        if weights[index] >= _SHOWN_WEIGHT or index == LAST_VALUE
    ]
    used = _tags(state, forecast.at(forecast.shares, usual)[0], tags)
    blend = f"{len(candidates)} candidates, led by {candidates[0]['name']}"
    return {
        "summary": f"{blend}; {len(used)} of {len(tags)} tags matter"
        if len(weights) == 1 or by_course or weights[LAST_VALUE] < 1
        else "last-value",
        "candidates": candidates,
        "tags": used,
        "warnings": _warnings(state, by_course),
    }


def _name(state: State, candidate: int, designs: Sequence[Design]) -> str:
    learner, update = state.candidates[candidate].tolist()
    if designs[learner].kind == "median" and update in (0, 1):
        return "last-value" if update else "mean"
    return f"{designs[learner].name} + {name_of(update)}" if update else designs[learner].name


def _tags(state: State, shares: Floats, tags: Sequence[Tag]) -> list[Json]:
    """A tag's importance is its share of how far tags move the prediction; its lag is in rows."""
    panel = state.panel
    edges, columns = panel.lags.edges, panel.lags.columns
    effects = shares @ panel.effects
    responses = np.tensordot(shares, [_unit(each.lag_weights) for each in panel.learners], 1) + _unit(
        np.abs(panel.signed)
    )
    responses[:, 0] += 1e-12
    peaks = (responses / np.sqrt(np.diff(edges))).argmax(axis=1)
    faint = 1e-6 * (panel.coding.slopes.item() if panel.coding.numeric else 1)
    least = max(_SHOWN_IMPORTANCE * effects.sum(), _SHOWN_EFFECT * state.track.errors[-1], faint)
    used = []
    for column in np.unique(columns).tolist():
        own = effects * (columns == column)
        if own.sum() > least:
            band = peaks[own.argmax()]
            lag = int(edges[band] + edges[band + 1] - 1) // 2
            used.append(
                {
                    "tag": tags[column].name,
                    "lag": lag,
                    "importance": round(own.sum() / effects.sum(), 3).item(),
                }
            )
    return sorted(used, key=lambda tag: -tag["importance"])


def _unit(weights: Floats) -> Floats:
    return weights / (weights.sum() + 1e-300)


def _warnings(state: State, by_course: bool) -> list[str]:
    track, warnings = state.track, []
    errors = track.errors
    if len(state.candidates) == 1:  # it never adapts, so it has no record
        return []
    if track.mass < _ENOUGH:
        warnings.append("Too few labels have been scored to tell how good the predictions are.")
    elif errors[-1] >= _CLEAR_LEAD * min(errors[MEAN], errors[LAST_VALUE]):
        reference = "repeating the last lab value" if errors[LAST_VALUE] <= errors[MEAN] else "the mean"
        reference = "the usual course of a lot" if by_course else reference
        warnings.append(f"Nothing clearly beats {reference}: the tags have said little about recent labels.")
    if track.rise:
        warnings.append(
            f"The error has risen to {track.rise:.1f} times its earlier level, and has stayed there. "
            "Check the instruments, the lab and the way the plant is run."
        )
    return warnings
