"""The preview, and the command line's way to settings and files."""

import json

import pytest
import typer
from typer.testing import CliRunner

from adaptsense.cli import reading
from adaptsense.cli.inspect import inspect
from adaptsense.domain.problems import BadInput
from adaptsense.library.inputs import read
from tests.tables.ingest.shapes import arff, clean_csv, history

TABLE = "time,a,stuck,[bold]copy,sample,y\n" + "".join(
    f"2026-03-02 08:{i:02},{'Bad Input' if i == 3 else i * 7 % 11},5,{2 * i + 1},S{i},{i if i else 'BDL'}\n"
    for i in range(41)
)


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(inspect)
    (path := tmp_path / "plant.csv").write_text(TABLE)
    return lambda *options: CliRunner().invoke(app, [str(path), *options], catch_exceptions=False).stdout


def test_the_preview_says_how_each_column_was_read(run):
    found = json.loads(run("--target", "y", "--json"))
    columns = {column["name"]: column for column in found["columns"]}
    assert [column["role"] for column in found["columns"]] == [
        "time",
        "tag",
        "tag",
        "tag",
        "left out",
        "target",
    ]
    assert (found["rows"], found["labels"], found["last_time"]) == (41, {"y": 40}, "2026-03-02T08:40:00Z")
    assert (columns["a"]["missing"], columns["a"]["bad"], columns["a"]["range"]) == (
        1,
        {"Bad Input": 1},
        [0, 10],
    )
    assert (columns["a"]["frozen"], columns["stuck"]["frozen"]) == (None, 41)
    assert [entry["tag"] for entry in found["suspicious"]] == ["[bold]copy"]
    assert [(entry["row"], entry["column"]) for entry in found["rejected"]] == [(1, "y")]


def test_the_preview_needs_no_target(run):
    column = json.loads(run("--json"))["columns"][-1]
    assert (column["name"], column["role"], column["quartiles"]) == ("y", "tag", [10.75, 20.5, 30.25])


def test_names_are_shown_as_they_are(run):
    assert "Check '[bold]copy'" in run("--target", "y")


def test_options_become_settings():
    assignments = [
        "zone=+01:00",
        "search.trials=5",
        "plausible.TI1.PV=[0, 9]",
        "tags=101",
        "running=101 >= 5",
    ]
    settings = reading.sensor_settings(
        targets=["y"],
        limits=["Y=-1,2.5"],
        assignments=assignments,
        extra={"search.seed": 3, "min_rows": None},
    )
    assert (settings.limits, settings.plausible) == ({"y": (-1, 2.5)}, {"TI1.PV": (0, 9)})
    assert (settings.search.trials, settings.search.seed, settings.tags) == (5, 3, ["101"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": None}, "--target"),
        ({"limits": ["y=1"]}, "COL=LOW,HIGH"),
        ({"limits": ["z=1,2"]}, "not a target"),
        ({"assignments": ["zone"]}, "KEY=VALUE"),
        ({"assignments": ["zome=UTC"]}, "zome: there is no such setting"),
        ({"assignments": ["zone=Mars"]}, "zone: 'Mars' is neither"),
        ({"assignments": ["running=feed >"]}, "no expression"),
        ({"ignore": ["Y"]}, "both in targets and in ignore"),
    ],
)
def test_a_wrong_option_is_one_message(options, message):
    with pytest.raises(BadInput, match=message):
        reading.sensor_settings(**{"targets": ["y"], **options})


def test_a_file_error_names_its_place(tmp_path):
    (path := tmp_path / "plant.csv").write_text("time,a\n3/2/2026,1")
    with pytest.raises(BadInput, match=r"plant.csv: row 1, column 'time': .*`day_order`"):
        read(path, reading.sensor_settings(targets=["y"]))


@pytest.mark.parametrize(("shape", "expected"), [(arff, ["y"]), (clean_csv, None)])
def test_only_arff_has_a_default_target(tmp_path, shape, expected):
    (path := tmp_path / "plant").write_bytes(shape(history(3)))
    assert reading.default_targets(path) == expected
