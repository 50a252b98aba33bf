"""Children: their lives, deadlines and what they will load."""

import hashlib
import os
import signal
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from adaptsense.domain.data import Tag
from adaptsense.domain.problems import Interrupted, UnreadableModel
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.cache import Cache
from adaptsense.models.weka.children import Failure
from adaptsense.models.weka.engine import Engine, Fold
from tests.models.weka.tables import error, sample

ENDLESS = {"predictor": {"method": "MultilayerPerceptron", "epochs": 50_000, "hidden": "t"}}


def fold_of(table):
    return Fold(table, np.arange(len(table) - 20), np.arange(len(table) - 20, len(table)))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def logistic(engine):
    return engine.fit(engine.catalogue.read({"predictor": "Logistic"}), sample()).arrays


def test_starts_lazily_opens_no_port_and_leaves_nothing(tmp_path):
    with Engine(home=tmp_path) as engine:
        assert not any(engine.pids.values())
        assert engine.healthy()
        (pid,) = engine.pids["predict"]
        assert psutil.Process(pid).net_connections("all") == []
        os.kill(pid, signal.SIGINT)
        time.sleep(0.2)
        assert engine.pids["predict"] == [pid]
    assert gone(pid)
    assert list(tmp_path.iterdir()) == []
    assert not engine.healthy()
    with pytest.raises(Interrupted):
        engine.fit(engine.catalogue.read({"predictor": "J48"}), sample())


