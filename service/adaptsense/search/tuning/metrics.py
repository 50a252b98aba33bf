"""The losses that a search can minimise. None is ever negative."""

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import NUMERIC_METRICS, Metric, SearchSettings

_LEAST_PROBABILITY = 1e-6


def metric_of(numeric: bool, settings: SearchSettings) -> Metric:
    metric = settings.metric or ("mae" if numeric else "error-rate")
    if (metric in NUMERIC_METRICS) != numeric:
        raise BadInput(f"the metric {metric} is not for {'numbers' if numeric else 'states'}")
    return metric


def loss(metric: Metric, y: Floats, predicted: Floats) -> float:
    """`y` holds numbers, or indexes into the columns of probabilities. `kappa` gives 1 minus kappa."""
    if metric == "mae":
        return float(np.abs(predicted - y).mean())
    if metric == "rmse":
        return float(np.sqrt(((predicted - y) ** 2).mean()))
    true, chosen = y.astype(int), predicted.argmax(axis=1)
    if metric == "log-loss":
        return float(-np.log(predicted[np.arange(len(y)), true].clip(_LEAST_PROBABILITY, 1)).mean()) + 0.0
    wrong = true != chosen
    counts = np.bincount(true, minlength=predicted.shape[1])
    if metric == "balanced-error":
        return float((np.bincount(true, wrong, len(counts))[counts > 0] / counts[counts > 0]).mean())
    if metric == "kappa" and wrong.any():
        return float(wrong.mean() / (1 - counts @ np.bincount(chosen, minlength=len(counts)) / len(y) ** 2))
    return float(wrong.mean())
