"""`auto` on the papers' protocol: 70% of a set's rows are history, and the rest come in ten batches."""

from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import make_strategy
from benchmarks.datasets import LIMITS, load
from benchmarks.search_common import parser


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    for name, limits in LIMITS.items():
        for task in ("regress", "classify") if limits else ("regress",):
            dataset, settings = load(folder, name, task, auto={"search": False})
            lanes = {lane: make_strategy(lane, None) for lane in ("auto", "last-value")}
            own, last = backtest(dataset, settings, lanes, Plan(0.7, 10)).errors()["strategies"].values()
            ratios = [round(mae / last["mae"][target], 3) for target, mae in (own["mae"] or {}).items()]
            print(
                f"{name}, {task}: wrong {own['error_rate']}, MAE over last-value's "
                f"{ratios}, {own['coverage']}",
                flush=True,
            )


if __name__ == "__main__":
    main()
