"""Searches on the real WEKA and SMAC."""

import json
import math
import os
import signal
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

from adaptsense.domain.settings import search as settings_of
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.problem import Scored
from adaptsense.search.run import search
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.evaluator import Evaluator
from adaptsense.search.tuning.plain import Plain
from tests.models.weka.tables import sample

SearchSettings = partial(settings_of.SearchSettings, space="paper")
TABLE = sample(rows=90, gaps=True, grades=True)
SETTINGS = SearchSettings(trials=20, seed=3, folds=3)
BARE = dict.fromkeys(("missing", "outliers", "transformation", "reduction", "sampling", "meta"), ("none",))


@dataclass
class Log(MemoryLog):
    before: tuple = ()
    on_record: object = None
    stop_at: float = np.inf

    def resumed(self):
        return self.before

    def record(self, trials):
        self.trials += [
            replace(trial, detail=json.loads(json.dumps(trial.detail, allow_nan=False))) for trial in trials
        ]
        if self.on_record:
            self.on_record()

    def cancelled(self):
        return len(self.trials) >= self.stop_at


def search_table(engine, table, settings, log, seconds, **options):
    return search_pipelines(lambda: Plain(engine, table, settings), log, seconds, **options)


def untimed(trials):
    return [replace(trial, seconds=0) for trial in trials]


@pytest.fixture(scope="module")
def first(engine):
    log = Log()
    return search_table(engine, TABLE, SETTINGS, log, 0), log.trials


def test_races_its_trials_and_the_best_complete_one_wins(first):
    result, trials = first
    assert [trial.number for trial in trials] == list(range(20))
    assert result["trials"] == len({json.dumps(trial.pipeline) for trial in trials}) == 20
    assert {trial.status for trial in trials} == {"complete", "outraced"}
    assert all((len(trial.detail["folds"]) == 3) == (trial.status == "complete") for trial in trials)
    winner = min((trial for trial in trials if trial.status == "complete"), key=lambda trial: trial.error)
    assert result["best"] == [{"pipeline": winner.pipeline, "validation_error": winner.error}]


def test_workers_and_killed_children_change_nothing(first):
    with Engine(workers=2) as engine:
        killed = []

        def kill():
            if len(killed) < 2:
                killed.append(engine.pids["score"][0])
                os.kill(killed[-1], signal.SIGKILL)

        log = Log(on_record=kill)
        assert search_table(engine, TABLE, SETTINGS, log, 0) == first[0]
    assert len(killed) == 2
    assert untimed(log.trials) == untimed(first[1])


def test_a_cancelled_search_resumes_to_the_same_result(engine, first):
    cut = Log(stop_at=5)
    assert search_table(engine, TABLE, SETTINGS, cut, 0)["trials"] == len(cut.trials) < 20
    rest = Log(before=cut.trials)
    assert search_table(engine, TABLE, SETTINGS, rest, 0) == first[0]
    assert untimed(cut.trials + rest.trials) == untimed(first[1])


def test_a_later_search_rescores_the_incumbent_and_learns_from_the_history(engine, first):
    incumbent = engine.catalogue.read(first[0]["best"][0]["pipeline"])
    foreign = replace(first[1][0], pipeline={"predictor": "FromARemovedJar"})
    table, settings = sample(rows=90, seed=1, gaps=True, grades=True), SearchSettings(trials=6)
    log = Log([*first[1], foreign])
    result = search_table(engine, table, settings, log, 0, batch=1, incumbent=incumbent)
    assert result["history"] == 20
    assert (log.trials[0].pipeline, log.trials[0].status) == (incumbent.json(), "complete")
    assert result["best"][0]["validation_error"] <= log.trials[0].error
    resumed = Log(log.earlier, before=log.trials)
    assert search_table(engine, table, settings, resumed, 0, batch=1, incumbent=incumbent) == result


def test_gives_the_n_best_for_numbers(engine):
    settings = SearchSettings(trials=6, metric="rmse", validation="time-ordered", folds=3)
    best = search_table(engine, sample("numeric"), settings, Log(), 0, best=3)["best"]
    errors = [entry["validation_error"] for entry in best]
    assert len(errors) == 3
    assert errors == sorted(errors)
    assert errors[0] < 0.3


def test_a_constant_cannot_win_in_time_order(engine):
    noise = Table.of(TABLE.x, np.random.default_rng(0).normal(size=90))
    only = BARE | {"predictor": ["RandomTree", "ZeroR"]}
    settings = SearchSettings(
        trials=2, only=only, validation="time-ordered", start={"predictor": "RandomTree"}
    )
    result = search_table(engine, noise, settings, log := Log(), 0)
    assert [trial.status for trial in log.trials] == ["complete", "constant"]
    assert result["best"][0]["pipeline"]["predictor"]["method"] == "RandomTree"


def test_ends_when_the_space_is_exhausted(engine):
    settings = SearchSettings(only=BARE | {"predictor": ["ZeroR", "DecisionStump"]})
    assert search_table(engine, TABLE, settings, Log(), 3600)["trials"] == 2


