"""The search in the paper's space, as scikit-learn estimators."""

from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from adaptsense.domain.data import Floats, Ints, Values
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.library.inputs import explained
from adaptsense.models.pipelines.checks import check_search
from adaptsense.models.pipelines.commands import command_line
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.plain import Plain
from adaptsense.settings import installation

_TIMES = ("datetime64", "datetime", "date", "period", "timedelta64", "timedelta")
_INPUT = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@cache
def _engine() -> Engine:
    """One for the process, so that an estimator holds only arrays and can be cloned or sent elsewhere."""
    site = installation()
    return Engine(workers=site.workers, heap_mb=site.heap_mb, jars=site.jars)


def _time_order(*inputs: Any) -> Ints | None:
    """The rows' positions from the earliest to the latest, if the index of an input holds times."""
    indexes = (each.index for each in inputs if isinstance(each, pd.DataFrame | pd.Series))
    for level in (index.get_level_values(at) for index in indexes for at in range(index.nlevels)):
        times = level
        if level.inferred_type == "string" and level.str.match(r"\d{4}-\d\d-\d\d").all():
            times = pd.to_datetime(level, format="ISO8601", utc=True, errors="coerce")
        if times.inferred_type in _TIMES:
            return np.argsort(pd.Series(times).rank(na_option="top").to_numpy(), kind="stable")
    return None


class _Search(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        seconds: float = 60,
        *,
        trials: int | None = None,
        metric: str | None = None,
        validation: str | None = None,
        folds: int | None = None,
        only: dict[str, list[str]] | None = None,
        exclude: list[str] | None = None,
        start: Any = None,
        engine: str = "smac",
        random_state: Any = 0,
    ) -> None:
        self.seconds, self.trials, self.metric, self.validation = seconds, trials, metric, validation
        self.folds, self.only, self.exclude, self.start = folds, only, exclude, start
        self.engine, self.random_state = engine, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.trials is None  # how far a search gets in its seconds varies
        return tags

    def _search(self, x: Floats, y: Values, order: Ints | None) -> None:
        given = {name: value for name, value in self.get_params().items() if value is not None}
        # Shuffled folds would let a pipeline copy the labels of a row's neighbours in time.
        if order is not None and given.setdefault("validation", "time-ordered") == "time-ordered":
            x, y = x[order], y[order]
        seconds, seed = given.pop("seconds"), given.pop("random_state", None)
        seed = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31 - 1)
        with explained():
            settings = SearchSettings(**given, initial_seconds=seconds, seed=seed, space="paper")
        engine, table = _engine(), Table.of(x, y)
        check_search(settings, engine.catalogue, numeric=not table.states)
        result = search_pipelines(lambda: Plain(engine, table, settings), MemoryLog(), seconds)
        best = engine.catalogue.read(result["best"][0]["pipeline"])
        self.pipeline_, self.summary_ = best.json(), best.summary
        self.command_ = command_line(engine.catalogue, best, numeric=not table.states, seed=seed)
        self.validation_error_, self.trials_ = result["best"][0]["validation_error"], result["trials"]
        self.arrays_ = dict(engine.fit(best, table, seed=seed).arrays)

    def _predicted(self, x: Any) -> Floats:
        check_is_fitted(self)
        return _engine().predict(self.arrays_, validate_data(self, x, reset=False, **_INPUT))


class SearchRegressor(RegressorMixin, _Search):  # type: ignore[misc]
    """`fit` searches WEKA's pipelines for `seconds`, or reproducibly for that many `trials`, and fits the
    best.

    Rows whose index holds times are validated in time order, unless `validation` says otherwise.
    The other parameters are the settings under `search`. After `fit`, `summary_`, `pipeline_` and `command_`
    describe the winner. `validation_error_` compares pipelines, and is not the error to expect.
    """

    def fit(self, X: Any, y: Any) -> Self:
        order = _time_order(X, y)
        x, y = validate_data(self, X, y, y_numeric=True, **_INPUT)
        self._search(x, y.astype(float), order)
        return self

    def predict(self, X: Any) -> Floats:
        return self._predicted(X).ravel()


class SearchClassifier(ClassifierMixin, _Search):  # type: ignore[misc]
    """As `SearchRegressor`, for classes."""

    def fit(self, X: Any, y: Any) -> Self:
        order = _time_order(X, y)
        x, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Padded, so that the states sort as the classes do.
        self._search(x, np.array([f"{code:06}" for code in codes], dtype=object), order)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self._predicted(X)

    def predict(self, X: Any) -> Any:
        chosen = self._predicted(X).argmax(axis=1)
        return self.classes_[chosen]
