"""Simulated plants whose dead times and noise are known, and a lane of `auto` on them."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset, Plan, Result, backtest
from adaptsense.online.strategies import make_strategy
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.following import follow
from adaptsense.quality.quality import answer, gathered

TREES = {"trials": 3, "only": {"predictor": ["REPTree"], "meta": ["none"]}, "start": {"predictor": "REPTree"}}


def tags(rows, count=3, seed=0, smooth=0.6):
    x = np.random.default_rng(seed).normal(size=(rows, count))
    for row in range(1, rows):
        x[row] = smooth * x[row - 1] + np.sqrt(1 - smooth**2) * x[row]
    return x


def noise(rows, size=0.1, seed=1):
    return np.random.default_rng(seed).normal(0, size, rows)


def delayed(rows=400, count=3, seed=0):
    """The target follows x1 after 3 rows and x2 at once, and drifts."""
    x = tags(rows, count, seed)
    return x, np.roll(x[:, 0], 3) - 0.6 * x[:, 1] + np.linspace(0, 2, rows) + noise(rows, seed=seed + 1)


def stepped(rows=700):
    """Sharp thresholds, which a tree finds and a smooth surface blurs."""
    x = tags(rows, smooth=0)
    return x, 2.0 * ((x[:, 0] > 0) & (x[:, 1] > -0.5)) - (x[:, 2] > 0.7) + noise(rows, 0.05)


def timed(dataset, times):
    return replace(dataset, rows=replace(dataset.rows, times=times), sampled=times, timed=True)


@dataclass
class Lane:
    result: Result
    engine: object

    @property
    def errors(self):
        return self.result.errors()["strategies"]["auto"]

    @property
    def models(self):
        return [next(iter(version.fits.values())).model for version in self.result.lanes["auto"].versions]

    @property
    def recipe(self):
        return self.models[-1].recipe

    @property
    def mae(self):
        return self.errors["mae"]["y"]

    @property
    def last_value(self):
        return self.result.errors()["strategies"]["last-value"]

    @property
    def predicted(self):
        """Of the held-out rows that have labels."""
        batches = self.result.lanes["auto"].predictions
        return np.concatenate([next(iter(batch.outputs.values())).y for batch in batches])

    def predict(self, keys):
        model = self.models[-1]
        window = self.result.record.window(np.array(keys), model.lookback)
        return make_strategy("auto", self.engine).predict(model, window)

    def served(self, keys):
        """As `predict`, but after the checks, which add the states' probabilities."""
        record, fit = self.result.record, self.result.lanes["auto"].versions[-1].fits["y"]
        model = CheckedModel(make_strategy("auto", self.engine), fit.model, fit.watch, record.tags)
        parts, settings = follow(model, record, np.array(keys), record.times(keys)), record.settings
        return gathered(
            (at, answer(effects, settings.outputs[0], settings, None)) for at, effects, _ in parts
        ).estimates


def lane(x, y=None, *, train=200, size=25, engine=None, auto=None, **settings):
    """`x` may be a whole data set. Searches run only where there is an engine."""
    dataset = x if y is None else Dataset.of_arrays(x, {"y": y})
    auto = {"search": engine is not None, **(auto or {})}
    settings = SensorSettings(**{"targets": ["y"], "task": "regress", "auto": auto, **settings})
    strategies = {name: make_strategy(name, engine) for name in ("auto", "last-value")}
    made = Lane(backtest(dataset, settings, strategies, Plan(train, batch_size=size)), engine)
    assert made.errors["failures"] == []
    return made
