"""No lane stops learning without saying so."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from adaptsense.core.checks import watching
from adaptsense.core.strategy import Model
from adaptsense.service.queries import overview
from adaptsense.strategies.last_value import LastValue
from tests.harness import sqlite_only

START = datetime(2024, 1, 1, tzinfo=UTC)
_RNG = np.random.default_rng(0)
X = _RNG.normal(size=(900, 2))
Y = 20 + X[:, 0] - 0.5 * X[:, 1] + 0.05 * _RNG.normal(size=900)


def at(hour):
    return (START + timedelta(hours=hour)).isoformat()


def row(hour):
    return {"time": at(hour), "a": X[hour, 0], "b": X[hour, 1]}


def started(site, strategy="last-value", **settings):
    """Hourly rows up to hour 400, and a lab that samples every 8 hours."""
    site.create(strategies=[strategy], auto={"search": False}, **settings)
    site.send("history", [row(hour) | ({} if hour % 8 else {"y": Y[hour]}) for hour in range(401)])
    site.work()
    return site


def shift(site, end, *, since=None):
    """The rows up to that hour, and then its lab result. Returns the last prediction."""
    hours = range((since or end - 8) + 1, end + 1)
    prediction = site.send("predict", [row(hour) for hour in hours])["predictions"][-1]
    site.send("labels", [{"time": at(end), "y": Y[end]}])
    return prediction


def described(site):
    return overview.describe(site.service, site.name)


@sqlite_only
def test_learning_goes_on_after_the_lab_was_closed(site):
    started(site, "auto")
    for end in (408, 416, 424):
        shift(site, end)
    shift(site, 536, since=424)
    site.work()
    lane = described(site)["lanes"]["auto"]
    assert (lane["pending"], lane["version"], lane["failure"]) == (0, 5, None)


def test_numpy_scalars_are_stored_as_plain_values(site, monkeypatch):
    def start(self, step):
        recipe = {"value": np.float32(1.5), "counts": [np.int64(2)], "sure": np.True_}
        return Model(recipe, lookback=np.int64(0), matters=(np.int32(1),), wants_search=np.False_)

    def survey(*arguments, real=watching.survey):
        watch = real(*arguments)
        return replace(watch, notes=replace(watch.notes, blind=np.int64(1), miss=np.float32(0.5)))

    monkeypatch.setattr(LastValue, "start", start)
    monkeypatch.setattr(watching, "survey", survey)
    fit = started(site).lane().version(0).fits["y"]
    assert (fit.model.recipe, fit.model.matters) == ({"value": 1.5, "counts": [2], "sure": True}, (1,))
    assert (fit.watch.notes.blind, fit.watch.notes.miss) == (1, 0.5)
