"""No lane stops learning without saying so."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy.exc import OperationalError

from adaptsense import SoftSensor
from adaptsense.domain.data import SECOND
from adaptsense.domain.problems import BadInput, Interrupted
from adaptsense.domain.strategy import Model
from adaptsense.online.strategies.last_value import LastValue
from adaptsense.quality import survey
from adaptsense.server.admin import pinning
from adaptsense.server.alerts.incidents import advance
from adaptsense.server.api.metrics import make_registry
from adaptsense.server.queries import errors, overview
from adaptsense.server.training import tasks
from adaptsense.server.training.stored_lane import StoredLane
from adaptsense.storage import lanes, versions
from adaptsense.storage.database import now
from adaptsense.storage.record import StoredRecord
from tests.harness import sqlite_only

START = datetime(2024, 1, 1, tzinfo=UTC)
_RNG = np.random.default_rng(0)
X = _RNG.normal(size=(900, 2))
Y = 20 + X[:, 0] - 0.5 * X[:, 1] + 0.05 * _RNG.normal(size=900)


def at(hour):
    return (START + timedelta(hours=hour)).isoformat()


def row(hour):
    return {"time": at(hour), "a": X[int(hour), 0], "b": X[int(hour), 1]}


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

    def surveyed(*arguments, real=survey.survey):
        watch = real(*arguments)
        return replace(watch, notes=replace(watch.notes, blind=np.int64(1), miss=np.float32(0.5)))

    monkeypatch.setattr(LastValue, "start", start)
    monkeypatch.setattr(survey, "survey", surveyed)
    fit = started(site).lane().version(0).fits["y"]
    assert (fit.model.recipe, fit.model.matters) == ({"value": 1.5, "counts": [2], "sure": True}, (1,))
    assert (fit.watch.notes.blind, fit.watch.notes.miss) == (1, 0.5)


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def failures(site, strategy="last-value"):
    return [each["reason"] for each in site.errors()[strategy]["failures"]]


@pytest.mark.parametrize(
    ("owner", "part", "scored"),
    [
        (versions, "packed", 1),
        (versions, "add", 1),
        (StoredRecord, "reread", 1),
        (errors, "compare_losses", 1),
        (StoredLane, "version", 0),
        (StoredRecord, "due", 0),
    ],
)
def test_an_error_anywhere_in_a_job_is_recorded_and_the_lane_moves_on(site, monkeypatch, owner, part, scored):
    shift(started(site), 408)
    with monkeypatch.context() as patched:
        # pytest cannot pass a captured log with a lone surrogate between its processes.
        patched.setattr(logging.getLogger("adaptsense"), "propagate", False)
        patched.setattr(logging.getLogger("adaptsense"), "handlers", [logging.NullHandler()])
        patched.setattr(owner, part, failing(ValueError("a \0 slip \ud800")))
        site.work()
    (failure,) = failures(site)
    sensor = described(site)
    lane = sensor["lanes"]["last-value"]
    assert ("slip" in failure, lane["failure"], lane["failures"]) == (True, failure, 1)
    assert (sensor["pending"], lane["errors"]["rows"]) == (0, scored)
    site.send("labels", [{"time": at(408), "y": Y[408] + 0.1}])
    shift(site, 416)
    site.work()
    assert (failures(site), shift(site, 424)["values"]["y"]) == ([failure], Y[416])


@sqlite_only
def test_a_strategy_that_is_gone_fails_by_itself(site):
    def strategy(name, real=site.service.strategy):
        return failing(BadInput("it is not installed"))() if name == "auto" else real(name)

    started(site).change(strategies=["last-value", "auto"], serve="last-value")
    site.work()
    site.service.strategy = strategy
    shift(site, 408)
    site.work()
    assert (described(site)["pending"], failures(site)) == (0, [])
    assert failures(site, "auto") == ["adaptation failed: it is not installed"]


@pytest.mark.parametrize("task", ["search", "refit"])
@sqlite_only
def test_a_failed_search_or_refit_is_recorded_once(site, monkeypatch, task):
    lane = started(site).lane()
    monkeypatch.setattr(StoredLane, "numbered", failing(ValueError("a slip")))
    for _ in range(2):
        with site.service.database.write() as connection:
            lanes.change(connection, lane.id, wants_search=int(task == "search"))
        tasks.run(site.service, "job", task, lane.id, *[1] * (task == "refit"))
    assert (site.queue, [("a slip" in each) for each in failures(site)]) == ([], [True])


OUTAGE = OperationalError("", None, Exception("the server is away"))


@pytest.mark.parametrize("lasts", [False, True])
def test_an_outage_is_shown_and_costs_no_batch_unless_only_that_step_keeps_meeting_it(
    site, monkeypatch, lasts
):
    shift(started(site), 408)
    with monkeypatch.context() as patched:
        patched.setattr(versions, "add", failing(OUTAGE))
        for _ in range(19):
            with pytest.raises(Interrupted):
                site.work()
        assert any("server is away" in each["text"] for each in described(site)["verdict"]["findings"])
        if lasts:
            site.work()
    site.work()
    lane = described(site)["lanes"]["last-value"]
    assert (lane["pending"], lane["failures"], lane["version"]) == ((0, 1, 1) if lasts else (0, 0, 2))
    assert lane["interrupted"] is None


@sqlite_only
def test_no_try_counts_while_the_database_takes_no_write(site, monkeypatch):
    shift(started(site), 408)
    with monkeypatch.context() as patched:
        patched.setattr(site.service.database, "write", failing(OUTAGE))
        for _ in range(25):
            with pytest.raises(OperationalError):
                site.work()
    site.work()
    assert (failures(site), described(site)["version"]) == ([], 2)


@pytest.mark.parametrize("error", [ValueError("a slip"), OUTAGE])
def test_the_library_records_a_failure_and_carries_on(monkeypatch, error):
    sensor = SoftSensor("y", serve="last-value")
    sensor.fit(pd.DataFrame([row(hour) | {"y": Y[hour]} for hour in range(20)]))
    with monkeypatch.context() as patched:
        patched.setattr(versions, "add", failing(error))
        sensor.learn(pd.DataFrame([row(20) | {"y": Y[20]}]))
    sensor.learn(pd.DataFrame([row(21) | {"y": Y[21]}]))
    assert sensor.details["lanes"]["last-value"]["failures"] == 1
    assert sensor.predict(pd.DataFrame([row(22)]))["y"].tolist() == [Y[21]]
    sensor.close()


def titles(site):
    return [finding["title"] for finding in described(site)["verdict"]["findings"]]


def doubts(site, *hours):
    made = site.send("predict", [row(hour) for hour in hours], dry_run=True)["predictions"]
    return [each["reasons"] for each in made]


@pytest.mark.parametrize("cause", ["is behind", "keeps failing"])
def test_values_are_uncertain_once_the_model_has_stopped_learning(site, monkeypatch, cause):
    reason = f"the model for y has stopped learning: its training {cause}"
    started(site)
    with monkeypatch.context() as patched:
        patched.setattr(LastValue, "adapt", failing(ValueError("a slip")))
        for end in range(408, 513, 8):
            # The lab would count as silent after 100 rows.
            assert shift(site, end)["quality"] == ("good" if end <= 500 else "uncertain")
            if cause == "keeps failing":
                site.work()
        assert doubts(site, 499.5, 500.5) == [[], [reason]]
        assert "The model has stopped learning" in titles(site)
        pinning.pin(site.service, "test", site.name, None, 1)
        assert doubts(site, 513) == [[]]
        pinning.unpin(site.service, "test", site.name)
        site.change(paused=True)
        shift(site, 520)
        if cause == "keeps failing":  # a pause is no evidence
            site.work()
        assert doubts(site, 521) == [[reason] if cause == "keeps failing" else []]
    site.change(paused=False)
    shift(site, 528)
    site.work()
    assert (doubts(site, 529), "The model has stopped learning" in titles(site)) == ([[]], False)


@sqlite_only
def test_only_the_target_that_is_not_learnt_is_doubted(site, monkeypatch):
    def adapt(self, model, step, real=LastValue.adapt):
        return failing(ValueError())() if step.output.name == "z" else real(self, model, step)

    site.create(targets=["y", "z"]).send("history", [row(h) | {"y": Y[h], "z": Y[h]} for h in range(50)])
    monkeypatch.setattr(LastValue, "adapt", adapt)
    for first in range(50, 200, 30):
        site.send("batches", [row(h) | {"y": Y[h], "z": Y[h]} for h in range(first, first + 30)])
    site.work()
    assert site.send("predict", [row(200)])["predictions"][0]["qualities"] == {"y": "good", "z": "uncertain"}


def test_a_lane_that_is_behind_for_long_is_a_finding_a_metric_and_an_alert(site, monkeypatch):
    def metric():
        names = {"sensor": site.name, "strategy": "last-value"}
        return make_registry(site.service)[0].get_sample_value("adaptsense_lane_behind_seconds", names)

    shift(started(site), 408)
    assert (metric() < 60, "Training is behind" in titles(site)) == (True, False)
    monkeypatch.setattr(overview, "now", lambda: now() + 3600 * SECOND)
    assert (metric() >= 3600, "Training is behind" in titles(site)) == (True, True)
    told = {"training": {"since": 0, "told": "caution"}}  # that no worker runs must not hide it
    _, (message,) = advance(site.name, described(site)["verdict"], told, 1, 0)
    assert "Training is behind" in message["body"]
    site.work()
    assert (metric(), "Training is behind" in titles(site)) == (0, False)
