"""A jar with a catalogue entry adds a predictor."""

import importlib.util
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.jars import load_catalogue
from adaptsense.models.weka.children import Failure
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.plain import Plain
from tests.models.weka.tables import error, sample

SOURCE = """
package org.example;
import weka.core.*;
public class Slope extends weka.classifiers.AbstractClassifier {
    private double gain;
    private boolean crash;
    public void setOptions(String[] options) throws Exception {
        gain = Double.parseDouble(Utils.getOption('G', options));
        crash = Utils.getFlag('X', options);
    }
    public void buildClassifier(Instances rows) { if (crash) Runtime.getRuntime().halt(7); }
    public double classifyInstance(Instance row) { return gain * (row.value(0) - 10); }
}
"""
GAIN = {"name": "gain", "flag": "-G", "type": "real", "default": 0, "low": 0, "high": 2}
ENTRY = {"class": "org.example.Slope", "targets": ["numeric"], "hyperparameters": [GAIN]}


@pytest.mark.skipif(not shutil.which("javac"), reason="javac is not installed")
def test_a_compiled_predictor_is_searched_fitted_and_loaded(tmp_path):
    (tmp_path / "Slope.java").write_text(SOURCE)
    weka = Path(importlib.util.find_spec("weka").origin).parent / "lib" / "weka.jar"
    subprocess.run(["javac", "-proc:none", "-cp", weka, "-d", tmp_path, tmp_path / "Slope.java"], check=True)
    with zipfile.ZipFile(tmp_path / "slope.jar", "w") as jar:
        jar.write(tmp_path / "org/example/Slope.class", "org/example/Slope.class")
    crash = {"name": "crash", "flag": "-X", "type": "flag"}
    (tmp_path / "slope.json").write_text(json.dumps(ENTRY | {"hyperparameters": [GAIN, crash]}))
    table = sample("numeric", gaps=True)
    with Engine(workers=1, jars=tmp_path) as engine:
        pipeline = engine.catalogue.read({"predictor": {"method": "Slope", "gain": 0.9}})
        assert error(table, engine.predict(engine.fit(pipeline, table).arrays, table.x)) < 0.6
        with pytest.raises(Failure, match="exit code 7"):
            engine.fit(engine.catalogue.read({"predictor": {"method": "Slope", "crash": True}}), table)
        settings = SearchSettings(trials=1, only={"predictor": ["Slope"]})
        best = search_pipelines(lambda: Plain(engine, table, settings), MemoryLog(), 0)["best"][0]
    assert best["pipeline"]["predictor"] == {"method": "Slope", "gain": 0, "crash": False}
    assert best["validation_error"] > 0.6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "wrong in its text"),
        (json.dumps(ENTRY | {"targets": ["text"]}), "targets"),
        (json.dumps(ENTRY | {"hyperparameters": [GAIN | {"log": True}]}), "above 0"),
        (json.dumps(ENTRY | {"class": "org.example.J48"}), "already has"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, text, message):
    (tmp_path / "slope.jar").touch()
    (tmp_path / "slope.json").write_text(text)
    with pytest.raises(BadInput, match=message):
        load_catalogue(tmp_path)


def test_an_entry_needs_a_jar_and_a_folder_must_exist(tmp_path):
    (tmp_path / "slope.json").write_text(json.dumps(ENTRY))
    with pytest.raises(BadInput, match="no jar"):
        load_catalogue(tmp_path)
    with pytest.raises(BadInput, match="does not exist"):
        load_catalogue(tmp_path / "absent")
