"""The real Auto-WEKA as an engine."""

import json
import os
import re
import subprocess
from pathlib import Path
from random import Random

import psutil
import pytest

from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.weka import auto_weka
from adaptsense.models.weka.warm_start import ParameterSpace
from adaptsense.search.tuning.auto_weka import result_of
from tests.harness import COMMAND, Running, Sensor, ended, until
from tests.library.plant import column
from tests.plants import LIMITS, as_rows, drifting

PACKAGE = os.environ.get("ADAPTSENSE_TEST_AUTO_WEKA")


@pytest.fixture
def jars(tmp_path):
    found = next(Path(PACKAGE).rglob("autoweka.jar"), None) if PACKAGE else None
    if found is None:
        pytest.skip("Auto-WEKA's package is absent; set ADAPTSENSE_TEST_AUTO_WEKA to its folder")
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars/autoweka").symlink_to(found.parent)
    return tmp_path / "jars"


def run(folder, jars, *arguments):
    column(600).rename_axis("time").to_csv(folder / "plant.csv")
    (folder / "tmp").mkdir()
    env = os.environ | {"ADAPTSENSE_JARS": str(jars), "TMPDIR": str(folder / "tmp")}
    command = [*COMMAND, arguments[0], "plant.csv", "--target", "C5", "--json", *arguments[1:]]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_without_its_package_it_says_how_to_get_it(tmp_path):
    done = run(tmp_path, tmp_path, "search", "--engine", "auto-weka")
    assert done.returncode and "unzip it into" in done.stderr


def test_its_winner_is_one_of_our_pipelines_and_nothing_is_left(tmp_path, jars):
    done = run(tmp_path, jars, "search", "--engine", "auto-weka", "--seconds", "20")
    result = json.loads(done.stdout)
    assert result["trials"] and result["best"][0]["validation_error"] < 1, done.stdout
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not [each for each in psutil.process_iter(["cwd"]) if str(tmp_path) in (each.info["cwd"] or "")]


def test_every_learner_that_it_can_print_loads(jars):
    """Configurations are drawn from its own files of parameters."""
    catalogue, rng, refused = Catalogue(), Random(0), set()
    files = sorted((jars / "autoweka/params/base").glob("*.params"))
    for file in files * 10:
        lines = [line.partition("#")[0].strip() for line in file.read_text().splitlines()]
        values = {}
        for line in lines:
            if choice := re.match(r"(\w+)\s*\{(.*?)\}", line):
                values[choice[1]] = rng.choice(choice[2].split(",")).strip()
            elif span := re.match(r"(\w+)\s*\[(.*?),(.*?)\]", line):
                values[span[1]] = str(rng.uniform(float(span[2]), float(span[3])))
        conditions = [
            found.groups() for line in lines if (found := re.match(r"(\w+)\s*\|\s*(\w+) in \{(.*)\}", line))
        ]
        for name, parent, allowed in conditions * 3:
            if values.get(parent) not in map(str.strip, allowed.split(",")):
                values.pop(name, None)
        result = result_of(
            {"targetclass": file.stem} | {f"_0_{name}": value for name, value in values.items()}
        )
        try:
            assert read_given(catalogue, result).predictor.method == file.stem.rpartition(".")[2]
        except Exception as error:
            refused.add(f"{file.stem}: {error}")
    assert len(files) > 20 and refused == set()


SPACE = """\
_0__tree_00_INT_M [1, 64] [2]il
targetclass {tree, zero} [tree]
Conditionals:
_0__tree_00_INT_M | targetclass in {tree}
"""


@pytest.mark.parametrize(
    ("parameters", "inside"),
    [
        ({"targetclass": "tree", "_0__tree_00_INT_M": "64"}, True),
        ({"targetclass": "zero"}, True),
        ({"targetclass": "bayes"}, False),
        ({"targetclass": "tree"}, False),
        ({"targetclass": "tree", "_0__tree_00_INT_M": "65"}, False),
        ({"targetclass": "tree", "_0__tree_00_INT_M": "many"}, False),
        ({"targetclass": "zero", "_0__gone": "1"}, False),
    ],
)
def test_smac_gets_only_configurations_of_todays_space(parameters, inside):
    assert (parameters in ParameterSpace(SPACE)) == inside


