"""What a version tells its users: its candidates, the tags and lags that matter, and any warning."""

from collections.abc import Sequence

import numpy as np

from adaptsense.core.data import Floats, Json, Tag
from adaptsense.core.settings.auto import AutoSettings
from adaptsense.strategies.auto.bias import UPDATES
from adaptsense.strategies.auto.forecast import Forecast
from adaptsense.strategies.auto.learners import DESIGNS
from adaptsense.strategies.auto.state import State
from adaptsense.strategies.auto.weights import LAST_VALUE, MEAN

_SHOWN_WEIGHT = 0.01
_SHOWN_IMPORTANCE = 0.03
_SHOWN_EFFECT = 0.1  # as a share of the blend's error
_CLEAR_LEAD = 0.95  # the blend beats a reference if its error is below this share of the reference's
_ENOUGH = 10  # scored labels, before any verdict


def describe(state: State, forecast: Forecast, tags: Sequence[Tag], settings: AutoSettings) -> Json:
    """Weights are those for a row as far from the latest label as the last batch's rows were."""
    weights = state.weights(settings)
    usual = np.array([forecast.origin + int(state.track.ahead)])
    weights = forecast.at(weights.reshape(len(weights), -1), usual)[0]
    errors = state.track.errors
    candidates = [
        {
            "name": _name(index),
            "weight": round(float(weights[index]), 4),
            "error": float(errors[index]) if state.track.mass else None,
        }
        for index in np.argsort(-weights, kind="stable").tolist()
        if weights[index] >= _SHOWN_WEIGHT or index == LAST_VALUE
    ]
    shares = weights.reshape(-1, len(UPDATES)).sum(axis=1)
    used = _tags(state, shares, tags)
    blend = f"{len(candidates)} candidates, led by {candidates[0]['name']}"
    return {
        "summary": f"{blend}; {len(used)} of {len(tags)} tags matter"
        if weights[LAST_VALUE] < 1
        else "last-value",
        "candidates": candidates,
        "tags": used,
        "warnings": _warnings(state),
    }


def _name(candidate: int) -> str:
    if candidate in (MEAN, LAST_VALUE):
        return "mean" if candidate == MEAN else "last-value"
    learner, update = divmod(candidate, len(UPDATES))
    name = DESIGNS[learner].name if learner < len(DESIGNS) else "searched pipeline"
    return f"{name} + {UPDATES[update]}" if update else name


def _tags(state: State, shares: Floats, tags: Sequence[Tag]) -> list[Json]:
    """A tag's importance is its share of how far tags move the prediction; its lag is in rows."""
    panel, shares = state.panel, shares[: len(DESIGNS)]
    edges, columns = panel.lags.edges, panel.lags.columns
    effects = shares @ panel.effects
    responses = np.abs(np.tensordot(shares, panel.learners.coefficients, 1)).sum(axis=2)
    responses += effects[:, None] * panel.learners.curved.max(axis=2, initial=0)
    responses[:, 0] += 1e-12
    peaks = (responses / np.sqrt(np.diff(edges))).argmax(axis=1)
    error = state.track.errors[-1] / (panel.coding.slopes.item() if panel.coding.numeric else 1)
    least = max(_SHOWN_IMPORTANCE * effects.sum(), _SHOWN_EFFECT * error, 1e-6)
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


def _warnings(state: State) -> list[str]:
    track, warnings = state.track, []
    errors = track.errors
    if track.mass < _ENOUGH:
        warnings.append("Too few labels have been scored to tell how good the predictions are.")
    elif errors[-1] >= _CLEAR_LEAD * min(errors[MEAN], errors[LAST_VALUE]):
        reference = "repeating the last lab value" if errors[LAST_VALUE] <= errors[MEAN] else "the mean"
        warnings.append(f"Nothing clearly beats {reference}: the tags have said little about recent labels.")
    if track.rise:
        warnings.append(
            f"The error has risen to {track.rise:.1f} times its earlier level, and has stayed there. "
            "Check the instruments, the lab and the way the plant is run."
        )
    return warnings
