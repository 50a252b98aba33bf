"""SABLE's defaults against the paper's unscaled PLS and `last-value`, on the first 70% of each public set.

Half of those rows are the history. At most 60 batches follow, so that small batches stay quick.
"""

from adaptsense.online.replay import Plan
from benchmarks.datasets import LIMITS, load
from benchmarks.sable_common import mae, parser, print_table

SIZES = (30, 300)
BATCHES = 60
COLUMNS = {
    "`last-value`": ("last-value", True),
    "`sable-xv-rc`": ("sable-xv-rc", True),
    "`sable-retrain`": ("sable-retrain", True),
    "`sable-xv-rc`, unscaled": ("sable-xv-rc", False),
    "`sable-retrain`, unscaled": ("sable-retrain", False),
}


def main() -> None:
    folder = parser(__doc__).parse_args().folder

    def rows(plant: str, size: int) -> list[list[object]]:
        errors = []
        for name, scale in COLUMNS.values():
            dataset, settings = load(folder, plant, sable={"scale": scale})
            history = round(0.35 * len(dataset))
            dataset = dataset.head(history + min(history, BATCHES * size))
            errors.append(mae(dataset, settings, name, Plan(history, batch_size=size)))
        return [[f"{plant}, {target}", size, *(f"{e[target]:#.3g}" for e in errors)] for target in errors[0]]

    print_table(
        ["MAE", "Batch size", *COLUMNS],
        (row for plant in LIMITS for size in SIZES for row in rows(plant, size)),
    )


if __name__ == "__main__":
    main()
