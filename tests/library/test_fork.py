"""What a process owns outlives its forked children."""

import os
import subprocess
import sys

PROGRAM = """
import os, sys, tempfile
from adaptsense import SoftSensor
from adaptsense.models.weka.engine import Engine
from tests.library.plant import column, tags_of

plant, engine = column(120), Engine(workers=1)
sensor = SoftSensor(targets="C5", strategies=["last-value"]).fit(plant.iloc[:100])
engine.warm()
owned = set(os.listdir(tempfile.gettempdir()))
for ending in (lambda: None, sensor.close, engine.close):
    if not (child := os.fork()):
        ending()
        sys.exit()
    os.waitpid(child, 0)
    assert owned <= set(os.listdir(tempfile.gettempdir()))
sensor.predict(tags_of(plant.iloc[100:]))
sensor.learn(plant[["C5"]].iloc[100:].dropna()).save(sys.argv[1])
assert len(SoftSensor.load(sys.argv[1]).labels()) == 30
"""


def test_only_the_parent_removes_a_sensors_data_and_wekas_folder(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", PROGRAM, tmp_path / "saved"]
    subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, check=True)
    assert not list(scratch.glob("adaptsense-*"))
