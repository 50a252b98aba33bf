"""One-row prediction, stored durably, beside the floor and MLflow; then again while a search runs."""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np

from benchmarks.datasets import load
from tests.harness import Running, free_port, until
from tests.plants import as_rows

HISTORY = 4107
FOREST = "weka.classifiers.trees.RandomForest -I 100"
SAVE_FOREST = """
import sys, mlflow.sklearn, pandas, sklearn.ensemble
frame = pandas.read_csv(sys.argv[1])[:4107]
forest = sklearn.ensemble.RandomForestRegressor(100).fit(frame.drop(columns="activity"), frame["activity"])
mlflow.sklearn.save_model(forest, sys.argv[2], pip_requirements=[], serialization_format="cloudpickle")
"""


def peer(stack: ExitStack, command: list, port: int, env: dict | None = None) -> httpx.Client:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **quiet)
    stack.callback(os.killpg, process.pid, signal.SIGTERM)
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return bool(http.get("/ping"))
        return False

    until(answers)
    return http


def start_floor(stack: ExitStack, folder: Path) -> httpx.Client:
    port = free_port()
    return peer(stack, [sys.executable, "-m", "benchmarks.floor", folder / "floor.db", port], port)


def timed(calls: dict, rows: list, rounds: int) -> dict[str, np.ndarray]:
    """Milliseconds per call. The contenders take turns of 25 calls, so that all meet the same noise."""
    times = {name: [] for name in calls}
    for turn, (name, call) in itertools.product(range(rounds), calls.items()):
        for row in rows[turn * 25 % 1700 :][:25]:
            started = time.perf_counter()
            call(row).raise_for_status()
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: np.array(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--mlflow", type=Path, help="the bin folder of an environment with MLflow and scikit-learn"
    )
    args = parser.parse_args()
    dataset, _ = load(args.folder, "catalyst")
    history = as_rows(dataset, 0, HISTORY)
    rows = [{tag: row[tag] for tag in row if tag != "id"} for row in as_rows(dataset, HISTORY, targets=False)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        service = stack.enter_context(Running(folder / "home", ADAPTSENSE_WORKERS=""))
        floor = start_floor(stack, folder)
        calls = {"floor": lambda row: floor.post("/predict", json={"rows": [row]})}
        searches = {
            "baseline": {"start": FOREST, "tune": False, "space": "paper"},
            "auto": {"initial_seconds": 10},
        }
        for name, search in searches.items():
            sensor = service.sensor(targets=["activity"], strategies=[name], search=search)
            sensor.post("history", history)
            sensor.settle()
            until(lambda: not sensor.get()["lanes"][name]["searching"])  # noqa: B023
            sensor.post(
                "batches", as_rows(dataset, HISTORY, HISTORY + 50)
            )  # `auto` adopts its search's result
            sensor.settle()
            until(lambda: not sensor.get()["lanes"][name]["searching"])  # noqa: B023
            print(
                f"{name}: {sensor.get('versions')['versions'][0]['outputs']['activity']['recipe']['summary']}"
            )
            label = "WEKA forest" if name == "baseline" else name
            calls[label] = lambda row, path=sensor.path: service.http.post(
                f"{path}/predict", json={"rows": [row]}
            )
        calls["auto, explained"] = lambda row: service.http.post(
            f"{sensor.path}/predict?explain=true", json={"rows": [row]}
        )
        ours = dict(calls)
        if args.mlflow:
            env = os.environ | {
                "MLFLOW_DISABLE_TELEMETRY": "true",
                "PATH": f"{args.mlflow}:{os.environ['PATH']}",
            }
            subprocess.run(
                [args.mlflow / "python", "-c", SAVE_FOREST, args.folder / "catalyst.csv", folder / "model"],
                env=env,
                check=True,
            )
            port = free_port()
            serve = [
                "models",
                "serve",
                "-m",
                folder / "model",
                "--env-manager",
                "local",
                "-h",
                "127.0.0.1",
                "-p",
                port,
            ]
            mlflow = peer(stack, [args.mlflow / "mlflow", *serve], port, env)
            calls["MLflow"] = lambda row: mlflow.post("/invocations", json={"dataframe_records": [row]})

        timed(calls, rows, 8)
        idle = timed(calls, rows, 40)
        searcher = service.sensor(
            targets=["activity"], strategies=["baseline"], search={"initial_seconds": 600}
        )
        searcher.post("history", history)
        until(lambda: any(search["trials"] for search in searcher.get("searches")["searches"]))
        busy = timed(ours, rows, 40)

    print("| | median ms | over the floor | p99 | p99 in a search | ratio |\n|---|---|---|---|---|---|")
    for name, times in idle.items():
        median, tail = np.percentile(times, [50, 99])
        during = f"{(p99 := np.percentile(busy[name], 99)):.1f} | {p99 / tail:.1f}" if name in busy else " | "
        print(f"| {name} | {median:.2f} | {median / np.median(idle['floor']):.1f} | {tail:.1f} | {during} |")


if __name__ == "__main__":
    main()
