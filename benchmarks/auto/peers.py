"""Other tools, given the same rows and labels at the same moments as a strategy."""

from typing import Any

import numpy as np
import pandas as pd

from adaptsense.domain.data import Floats, Json, Values
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates
from adaptsense.online.metrics import tally
from adaptsense.online.replay import Dataset, Plan
from adaptsense.online.replay.run import record_of

MEMORY = 5000
"""A peer starts from, and FLAML refits on, at most this many of the latest labels, as `auto` does."""
FLAML_SECONDS = (10, 1)
"""For the history and for each batch, per target."""


class River:
    """The adaptive random forest with its defaults (10 trees), learning one row at a time."""

    def __init__(self, numeric: bool, seed: int) -> None:
        from river import forest

        self._forest = (forest.ARFRegressor if numeric else forest.ARFClassifier)(seed=seed)

    def learn(self, x: Floats, y: Values) -> None:
        for row, label in zip(x.tolist(), y.tolist(), strict=True):
            self._forest.learn_one(dict(enumerate(row)), label)

    def predict(self, x: Floats) -> list[Any]:
        return [self._forest.predict_one(dict(enumerate(row))) for row in x.tolist()]


class Flaml:
    """A search after every batch, with time-ordered validation, from the last one's best settings."""

    def __init__(self, numeric: bool, seed: int) -> None:
        self._numeric, self._seed = numeric, seed
        self._automl: Any = None
        self._batches: list[tuple[Floats, Values]] = []

    def learn(self, x: Floats, y: Values) -> None:
        from flaml import AutoML

        self._batches.append((x, y))
        x, y = (np.concatenate(parts)[-MEMORY:] for parts in zip(*self._batches, strict=True))
        earlier, self._automl = self._automl, AutoML()
        self._automl.fit(
            x,
            y if self._numeric else y.astype(str),
            task="regression" if self._numeric else "classification",
            metric="mae" if self._numeric else "accuracy",
            time_budget=FLAML_SECONDS[earlier is not None],
            starting_points=earlier.best_config_per_estimator if earlier else "static",
            # XGBoost fails when the training part of the hold-out lacks a state.
            estimator_list="auto" if self._numeric else ["lgbm", "rf", "extra_tree", "lrl1"],
            split_type="time",
            eval_method="holdout",
            n_jobs=1,
            seed=self._seed,
            verbose=0,
        )

    def predict(self, x: Floats) -> list[Any]:
        return self._automl.predict(x).tolist()


PEERS = {"River": River, "FLAML": Flaml}


def run_peer(name: str, dataset: Dataset, settings: SensorSettings, plan: Plan) -> Json:
    record = record_of(dataset, settings, plan)
    x = pd.DataFrame(dataset.rows.x).ffill().fillna(0).to_numpy()  # neither takes a missing reading
    scored = (record.seen >= 0) & (record.batches >= 0)
    predicted, truth = {}, {}
    for output in settings.outputs:
        peer = PEERS[name](output.numeric, settings.search.seed)
        y, made = record.values[output.name], output.blank(len(x))
        for batch in range(record.seen.max() + 1):
            keys = record.labels(output, after=batch - 1, through=batch, last=MEMORY).keys
            peer.learn(x[keys], y[keys])
            if (rows := scored & (record.seen == batch)).any():
                made[rows] = peer.predict(x[rows])
        predicted[output.name], truth[output.name] = Estimates(made[scored]), y[scored]
    return tally(settings.outputs, predicted, truth).errors()
