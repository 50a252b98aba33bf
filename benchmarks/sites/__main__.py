"""The product's error over an engineer's, both against the truth.

python -m benchmarks.sites [CASE ...] [--seeds N ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from benchmarks.sites import engineers, plants
from benchmarks.sites.living import live
from benchmarks.sites.plants import DAY, hours


class Case(NamedTuple):
    plant: Callable
    engineer: Callable
    start: Callable  # of the rows, the position of the first that is predicted
    delay: int  # hours
    settings: dict
    relative: bool = False


_COLUMN = engineers.column_engineer, lambda rows: 55 * DAY, 3
_POLYMER = plants.polymer, engineers.polymer_engineer, lambda rows: 70 * DAY, 1
CASES = {
    "column": Case(plants.column, *_COLUMN, {}),
    "polymer": Case(*_POLYMER, {}, relative=True),
    "grades": Case(*_POLYMER, {"grade": "grade"}, relative=True),
    "analyser": Case(
        plants.analyser,
        engineers.analyser_engineer,
        lambda rows: 30 * DAY,
        4,
        {"analysers": {"impurity": {"tag": "AI101"}}},
    ),
    "window": Case(
        partial(plants.column, drawn=(-6, 6)),
        *_COLUMN,
        {"sample_window": {"early": "90min", "late": "90min"}},
    ),
    "fermenter": Case(
        plants.fermenter,
        engineers.fermenter_engineer,
        lambda rows: int((rows.lot == "B033").argmax()),
        4,
        {"lot": "lot"},
    ),
}


def measure(case: Case, seed: int) -> pd.DataFrame:
    """By predicted row: the errors of the product, the engineer and the last lab value, and more."""
    rows, lab, truth = case.plant(seed)
    start, delay = rows.index[case.start(rows)], hours(case.delay)
    served, truth = live(rows, lab, start, delay, **case.settings)[1], truth[start:]
    made = {
        "product": served[lab.name],
        "engineer": case.engineer(rows, lab, start, delay),
        "last value": lab.shift(1, freq=delay).reindex(truth.index, method="ffill"),
    }
    table = pd.DataFrame(
        {name: (y - truth).abs() / (truth if case.relative else 1) for name, y in made.items()}
    )
    results = lab.reindex(truth.index)
    inside = results.between(served[f"{lab.name} low"], served[f"{lab.name} high"])
    table = table.assign(good=served.quality == "good", inside=inside.astype(float).where(results.notna()))
    return table.join(rows.filter(["grade"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    options = parser.parse_args()
    for name in options.cases:
        tables = [measure(CASES[name], seed) for seed in options.seeds]
        ratios = [table["product"].mean() / table["engineer"].mean() for table in tables]
        whole = pd.concat(tables)
        print(f"{name}: {fmean(ratios):.2f} of the engineer's error, by seed", [f"{r:.2f}" for r in ratios])
        print(whole.mean(numeric_only=True).round(3).to_dict(), flush=True)
        if "grade" in whole:
            print(whole.groupby("grade").mean().round(3))


if __name__ == "__main__":
    main()
