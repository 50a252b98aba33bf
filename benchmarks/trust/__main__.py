"""Print the tables of docs/benchmarks/trust.md."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.trust import drift
from benchmarks.trust.column import EVENTS, Column, outcome
from benchmarks.trust.plants import FAULTS, HELD_OUT, IN_VIEW, measure


def plants(folder: Path, names: list[str], seed: int) -> None:
    print(
        "| Plant | MAE over `last-value`'s | Coverage | Flagged | Moved | Silent | Called drifting | Named |"
    )
    results, drifts = [], []
    for name in names:
        results.append(own := measure(folder, name, seed))
        drifts.append(counts := drift.measure(folder, name, seed))
        figures = (
            f"{own['mae']:.3f} | {own['coverage']:.1%} | {own['flagged']:.1%} | {own['moved'].total()} | "
            f"{own['silent'].total()} | {counts['called'] / counts['rows']:.1%}"
        )
        print(f"| {name} | {figures} | {counts['named']} of {counts['injected']} |", flush=True)
    moved, silent = (sum((own[part] for own in results), Counter()) for part in ("moved", "silent"))
    mae, flagged = geometric_mean(own["mae"] for own in results), fmean(own["flagged"] for own in results)
    called, total = fmean(each["called"] / each["rows"] for each in drifts), sum(drifts, Counter())
    figures = f"{mae:.3f} | | {flagged:.1%} | {moved.total()} | {silent.total()} | {called:.1%}"
    print(f"| all | {figures} | {total['named']} of {total['injected']} |")
    print(
        f"\n{total['steady']} of {total['tags']} tags have a limit for drift.\n\n| Fault | Moved | Silent |"
    )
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
    for names in (HELD_OUT, IN_VIEW) if arguments.data else ():
        plants(arguments.data, names, arguments.seed)
    events(arguments.days, arguments.seed)
