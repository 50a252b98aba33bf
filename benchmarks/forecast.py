"""Forecasts beside the present value, what-ifs beside the truth, and what a forecast costs.

python -m benchmarks.forecast [DATA] [--seeds N ...]
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from adaptsense import SoftSensor
from benchmarks.sites import plants
from benchmarks.trust.plants import thinned

STEPS = (1, 2, 4, 8, 16)
REAL = ("debutanizer", "sulfur, h2s", "sulfur, so2", "gas turbine, NOX", "boiler_steam")
_RESULTS = 100  # the last ones, which are forecast


def lived(rows: pd.DataFrame, lab: pd.Series, truth: pd.Series) -> tuple[SoftSensor, pd.DataFrame]:
    """Each of the last results is forecast from some rows before it, knowing the results up to then.

    Errors are against the truth, and intervals are held against the lab.
    """
    places = rows.index.get_indexer(lab.index)[-_RESULTS:]
    origins = sorted({place - step for place in places.tolist() for step in STEPS})
    start, made = rows.index[origins[0]], []
    sensor = SoftSensor(targets=[lab.name], auto={"search": False})
    sensor.fit(rows[rows.index < start], lab[lab.index < start].to_frame())
    for first, last in zip([origins[0] - 1, *origins], origins, strict=False):
        present = sensor.predict(rows.iloc[first + 1 : last + 1])[lab.name].iloc[-1]
        if len(known := lab[lab.index.isin(rows.index[first + 1 : last + 1])]):
            sensor.learn(known.to_frame())
            present = sensor.predict(rows.iloc[[last]].shift(1, freq="1s"), dry_run=True)[lab.name].iloc[0]
        coming = sensor.forecast(max(STEPS))
        for step in (step for step in STEPS if last + step in places):
            y, low, high = coming.iloc[step - 1, :3]
            result, true = (each[rows.index[last + step]] for each in (lab, truth))
            made.append((step, abs(y - true), abs(present - true), low <= result <= high))
    return sensor, pd.DataFrame(made, columns=["rows ahead", "forecast", "present value", "inside"])


def show(name: str, table: pd.DataFrame) -> None:
    means = table.groupby("rows ahead").mean()
    cells = (f"{own.forecast / own['present value']:.2f}, {own.inside:.0%}" for _, own in means.iterrows())
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def cost(sensor: SoftSensor, rows: pd.DataFrame) -> float:
    """Of a forecast of 16 rows, in stored predictions of one."""
    times = {"predict": [], "forecast": []}
    for later in range(1, 60):
        row = rows.iloc[[-later]].set_axis(rows.index[-1:] + later * (rows.index[1] - rows.index[0]))
        for name, given in (("predict", row), ("forecast", 16)):
            began = time.perf_counter()
            getattr(sensor, name)(given)
            times[name].append(time.perf_counter() - began)
    return median(times["forecast"]) / median(times["predict"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", nargs="*", type=int, default=range(3))
    options, tables = parser.parse_args(), []
    print("| Plant |", " | ".join(f"{step} ahead" for step in STEPS), "|")
    for seed in options.seeds:
        rows, lab, truth = plants.column(seed, days=90)
        sensor, table = lived(rows, lab, truth)
        tables.append(table)
        moved, still = (sensor.forecast("4h", moves).iloc[-1] for moves in ({"reflux": 2}, {}))
        print(
            f"seed {seed}: two units of reflux give {moved.impurity - still.impurity:.3f} of -0.6,",
            moved.quality,
        )
        print(f"seed {seed}: a forecast costs {cost(sensor, rows):.1f} predictions", flush=True)
    if tables:
        show("column", pd.concat(tables))
    for name in REAL if options.data else ():
        dataset = thinned(options.data, name)
        times = pd.date_range("2025-01-01", periods=len(dataset), freq="15min")
        rows = pd.DataFrame(dataset.rows.x, times).add_prefix("tag ")
        lab = pd.Series(dataset.results["y"], times, name="y")
        show(name, lived(rows, lab[~np.isnan(lab)], lab)[1])


if __name__ == "__main__":
    main()
