"""A wheel and a git URL each install into a new environment, and work there with no Java on the path."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from tests.harness import Running
from tests.plants import as_rows, drifting

ROOT = Path(__file__).parent.parent.resolve()
FIVE_LINES = """
import pandas as pd
from adaptsense import backtest
frame = pd.read_csv("plant.csv")
run = backtest(frame, targets=["y"], strategies=["auto", "last-value"], auto={"search": False})
run.report("chart.html")
"""


def check(source: str, folder: Path) -> None:
    folder.mkdir()
    subprocess.run(
        [sys.executable, "-m", "uv", "venv", "-q", "-p", sys.executable, folder / "env"], check=True
    )
    programs = folder / "env" / "bin"
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-q", "-p", programs / "python", source], check=True
    )
    rows, bare = as_rows(drifting()), {"PATH": str(programs), "JAVA_HOME": ""}
    pd.DataFrame(rows).to_csv(folder / "plant.csv", index=False)
    backtest = [
        programs / "adaptsense",
        "backtest",
        "plant.csv",
        "--target",
        "y",
        "--trials",
        "2",
        "--batches",
        "2",
        "--json",
    ]
    done = subprocess.run(
        [*backtest, "--report", "report.html"], cwd=folder, env=bare, check=True, stdout=subprocess.PIPE
    )
    lanes = json.loads(done.stdout)["strategies"].values()
    assert all(lane["rows"] == 72 and not lane["failures"] for lane in lanes)
    subprocess.run([programs / "python", "-c", FIVE_LINES], cwd=folder, env=bare, check=True)
    assert "Plotly" in (folder / "chart.html").read_text()
    os.chdir(folder)
    with Running(folder / "home", command=[programs / "adaptsense"], **bare) as service:
        sensor = service.sensor(strategies=["cumulative-smac"], search={"trials": 2})
        sensor.post("history", rows[:200])
        sensor.settle()
        assert sensor.predict(rows[200:])[0]["quality"] == "good"
        assert service.http.get("/").is_success
    os.chdir(ROOT)
    print(f"{folder.name}: the command, the library and the service work")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
        check(str(next(folder.glob("*.whl"))), folder / "wheel")
        check(f"git+{ROOT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