def test_a_child_dies_with_its_parent_in_the_middle_of_a_fit(tmp_path):
    script = f"""
import pathlib, threading
from adaptsense.models.weka.engine import Engine
from tests.models.weka.tables import sample
engine = Engine(workers=1, home=pathlib.Path({str(tmp_path)!r}))
engine.fit(engine.catalogue.read({{"predictor": "ZeroR"}}), sample())
threading.Timer(0.5, lambda: print(*engine.pids["fit"], flush=True)).start()
engine.fit(engine.catalogue.read({ENDLESS}), sample(rows=200, tags=30))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    until(lambda: gone(child), 20)
    assert list(tmp_path.iterdir()) == []


def test_a_deadline_interrupts_and_keeps_the_child(engine):
    fold, quick = fold_of(sample(rows=2000)), engine.catalogue.read({"predictor": "J48"})
    engine.score(quick, fold, seed=0, seconds=100)
    with pytest.raises(Failure) as raised:
        engine.score(engine.catalogue.read(ENDLESS), fold, seed=0, seconds=0.3)
    assert raised.value.status == "too slow"
    assert error(fold.table[fold.test], engine.score(quick, fold, seed=0, seconds=100)[1]) < 0.5


def test_a_child_that_does_not_answer_is_replaced(engine):
    fold, quick = fold_of(sample()), engine.catalogue.read({"predictor": "J48"})
    before = engine.score(quick, fold, seed=0, seconds=100)[1]
    (pid,) = engine.pids["score"]
    os.kill(pid, signal.SIGSTOP)
    until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)  # a signal takes a moment
    with pytest.raises(Failure, match="had to be killed"):
        engine.score(quick, fold, seed=0, seconds=0.1)
    assert gone(pid)
    assert np.array_equal(engine.score(quick, fold, seed=0, seconds=100)[1], before)


def test_fits_and_predictions_do_not_wait_for_a_trial(engine, logistic):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as threads:
        endless = engine.catalogue.read(ENDLESS)
        trial = threads.submit(
            engine.score, endless, fold_of(sample(rows=5000)), seed=0, seconds=500, stop=stop
        )
        fitted = engine.fit(engine.catalogue.read({"predictor": "OneR"}), sample(seed=5))
        assert len(engine.predict(fitted.arrays, sample().x)) == 120
        assert not trial.done()
        stop.set()
        assert trial.exception().status == "stopped"


def test_threads_get_the_answers_that_one_caller_gets(engine, logistic):
    x = sample(seed=1).x
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda row: engine.predict(logistic, row[None])[0], x))
    assert np.array_equal(answers, engine.predict(logistic, x))


def test_a_killed_predicting_child_is_replaced(engine, logistic):
    before = engine.predict(logistic, sample().x)
    os.kill(*engine.pids["predict"], signal.SIGKILL)
    assert np.array_equal(engine.predict(logistic, sample().x), before)


def test_equal_fits_are_one_fit(engine):
    pipeline = engine.catalogue.read({"predictor": "PART"})
    with ThreadPoolExecutor(3) as threads:
        fits = list(threads.map(lambda _: engine.fit(pipeline, sample(seed=3)), range(3)))
    assert fits[0] is fits[1] is fits[2]
    assert engine.fit(pipeline, sample(seed=4)) is not fits[0]


def with_blob(arrays, blob):
    digest = hashlib.sha256(blob).digest()
    return {**arrays, "weka": np.frombuffer(blob, np.uint8), "digest": np.frombuffer(digest, np.uint8)}


def test_an_unreadable_model_says_so(engine, logistic):
    serialised = zlib.decompress(logistic["weka"].tobytes())
    for arrays in ({}, with_blob(logistic, b"junk"), with_blob(logistic, zlib.compress(serialised[:300]))):
        with pytest.raises(UnreadableModel):
            engine.predict(arrays, sample().x)
    with pytest.raises(UnreadableModel, match="digest"):
        engine.predict({**logistic, "digest": np.zeros(32, np.uint8)}, sample().x)


def test_a_class_outside_the_filter_is_not_deserialised(engine, logistic):
    name = b"java.io.File"
    description = b"\x72\x00\x0c" + name + bytes.fromhex("042da4450e0de4ff") + b"\x03\x00\x00\x78\x70"
    with pytest.raises(UnreadableModel, match="REJECTED"):
        engine.predict(with_blob(logistic, zlib.compress(b"\xac\xed\x00\x05\x73" + description)), sample().x)


@pytest.mark.parametrize("predictor", ["RandomForest", "SMO", "IBk", "Logistic"])
def test_one_state_few_rows_or_no_readings_still_give_a_model(engine, predictor):
    pipeline, table = engine.catalogue.read({"predictor": predictor, "reduction": "pca"}), sample()
    for rows in (table[:1], table[:3], table[np.flatnonzero(table.y == 1)]):
        predicted = engine.predict(engine.fit(pipeline, rows).arrays, table.x)
        assert set(predicted.argmax(axis=1)) <= set(rows.y)
    blank = Table.of(np.full((4, 2), np.nan), np.array(["a", "b", "b", "b"], dtype=object))
    assert engine.predict(engine.fit(pipeline, blank).arrays, np.ones((1, 2))).argmax() == 1


def test_units_of_the_target_do_not_matter(engine):
    pipeline, table = engine.catalogue.read({"predictor": "M5P"}), sample("numeric")
    usual = engine.predict(engine.fit(pipeline, table).arrays, table.x)
    tiny = engine.predict(engine.fit(pipeline, Table.of(table.x, table.y * 1e-9)).arrays, table.x)
    assert tiny * 1e9 == pytest.approx(usual, abs=1e-6)


def test_categories_are_no_numbers_and_new_tags_are_ignored(engine):
    codes = np.arange(90.0)[:, None] % 3
    table = Table.of(codes, 10.0 * (codes[:, 0] == 1), [Tag("grade", ("a", "b", "c", "d"))])
    arrays = engine.fit(engine.catalogue.read({"predictor": "LinearRegression"}), table).arrays
    predicted = engine.predict(arrays, np.array([[0, 5], [1, 5], [2, 5], [3, 5], [np.nan, 5]]))
    assert predicted[:3] == pytest.approx([0, 10, 0], abs=1e-4)
    assert predicted[3] == predicted[4]


def test_a_fit_on_too_many_rows_takes_a_sample(engine, monkeypatch):
    monkeypatch.setattr("adaptsense.models.weka.engine.FIT_SECONDS", 0.1)
    table = sample("numeric", 50_000)
    fitted = engine.fit(
        engine.catalogue.read(
            {
                "predictor": {
                    "method": "GaussianProcesses",
                    "kernel": {"method": "PolyKernel", "lower_order": True},
                    "noise": 0.1,
                }
            }
        ),
        table,
    )
    assert fitted.rows < 1000
    assert error(table[:100], engine.predict(fitted.arrays, table.x[:100])) < 0.5


def test_the_cache_is_bounded_by_size_and_count():
    cache = Cache(size=10, entries=3)
    for key in "abcd":
        cache.put(key, key, 1)
        cache.get("a")
    assert [cache.get(key) for key in "abcd"] == ["a", None, "c", "d"]
    cache.put("e", "e", 50)
    assert [cache.get(key) for key in "acde"] == [None, None, None, "e"]


def test_predicting_needs_no_heavy_import():
    script = "import sys, adaptsense.online.strategies.pipelines; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"smac", "sklearn", "pandas", "ConfigSpace", "jpype"} & set(loaded.split())


def test_only_a_child_that_fits_a_decomposition_loads_scikit_learn():
    def loaded(job):
        return any("/sklearn/" in part.path for part in psutil.Process(engine.pids[job][0]).memory_maps())

    table = sample()
    with Engine(workers=1) as engine:
        engine.fit(engine.catalogue.read({"predictor": "J48"}), table)
        assert not loaded("fit")
        fitted = engine.fit(engine.catalogue.read({"reduction": "pca", "predictor": "J48"}), table)
        engine.predict(fitted.arrays, table.x)
        assert (loaded("fit"), loaded("predict")) == (True, False)