def test_a_budget_shorter_than_one_fit_gives_the_default_and_a_note(engine):
    result = search_table(engine, sample(rows=3000), SearchSettings(), Log(), 0.001)
    assert result["best"][0]["pipeline"]["predictor"]["method"] == "RandomForest"
    assert "default pipeline" in result["note"]


def test_a_slow_learner_does_not_hold_up_the_end(engine):
    endless = {"predictor": {"method": "MultilayerPerceptron", "epochs": 50_000, "hidden": "t"}}
    began = time.monotonic()
    result = search_table(engine, sample(rows=400, tags=100), SearchSettings(start=endless), Log(), 1)
    assert time.monotonic() - began < 30  # one fit takes many minutes
    assert result["best"][0]["pipeline"]["predictor"]["epochs"] == 50_000
    assert "started from" in result["note"]


def test_a_timed_search_records_in_order_and_can_be_cancelled(engine):
    log = Log(stop_at=12)
    result = search_table(engine, TABLE, SearchSettings(), log, 3600)
    assert [trial.number for trial in log.trials] == list(range(len(log.trials)))
    assert result["best"][0]["validation_error"] == min(t.error for t in log.trials if t.status == "complete")


def test_a_heap_too_small_fails_one_trial_visibly():
    only = BARE | {"predictor": ["LinearRegression"]}
    settings = SearchSettings(trials=2, folds=2, only=only)
    table = sample("numeric", 5000)
    with Engine(workers=1, heap_mb=24) as engine:
        hungry = engine.catalogue.read({"predictor": "GaussianProcesses"})
        space, cost = (
            Space(engine.catalogue, table.shape, settings),
            Evaluator(Plain(engine, table, settings)),
        )
        result = search(space, cost, log := Log(), seconds=0, trials=2, given=[hungry])
    assert [trial.status for trial in log.trials] == ["out of memory", "complete"]
    assert result["best"][0]["pipeline"]["predictor"]["method"] == "LinearRegression"
    assert "larger heap" in result["note"]


@pytest.mark.parametrize(
    ("table", "settings", "reason"),
    [
        (TABLE[:9], {}, "10 labelled rows"),
        (TABLE[np.flatnonzero(TABLE.y == 0)], {}, "the same"),
        (TABLE, {"tune": False}, "tune is off"),
    ],
)
def test_says_why_there_was_no_search(engine, table, settings, reason):
    result = search_table(engine, table, SearchSettings(start={"predictor": "J48"}, **settings), Log(), 3600)
    assert reason in result["note"]
    assert result["best"][0]["pipeline"]["predictor"]["method"] == "J48"


class Bowl:
    """A space and a cost that have nothing to do with WEKA: pairs of whole numbers, and their distance."""

    strong, folds, samples = 1, 2, False

    def __contains__(self, point):
        return True

    def defaults(self):
        return [(0, 0)]

    def families(self):
        return ["point"]

    def family(self, point):
        return "point"

    def draw(self, rng, family=None):
        return rng.randrange(30), rng.randrange(30)

    def neighbour(self, point, rng):
        return tuple(value + rng.randint(-3, 3) for value in point)

    def features(self, point):
        return {"x": point[0] / 30, "y": point[1] / 30}

    def write(self, point):
        return {"at": list(point)}, str(point)

    def read(self, stored):
        return tuple(stored["at"])

    def expected(self, point):
        return 0.001, True

    def score(self, point, fold, **limits):
        return Scored(1 + math.dist(point, (21, 8)), 0)

    def standard_error(self, error):
        return 0


def test_searches_any_space_and_its_history_gives_a_head_start():
    (best,) = search(Bowl(), Bowl(), log := Log(), seconds=0, trials=64)["best"]
    assert best["validation_error"] < 3.5
    (warm,) = search(Bowl(), Bowl(), Log(log.trials), seconds=0, trials=6, batch=1)["best"]
    assert warm["validation_error"] <= best["validation_error"]


def test_a_lane_changes_its_pipeline_only_for_a_clear_gain(engine):
    def winner(incumbent, hurdle):
        given = [engine.catalogue.read({"predictor": name}) for name in (incumbent, "Logistic")]
        result = search(space, cost, Log(), seconds=0, trials=2, given=given, hurdle=hurdle)
        return result["best"][0]["pipeline"]["predictor"]["method"]

    space, cost = Space(engine.catalogue, TABLE.shape, SETTINGS), Evaluator(Plain(engine, TABLE, SETTINGS))
    assert cost.standard_error(0.1) == pytest.approx((0.1 * 0.9 / 90) ** 0.5)
    assert winner("ZeroR", cost.standard_error) == "Logistic"
    assert winner("ZeroR", lambda error: error) == "ZeroR"


def test_a_timed_search_ends_once_it_stalls():
    class Plain(Bowl):
        def score(self, point, fold, **limits):
            return Scored(1, 0)

    search(Plain(), Plain(), log := Log(stop_at=500), seconds=3600, patience=0, guided=False)
    assert 60 <= len(log.trials) < 70
