"""`adaptsense search`."""

import json

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from adaptsense.cli.search import search
from adaptsense.domain.problems import BadInput
from tests.models.weka.tables import sample

app = typer.Typer()
app.command()(search)


@pytest.fixture
def invoke(tmp_path):
    table = sample()
    rows = "\n".join(
        ",".join([*map(str, x), table.states[int(y)]]) for x, y in zip(table.x, table.y, strict=True)
    )
    attributes = "".join(f"@attribute x{column} numeric\n" for column in range(4))
    (tmp_path / "plant.arff").write_text(
        f"@relation plant\n{attributes}@attribute class {{a,b,c}}\n@data\n{rows}\n"
    )
    (tmp_path / "plant.csv").write_text(f"x0,x1,x2,x3,class\n{rows}\n")

    def invoke(name, *options):
        return (
            CliRunner().invoke(app, [str(tmp_path / name), *map(str, options)], catch_exceptions=False).stdout
        )

    return invoke


def test_prints_the_best_pipelines_of_an_arff_file_as_json(invoke):
    result = json.loads(
        invoke("plant.arff", "--trials", 4, "--best", 2, "--workers", 1, "--metric", "kappa", "--json")
    )
    assert (result["trials"], len(result["best"]), result["metric"]) == (4, 2, "kappa")
    assert result["seconds"] > 0
    assert result["best"][0]["validation_error"] <= result["best"][1]["validation_error"] < 0.6
    assert all(entry["command"].startswith("weka.classifiers.") for entry in result["best"])


def test_starts_from_auto_wekas_output(invoke, tmp_path):
    result = "best classifier: weka.classifiers.trees.M5P\narguments: [-M, 9]\nattribute search: null\n"
    (tmp_path / "out.txt").write_text("a long log\n" * 2000 + result, encoding="utf-8-sig")
    text = invoke("plant.csv", "--target", "x0", "--trials", 1, "--start", tmp_path / "out.txt")
    assert "WEKA: weka.classifiers.trees.M5P -M 9" in text
    assert "validation mae" in text


def test_rows_with_times_are_validated_in_time_order_unless_told_otherwise(invoke, tmp_path):
    def result(*options):
        fixed = "--target", "y", "--trials", 1, "--only", "predictor=IBk", "--json"
        return json.loads(invoke("timed.csv", *fixed, *options))

    times = pd.date_range("2024-01-01", periods=200, freq="h", name="time")
    pd.DataFrame({"hours": range(200), "y": range(200)}, times).to_csv(tmp_path / "timed.csv")
    usual, shuffled = result(), result("--validation", "shuffled")
    assert shuffled["best"][0]["validation_error"] < usual["best"][0]["validation_error"] / 3
    assert (usual["validation"], shuffled["validation"]) == ("time-ordered", "shuffled")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trials", 2, "--seconds", 2], "not both"),
        (["--metric", "mae"], "not for states"),
        (["--metric", "auc"], "search.metric"),
        (["--only", "J48"], "SLOT=METHOD"),
        (["--only", "predictor=J48,Tree"], "'Tree'"),
        (["--memory", 1], "at least"),
        (["--target", "x0", "--target", "x1"], "by itself"),
    ],
)
def test_a_mistake_gets_one_message(invoke, options, message):
    with pytest.raises(BadInput, match=message):
        invoke("plant.arff", *options)
