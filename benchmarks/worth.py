"""The error that a sensor's worth foretells for fewer lab results, over what the sensor then gets.

python -m benchmarks.worth [SEED ...]
"""

import sys
import time

import pandas as pd

from adaptsense import SoftSensor
from benchmarks.sites import plants
from benchmarks.sites.living import live


def main() -> None:
    rows = []
    for seed in map(int, sys.argv[1:] or range(3)):
        readings, lab, _ = plants.column(seed, days=140)
        start, delay = readings.index[80 * plants.DAY], plants.hours(3)
        sensor = SoftSensor("impurity", auto={"search": False}, limits={"impurity": [None, 5.8]})
        sensor.fit(readings[:start], lab[:start].to_frame())
        began = time.monotonic()
        foretold = sensor.worth().loc["impurity"]
        print(f"seed {seed}: {time.monotonic() - began:.1f} s,", foretold.loc[1].to_dict(), flush=True)
        for every in (2, 3, 6):
            kept = pd.concat([lab[:start], lab[start:][::every]])
            served = live(readings, kept, start, delay)[1]
            rows.append((seed, every, foretold.mae[every] / (served.impurity - lab).abs().mean()))
    print(
        pd.DataFrame(rows, columns=["seed", "every", "ratio"]).pivot(index="seed", columns="every").round(2)
    )


if __name__ == "__main__":
    main()
