"""Print the tables of docs/benchmarks/auto.md."""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, geometric_mean

from adaptsense.domain.data import Json
from adaptsense.models.weka.engine import Engine
from benchmarks.auto.cases import VARIATIONS
from benchmarks.auto.further import PUBLISHED, SIMULATED
from benchmarks.auto.peers import PEERS
from benchmarks.auto.runs import ABLATIONS, Runs
from benchmarks.datasets import LIMITS

SEEDS = (0, 1, 2)
WITH_STATES = [name for name, limits in LIMITS.items() if limits]
Row = list[str]


def relative(runs: Runs, contender: str, name: str, split: str, seed: int = 0) -> float:
    """MAE over `last-value`'s; with several targets, the mean of their ratios."""
    mae, reference = (
        runs.errors(contender, name, split, seed)["mae"],
        runs.errors("last-value", name, split)["mae"],
    )
    return fmean(mae[target] / reference[target] for target in mae)


def spread(values: Iterable[float], digits: int) -> str:
    values = list(values)
    mean, low, high = (f"{value:.{digits}f}" for value in (fmean(values), min(values), max(values)))
    return mean if low == high else f"{mean} ({low} to {high})"


def headline(runs: Runs) -> Iterator[Row]:
    yield ["70% history, 10 batches", "", *LIMITS]
    for title, split in (
        ("wrong states (%), numeric labels", "regress"),
        ("wrong states (%), classify", "classify"),
    ):
        for contender in ("auto", "last-value", *PEERS):
            rates = (
                spread((100 * runs.errors(contender, name, split, seed)["error_rate"] for seed in SEEDS), 2)
                for name in WITH_STATES
            )
            yield [title, contender, *rates, ""]
    for contender in ("auto", *PEERS):
        ratios = (
            spread((relative(runs, contender, name, "regress", seed) for seed in SEEDS), 3) for name in LIMITS
        )
        yield ["MAE over last-value's", contender, *ratios]


def variations(runs: Runs) -> Iterator[Row]:
    contenders = ("auto", *PEERS)
    yield ["MAE over last-value's: " + " / ".join(contenders), *LIMITS]
    ratios = {
        (contender, name, split): relative(runs, contender, name, split)
        for contender in contenders
        for name in LIMITS
        for split in VARIATIONS
    }
    for split in VARIATIONS:
        yield [
            split,
            *(" / ".join(f"{ratios[one, name, split]:.2f}" for one in contenders) for name in LIMITS),
        ]
    means = (
        " / ".join(
            f"{geometric_mean(ratios[one, name, split] for split in VARIATIONS):.2f}" for one in contenders
        )
        for name in LIMITS
    )
    yield ["geometric mean", *means]


def coverage(runs: Runs) -> Iterator[Row]:
    def shown(errors: Json) -> str:
        return ", ".join(f"{100 * share:.1f}" for share in errors["coverage"].values())

    yield ["Labels inside the 90% interval (%)", *LIMITS]
    for split in ("regress", *VARIATIONS):
        title = "70% history, 10 batches" if split == "regress" else split
        yield [title, *(shown(runs.errors("auto", name, split)) for name in LIMITS)]


def ablation(runs: Runs) -> Iterator[Row]:
    yield ["MAE over last-value's", *LIMITS, "geometric mean"]
    for contender in ("auto", *ABLATIONS):
        ratios = [relative(runs, contender, name, "regress") for name in LIMITS]
        yield [contender, *(f"{ratio:.3f}" for ratio in (*ratios, geometric_mean(ratios)))]


def further(runs: Runs) -> Iterator[Row]:
    contenders = ("auto", "no search", *PEERS)
    yield ["MAE over last-value's", *contenders, "inside `auto`'s interval (%)"]
    for names in (PUBLISHED, SIMULATED):
        ratios = {name: [relative(runs, one, name, "regress") for one in contenders] for name in names}
        for name, row in ratios.items():
            inside = runs.errors("auto", name, "regress")["coverage"]["y"]
            yield [name, *(f"{ratio:.2f}" for ratio in row), f"{100 * inside:.1f}"]
        yield [
            "**geometric mean**",
            *(f"{geometric_mean(column):.2f}" for column in zip(*ratios.values(), strict=True)),
            "",
        ]


TABLES = {table.__name__: table for table in (headline, variations, coverage, ablation, further)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the public data sets")
    parser.add_argument("--table", choices=TABLES, action="append", help="by default, all")
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished runs, to resume from")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Engine(workers=1) as engine:
        runs = Runs(arguments.folder, arguments.cache or Path(scratch), engine)
        runs.cache.mkdir(parents=True, exist_ok=True)
        for name in arguments.table or TABLES:
            head, *body = TABLES[name](runs)
            print(
                *(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body)),
                "",
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
