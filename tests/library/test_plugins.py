"""Strategies from other packages."""

import os
import shutil
import subprocess
import sys

import pytest
from river import linear_model
from sklearn.ensemble import ExtraTreesClassifier

from adaptsense.online.strategies.last_value import LastValue
from adaptsense.plugins import from_estimator
from adaptsense.plugins.conformance import check_strategy
from tests.conftest import ROOT
from tests.harness import Running, until
from tests.plants import as_rows, drifting

KILLER = """
import os, signal
from adaptsense.online.strategies.last_value import LastValue

class Killer(LastValue):
    def adapt(self, model, step):
        if step.through == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().adapt(model, step)
"""


@pytest.mark.parametrize(
    "estimator", [ExtraTreesClassifier(5), linear_model.LinearRegression()], ids=["sklearn", "river"]
)
def test_an_adapted_estimator_conforms(estimator):
    check_strategy(from_estimator(estimator))


def test_the_checks_catch_a_strategy_that_is_not_reproducible():
    class Forgetful(LastValue):
        def predict(self, model, window):
            made = super().predict(model, window)
            made.y[:] += int.from_bytes(os.urandom(2))
            return made

    with pytest.raises(AssertionError):
        check_strategy(Forgetful())


def test_the_example_package_installs_and_runs_as_a_lane(tmp_path):
    source = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    assert sum(len(file.read_text().splitlines()) for file in source.glob("*.*")) < 40
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", source],
        check=True,
    )
    plant = drifting()
    with Running(tmp_path / "home", PYTHONPATH=str(tmp_path / "site")) as service:
        sensor = service.sensor(strategies=["huber", "last-value"])
        sensor.post("history", as_rows(plant, 0, 200))
        sensor.settle()
        answers = sensor.predict(as_rows(plant, 200, targets=False))
        sensor.post("labels", as_rows(plant, 200, tags=False))
        lanes = sensor.settle()["strategies"]
        refused = service.http.post(
            "/v1/sensors", json={"name": "s", "targets": ["y"], "task": "classify", "strategies": ["huber"]}
        )
    assert all(each["strategy"] == "huber" and each["intervals"] for each in answers)
    assert lanes["huber"]["mae"]["y"] < lanes["last-value"]["mae"]["y"] / 2
    assert "huber predicts numbers" in refused.text


def test_a_step_that_kills_its_worker_becomes_a_failure_and_the_lanes_move_on(tmp_path):
    (info := tmp_path / "site/killer-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: killer\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[adaptsense.strategies]\nkiller = killer:Killer\n")
    (info.parent / "killer.py").write_text(KILLER)
    plant = drifting(60)
    with Running(tmp_path / "home", PYTHONPATH=str(info.parent)) as service:
        sensor = service.sensor(strategies=["killer", "last-value"])
        sensor.post("history", as_rows(plant, 0, 40))
        until(lambda: not sensor.get()["pending"])
        for start in (40, 50):
            sensor.post("batches", as_rows(plant, start, start + 10))
        lanes = sensor.settle()["strategies"]
    assert [(each["batch"], "worker died" in each["reason"]) for each in lanes["killer"]["failures"]] == [
        (1, True)
    ]
    assert (lanes["killer"]["rows"], lanes["last-value"]["rows"], lanes["last-value"]["failures"]) == (
        20,
        20,
        [],
    )
