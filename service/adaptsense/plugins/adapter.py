"""A strategy from a scikit-learn or River estimator, with our lags, bias update and intervals around it."""

import hashlib
import threading
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone, is_classifier

from adaptsense.domain.data import Floats, Values
from adaptsense.domain.problems import Failure, reason_of
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, Step, Strategy, Traits
from adaptsense.models.designs import NO_TAGS, Arrays, Design, Estimator
from adaptsense.models.weka.cache import Cache
from adaptsense.online.strategies.adaptive import Adaptive, Progress

_MOST_ROWS = 5000
_FITTED = 64  # estimators that stay in memory


def from_estimator(
    estimator: Any, *, lags: Literal["present", "selected", "bands", "filtered"] = "filtered"
) -> Strategy:
    """`estimator` is not fitted itself; copies are. A classifier predicts states, and a regressor numbers.

    It gets scaled columns without gaps. With "filtered" lags there is one for each tag that matters, already
    delayed and smoothed; "selected" gives a few lags of each, "bands" means over all lags, "present" no lags.
    """
    return _Adapted(Design(type(estimator).__name__, "outside", lags, estimator=_Refitted(estimator)))


class _Refitted:
    """A model's arrays are its training table, so nothing is pickled.

    Each process fits its own copy to that.
    """

    def __init__(self, template: Any) -> None:
        self._template, self._river = template, hasattr(template, "learn_one")
        if not (self._river or hasattr(template, "fit")):
            raise TypeError("expected a scikit-learn or River estimator")
        self.classifies = hasattr(template, "predict_proba_one") if self._river else is_classifier(template)
        self._fitted, self._lock = Cache[Any](_FITTED, _FITTED), threading.Lock()

    def rows(self, x: Floats, y: Values) -> int:
        return min(len(y), _MOST_ROWS)

    def fit(self, x: Floats, y: Values) -> Arrays:
        arrays: Arrays = {"x": x.astype(np.float32), "y": y}
        if y.dtype == object:
            arrays["states"], arrays["y"] = np.unique(y.astype(str), return_inverse=True)
        digest = hashlib.sha256(arrays["x"].tobytes() + arrays["y"].tobytes()).digest()
        arrays["digest"] = np.frombuffer(digest, np.uint8)
        self.predict(arrays, x[:1])  # so that an estimator which cannot learn these fails now
        return arrays

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        y, states = arrays["y"], np.arange(len(arrays.get("states", ())))
        if not np.ptp(y) or not len(x):  # many estimators refuse a single class, or no rows
            return np.ones((len(x), len(states))) if len(states) else np.full(len(x), y[0])
        try:
            made = self._predicted(self._copy(arrays), x, states)
        except Exception as error:
            raise Failure("failed", f"{type(self._template).__name__} failed: {reason_of(error)}") from error
        return np.nan_to_num(made, nan=0 if len(states) else float(np.median(y)))

    def _predicted(self, fitted: Any, x: Floats, states: Any) -> Floats:
        if self._river:
            rows = [dict(enumerate(row)) for row in x.tolist()]
            if not len(states):
                return np.array([fitted.predict_one(row) for row in rows], dtype=float)
            return np.array(
                [[own.get(state, 0) for state in states] for own in map(fitted.predict_proba_one, rows)],
                dtype=float,
            )
        if len(states) and hasattr(fitted, "predict_proba"):
            return fitted.predict_proba(x)
        made = np.ravel(fitted.predict(x))
        return (made[:, None] == states if len(states) else made).astype(float)

    def _copy(self, arrays: Arrays) -> Any:
        key = arrays["digest"].tobytes().hex()
        with self._lock:
            fitted = self._fitted.get(key)
        if fitted is None:
            x, y = arrays["x"].astype(float), arrays["y"]
            if self._river:
                fitted = self._template.clone()
                for row, label in zip(x.tolist(), y.tolist(), strict=True):
                    fitted.learn_one(dict(enumerate(row)), label)
            else:
                fitted = clone(self._template)
                params = fitted.get_params().items()
                unseeded = [name for name, value in params if name.endswith("random_state") and value is None]
                fitted.set_params(**dict.fromkeys(unseeded, 0)).fit(x, y)
            with self._lock:
                self._fitted.put(key, fitted, 1)
        return fitted


class _Adapted(Adaptive[None]):
    def __init__(self, design: Design) -> None:
        self._design = replace(design, updates=(0, 1, 6, 48))

    def traits(self, settings: SensorSettings) -> Traits:
        classifies = getattr(self._design.estimator, "classifies", False)
        task: Any = "classify" if classifies else "regress"
        return Traits(gathers=False, incremental=True, keeps_signs=True, task=task)

    def first_choice(self, step: Step) -> None:
        return None

    def choice_of(self, model: Model) -> None:
        return None

    def designs(self, step: Step, choice: None) -> list[Design]:
        return [NO_TAGS, self._design]

    def estimator(self) -> Estimator | None:
        return self._design.estimator

    def is_due(self, progress: Progress, step: Step) -> bool:
        return progress.labels - progress.fitted >= min(progress.fitted / 10, step.settings.min_rows)
