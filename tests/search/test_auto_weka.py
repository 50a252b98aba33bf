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
from adaptsense.search.tuning.auto_weka import result_of
from tests.conftest import ROOT
from tests.harness import COMMAND
from tests.library.plant import column

PACKAGE = Path(os.environ.get("ADAPTSENSE_TEST_AUTO_WEKA", ROOT.parent / "shared" / "autoweka"))


@pytest.fixture
def jars(tmp_path):
    found = next(PACKAGE.rglob("autoweka.jar"), None)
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
