"""Tags that only echo another one, which an analyser's many values can tell from the one that acts."""

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.strategy import Step
from adaptsense.models.feature_selection import choose
from adaptsense.models.history import History

_FROM, _JUDGED = 150, 1500  # labels
_TOGETHER = 0.9  # a correlation
_MOST_ECHOES = 12  # that are tried
_NEEDED = 1.1  # the factor on the errors' variance that leaving a tag out must cost, for it to stay


def twins(step: Step) -> list[int]:
    """The columns that add nothing to a tag with which they move. They would share its gain.

    They are found by backward elimination, on the labels' changes.
    """
    history = History.read(step, _JUDGED)
    features, y = history.features, history.examples.y
    if len(y) < _FROM or not features.shape[1]:
        return []
    choice, now = choose(features, y[:, None]), features[:, :, 0]
    chosen = choice.channels[choice.terms.any(axis=(1, 2))]
    now = (now - now.mean(axis=0)) / (now.std(axis=0) + 1e-12)
    together = np.abs(now.T @ now) / len(now) - np.eye(now.shape[1])
    closeness = together[chosen].max(axis=0, initial=0)
    closest = np.argsort(-closeness, kind="stable")[:_MOST_ECHOES]
    kept, dropped = np.union1d(chosen, closest[closeness[closest] > _TOGETHER]).tolist(), []
    free = (history.signs == 0) & np.isnan(history.lags.codes)
    x, y = np.diff(features[:, :, : choice.bands], axis=0), np.diff(y)
    y = np.clip(y, *np.quantile(y, [0.005, 0.995]))
    while paired := [each for each in kept if free[each] and together[each, kept].max() > _TOGETHER]:
        without = {each: _variance(x[:, [other for other in kept if other != each]], y) for each in paired}
        weakest = min(paired, key=without.__getitem__)
        if without[weakest] >= _NEEDED * _variance(x[:, kept], y):
            break
        kept.remove(weakest)
        dropped.append(int(history.lags.columns[weakest]))
    return sorted(dropped)


def _variance(features: Floats, y: Floats) -> float:
    """Of what a regression leaves. It is 0 with too few labels to tell, so that no tag is dropped."""
    x = features.reshape(len(y), -1)
    if len(y) < 2 * x.shape[1]:
        return 0
    left = y - x @ np.linalg.solve(x.T @ x + 1e-6 * np.eye(x.shape[1]), y @ x)
    return float(left @ left) / (len(y) - x.shape[1])
