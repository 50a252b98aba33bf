import json
import subprocess

import pandas as pd
import pytest

from tests.harness import COMMAND
from tests.plants import as_rows, drifting, run, settings_for


@pytest.fixture
def backtest(tmp_path):
    pd.DataFrame(as_rows(drifting())).to_csv(tmp_path / "plant.csv", index=False)

    def call(options, file="plant.csv"):
        return subprocess.run(
            [*COMMAND, "backtest", file, *options.split()], cwd=tmp_path, capture_output=True, text=True
        )

    return call


def test_json_is_the_errors_document(backtest, engine):
    names = ["baseline", "batch-smac", "last-value"]
    options = "--target y --limits y=-0.6,0.9 --task classify --train 120 --batches 3 --trials 3 --json"
    document = json.loads(backtest(options + "".join(f" --strategy {name}" for name in names)).stdout)
    assert (
        document["strategies"]
        == run(drifting(), settings_for("classify"), names, engine).errors()["strategies"]
    )
    assert (document["rows"], document["served"], document["cursor"]) == (120, None, None)
    assert document["similarity"]["batch-smac"]["state"]["batches"] == [0, 1, 2, 3]


def test_the_table_compares_with_the_reference_and_marks_foresight(backtest):
    done = backtest(
        "--target y --batch-size 40 --strategy last-value --strategy sable-2 --strategy sable-optimal"
    )
    header, _, sable, optimal = done.stdout.splitlines()[:4]
    assert "vs last-value" in header
    assert ("%" in sable, "%" in optimal) == (True, False)
    assert "72 rows in 2 batches" in done.stdout
    assert "sable-2" in done.stderr


def test_lab_results_in_a_second_file_equal_a_sparse_column(backtest, tmp_path):
    frame = pd.DataFrame(as_rows(drifting())).drop(columns="id")
    frame.insert(0, "time", pd.date_range("2026-01-01", periods=len(frame), freq="min"))
    lab = frame[["time", "y"]][::4]
    frame.assign(y=lab["y"]).to_csv(tmp_path / "sparse.csv", index=False)
    frame.drop(columns="y").to_csv(tmp_path / "rows.csv", index=False)
    lab.assign(time=lab["time"] + pd.Timedelta("20s"))[::-1].to_csv(tmp_path / "lab.csv", index=False)
    options = "--target y --strategy last-value --label-delay 10min --json"
    sparse = json.loads(backtest(options, "sparse.csv").stdout)
    assert json.loads(backtest(f"{options} --labels lab.csv", "rows.csv").stdout) == sparse
    assert sparse["rows"] == 18


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--target nothing", "nothing"),
        ("--target y --strategy magic", "magic"),
        ("--target y --train 1000", "--train"),
        ("--target y --limits y=2,1", "low first"),
        ("--target y --labels absent.csv", "absent.csv"),
        ("--target y --report plant.csv", "overwrite"),
    ],
)
def test_a_mistake_is_one_message_and_exit_code_2(backtest, options, named):
    done = backtest(options)
    assert (done.returncode, done.stdout, named in done.stderr, "Traceback" in done.stderr) == (
        2,
        "",
        True,
        False,
    )


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "backtest" in done.stdout
    assert not loaded & {"numpy", "smac", "sklearn", "pandas", "sqlalchemy", "fastapi", "jpype"}


def test_results_come_one_at_a_time_when_the_lab_reported_them(backtest, tmp_path):
    times = pd.date_range("2026-01-01", periods=100, freq="h")
    pd.DataFrame({"time": times, "a": range(100)}).to_csv(tmp_path / "rows.csv", index=False)
    lab = pd.DataFrame({"Sample time": times, "Reported": times + pd.Timedelta("150min"), "y": range(100)})
    lab.to_csv(tmp_path / "late.csv", index=False)
    lab.drop(columns="Reported").to_csv(tmp_path / "plain.csv", index=False)
    for file, error, said in (
        ("late.csv", 3, "typically 2 h after"),
        ("plain.csv", 1, "assumed to be known at once"),
    ):
        done = backtest(f"--target y --strategy last-value --json --labels {file}", "rows.csv")
        lane = json.loads(done.stdout)["strategies"]["last-value"]
        assert (lane["rows"], lane["mae"], said in done.stderr) == (30, {"y": error}, True)