def test_a_broken_package_fails_at_once_and_says_why(tmp_path):
    (tmp_path / "jars/autoweka/params").mkdir(parents=True)
    (tmp_path / "jars/autoweka/autoweka.jar").touch()
    done = run(tmp_path, tmp_path / "jars", "search", "--engine", "auto-weka", "--seconds", "3600")
    assert done.returncode and "Could not find or load main class" in done.stderr


def smac_logs(folder, *, runs):
    """The running SMAC's own log and the configurations that it has run, once it has made that many runs."""

    def read():
        for data in folder.glob("adaptsense-auto-weka-*/*/*/out/autoweka/live-rundata-*.json"):
            if len(made := list(auto_weka._runs(data.read_text()))) >= runs:
                return next(data.parent.glob("log-run*.txt")).read_text(), [run.parameters for run in made]
        return None

    return until(read, what="SMAC's runs")


def test_a_lanes_smac_starts_warm_after_kills_a_new_column_and_an_export(tmp_path, jars):
    """The paper's protocol. Each search is ended once it has made a few runs."""
    rows, folder, seeds = as_rows(drifting()), tmp_path / "tmp", []
    folder.mkdir()

    def finish(sensor):
        sensor.call("POST", "searches/cancel")
        assert sensor.settle()["strategies"]["cumulative-smac"]["failures"] == []

    def check_warm(sensor, *, same_space=True):
        log, made = smac_logs(folder, runs=4)
        trials = sensor.get("trials", strategy="cumulative-smac")["trials"]
        winner = sensor.get("searches")["searches"][1]["result"]["best"][0]["pipeline"]
        latest = {json.dumps(trial["detail"]["parameters"], sort_keys=True): trial for trial in trials}
        stored = sum(
            len(trial["detail"]["folds"]) + (trial["status"] == "failed") for trial in latest.values()
        )
        loaded = int(re.search(r"warmstart payload detected with (\d+) runs", log)[1])
        assert loaded == stored if same_space else 0 < loaded <= stored
        # The winner is the first challenger of SMAC's default, unless it is that default.
        won = next(trial["detail"]["parameters"] for trial in trials[::-1] if trial["pipeline"] == winner)
        assert re.search(rf"initialChallengers = \[.*-targetclass '{won['targetclass']}'", log)
        assert won in (made[0], next((each for each in made if each != made[0]), None))
        seeds.append(re.search(r"--seed (\d+)", log)[1])

    def kill_and_restart():
        family = service.family()
        service.process.kill()
        until(lambda: all(map(ended, family)), 60, "the children to die with their parent")
        assert not list(folder.glob("adaptsense-auto-weka-*"))
        service.start()

    with Running(tmp_path / "home", ADAPTSENSE_JARS=str(jars), TMPDIR=str(folder)) as service:
        search = {"engine": "auto-weka", "space": "paper", "initial_seconds": 300, "batch_seconds": 300}
        sensor = service.sensor(task="classify", limits=LIMITS, strategies=["cumulative-smac"], search=search)
        sensor.post("history", rows[:120])
        assert "warmstart payload" not in smac_logs(folder, runs=4)[0]
        finish(sensor)
        default = sensor.get("trials", strategy="cumulative-smac")["trials"][0]
        wrong = [12 * loss for loss in default["detail"]["folds"]]  # a fold has 12 rows
        assert any(wrong) and wrong == pytest.approx([round(count) for count in wrong])

        sensor.post("batches", rows[120:160])
        check_warm(sensor)
        kill_and_restart()
        check_warm(sensor)
        finish(sensor)

        kill_and_restart()
        sensor.post("batches", [row | {"feed": "ab"[at % 2]} for at, row in enumerate(rows[160:200])])
        check_warm(sensor, same_space=False)
        finish(sensor)
        assert "feed" in sensor.get()["tags"]

        assert service.run("export", sensor.name, tmp_path / "saved").returncode == 0
        assert service.run("import", tmp_path / "saved", "--name", "moved").returncode == 0
        moved = Sensor(service, "moved")
        moved.settle()
        moved.post("batches", rows[200:240])
        check_warm(moved, same_space=False)
        finish(moved)
        assert moved.get("searches")["searches"][0]["result"]["history"] > 0
    assert seeds[0] == seeds[1] and len(set(seeds)) == 3
