"""Tags that only echo another one, which an analyser's many values can tell from the one that acts."""

import numpy as np

from adaptsense.domain.data import Bools, Floats
from adaptsense.domain.strategy import Step
from adaptsense.models.feature_selection import choose
from adaptsense.models.history import History

_FROM, _JUDGED = 150, 1500  # labels
_TOGETHER = 0.9  # a correlation
_NEEDED = 1.04  # the factor on the error that leaving a tag out must cost


def twins(step: Step) -> list[int]:
    """The columns that add nothing to a chosen tag with which they move. They would share its gain."""
    history = History.read(step, _JUDGED)
    if len(history.examples) < _FROM or not len(history.lags.columns):
        return []
    chosen, now = history.signs != 0, history.features[:, :, 0]
    chosen[_needed(history.features, history.examples.y)] = True
    now = (now - now.mean(axis=0)) / (now.std(axis=0) + 1e-12)
    echoes = (np.abs(now.T @ now[:, chosen]) > _TOGETHER * len(now)).any(axis=1)
    return sorted(history.lags.columns[echoes & ~chosen & np.isnan(history.lags.codes)].tolist())


def _needed(features: Floats, y: Floats) -> list[int]:
    """The selected channels without which the labels' changes are clearly harder to explain."""
    choice, changes = choose(features, y[:, None]), np.diff(y)
    terms = np.concatenate([choice.terms, choice.curved], axis=2)
    x = np.diff(np.tensordot(features[:, choice.channels, : choice.bands], terms), axis=0)

    def left(used: Bools) -> float:
        return float(np.abs(changes - x[:, used] @ np.linalg.lstsq(x[:, used], changes)[0]).sum())

    least = left(np.ones(x.shape[1], bool))
    by_channel = zip(choice.channels.tolist(), terms.any(axis=1), strict=True)
    return [channel for channel, own in by_channel if own.any() and left(~own) > _NEEDED * least]
