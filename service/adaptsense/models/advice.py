"""What a model's history says about settings that the sensor lacks."""

import numpy as np

from adaptsense.domain.analysers import looks_like_analyser
from adaptsense.domain.data import SECOND, Window
from adaptsense.domain.strategy import Step
from adaptsense.models.history import History
from adaptsense.models.learners import Regression
from adaptsense.models.panel import Panel

_FROM, _JUDGED = 40, 300  # labels
_AROUND = 3600 * SECOND  # to either side of a sample, over which the plant's change is measured
_GROWTH = 1.45  # of the misses, from the calmest third of the samples to the liveliest
_SURE = 2.7  # standard deviations of a rank correlation


def advice(step: Step, history: History, panel: Panel) -> list[str]:
    """`step` is on the scales."""
    settings, window = step.settings, history.examples.window
    if not step.output.numeric or step.output.name in settings.analysers:
        return []
    found = []
    if tag := looks_like_analyser(window.rows, window.at, history.examples.y, step.tags):
        found.append(
            f"{tag} looks like an analyser of {step.output.name}. "
            "If it is, name it in the setting `analysers`. "
            "As an ordinary tag it hides the other tags' gains, and its calibration gas can be believed."
        )
    if not settings.sample_window and not settings.lot and (growth := _growth_of_misses(history, panel)):
        found.append(
            f"Misses are {growth:.1f} times as large while the plant moves fast as while it is calm. "
            "If samples are not drawn at their logged times, say how far off they may be in `sample_window`."
        )
    return found


def _growth_of_misses(history: History, panel: Panel) -> float | None:
    """With the plant's rate of change, if that is clear. A linear learner tells both."""
    examples, spacing = history.examples[-_JUDGED:], int(panel.lags.spacing)
    linear = (each for each in panel.learners if isinstance(each, Regression) and each.reads.any())
    learner, rows, away = next(linear, None), examples.window.rows, round(_AROUND / spacing)
    if learner is None or len(examples) < _FROM or examples.window.spans is not None:
        return None
    # Samples that lie close together are drawn by an instrument, and without times there is no window.
    if not away or np.median(np.diff(examples.window.times)) < 2 * _AROUND:
        return None
    at = np.clip(examples.window.at[:, None] + away * np.arange(-1, 2), 0, len(rows) - 1)
    whole = (np.abs(rows.times[at] - examples.window.times[:, None]) <= 2 * _AROUND).all(axis=1)
    if whole.sum() < _FROM:
        return None
    features = panel.lags.features(Window(rows, at[whole].ravel()))
    scores = learner.scores(np.tensordot(features, learner.reads), rows.times[at[whole].ravel()])
    made = panel.coding.decode(scores[:, None])[:, 0, 0] + panel.signed_part(features)
    made = made.reshape(-1, 3)
    residuals, rates = examples.y[whole] - made[:, 1], np.ptp(made, axis=1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(residuals, 4, "reflect"), 9)
    misses = np.abs(residuals - np.median(np.delete(around, 4, axis=1), axis=1))
    calm, _, lively = (part.mean() for part in np.array_split(misses[rates.argsort(kind="stable")], 3))
    if not (lively > _GROWTH * calm > 0 and np.ptp(rates)):
        return None
    sure = np.asarray(np.corrcoef(np.argsort([rates, misses]).argsort()))[0, 1] * np.sqrt(len(rates))
    return float(lively / calm) if sure > _SURE else None
