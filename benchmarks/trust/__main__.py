"""Print the tables of docs/benchmarks/trust.md; with release 0.1.0 first on PYTHONPATH, for that one."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.trust.column import EVENTS, Column, outcome
from benchmarks.trust.plants import FAULTS, PLANTS, measure


def plants(folder: Path, seed: int) -> None:
    print("| Plant | Scored labels | MAE over `last-value`'s | Coverage | Clean rows flagged | Silent rows |")
    results = []
    for name in PLANTS:
        results.append(own := measure(folder, name, seed))
        shares = f"{own['coverage']:.1%} | {own['flagged']:.1%}"
        print(
            f"| {name} | {own['labels']} | {own['mae']:.3f} | {shares} | {own['silent'].total()} |",
            flush=True,
        )
    moved, silent = (sum((own[part] for own in results), Counter()) for part in ("moved", "silent"))
    mae, flagged = geometric_mean(own["mae"] for own in results), fmean(own["flagged"] for own in results)
    print(f"| all | | {mae:.3f} | | {flagged:.1%} | {silent.total()} |\n\n| Fault | Moved | Silent |")
    for fault in FAULTS:
        print(f"| {fault} | {moved[fault]} | {silent[fault]} |")


def events(days: int, seed: int) -> None:
    print("| Event | Wrong and good | Days until good | Good rows | MAE after ten days |")
    for event in EVENTS:
        column = Column(event, days, seed)
        own = outcome(column, column.replay())
        figures = f"{own.wrong:.1%} | {own.days_until_good:.1f} | {own.good:.1%} | {own.mae_after:.3f}"
        print(f"| {event} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, only the simulated events run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=int, default=170, help="of the simulated column's history")
    arguments = parser.parse_args()
    if arguments.data:
        plants(arguments.data, arguments.seed)
    events(arguments.days, arguments.seed)
