"""Real plants through the service and its storage, one lab result at a time, beside their backtests.

python -m benchmarks.field_service DATA [PLANT ...]
"""

import argparse
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import adaptsense
from adaptsense.models.weka.engine import Engine
from tests.life.installation import Installation

SETTINGS = {
    "targets": ["target"],
    "strategies": ["auto", "sable-xv-rc", "last-value"],
    "min_rows": 30,
    "auto": {"search": False},
}


def served(site: Installation, frame: pd.DataFrame, ends: np.ndarray) -> dict:
    """The errors document. `ends` has the number of rows up to each result, from the history's last on."""

    def post(part: str, table: pd.DataFrame) -> None:
        site.request("api", "POST", f"/v1/sensors/plant/{part}", content=table.to_csv()).raise_for_status()
        site.work()

    site.request("api", "POST", "/v1/sensors", json={"name": "plant", **SETTINGS}).raise_for_status()
    post("history", frame[: ends[0]])
    for first, end in pairwise(ends):
        post("predict", frame[first:end].drop(columns="target"))
        post("labels", frame[end - 1 : end][["target"]])
    assert site.request("api", "GET", "/v1/sensors/plant").json()["pending"] == 0, "a lane is stuck"
    return site.request("api", "GET", "/v1/sensors/plant/errors").json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("plants", nargs="*")
    options, all_equal = parser.parse_args(), True
    print("| Plant | Results | Served MAE | Failures | Every lane equals its backtest |")
    with threadpool_limits(1), Engine(workers=1) as engine:
        for path in sorted((options.data / "field").glob("*.csv")):
            if options.plants and path.stem not in options.plants:
                continue
            frame = pd.read_csv(path).rename_axis("id")
            labelled = np.flatnonzero(frame["target"].notna())
            ends = labelled[len(labelled) // 2 - 1 :] + 1
            with TemporaryDirectory() as folder:
                site = Installation(Path(folder) / "home", None, engine)
                errors = served(site, frame, ends)
                site.close()
            replayed = adaptsense.backtest(frame[: ends[-1]], train=ends[0], **SETTINGS).errors["strategies"]
            lanes = errors["strategies"]
            equal = all(lanes[name]["batches"] == replayed[name]["batches"] for name in lanes)
            failures = sum(len(lane["failures"]) for lane in lanes.values())
            figures = f"{len(ends) - 1} | {errors['served']['mae']['target']:.4g} | {failures} | {equal}"
            print(f"| {path.stem} | {figures} |", flush=True)
            all_equal &= equal and not failures
    sys.exit(not all_equal)


if __name__ == "__main__":
    main()
