"""Every strategy on the gas turbine's NOX: 70% of the rows as history, then 10 batches."""

from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import NAMES, make_strategy
from benchmarks.datasets import load
from benchmarks.sable_common import parser, print_table

TARGET = "NOX"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--strategy", action="append", choices=NAMES, help="by default, all")
    arguments.add_argument("--initial-seconds", type=float, default=20)
    arguments.add_argument("--batch-seconds", type=float, default=5)
    arguments.add_argument("--workers", type=int, default=1)
    options = arguments.parse_args()
    budgets = {"initial_seconds": options.initial_seconds, "batch_seconds": options.batch_seconds}
    dataset, settings = load(options.folder, "gas_turbine", search=budgets)
    with Engine(workers=options.workers) as engine:
        strategies = {name: make_strategy(name, engine) for name in options.strategy or NAMES}
        lanes = backtest(dataset, settings, strategies, Plan(batches=10)).errors()["strategies"]
    print_table(
        ["Strategy", "Rows", "MAE", "RMSE", "Bias", "R²", "Failed steps"],
        (
            [
                f"`{name}`" + " (sees the next batch)" * lane["bound"],
                lane["rows"],
                *(
                    f"{lane[key][TARGET]:.2f}" if lane["rows"] else ""
                    for key in ("mae", "rmse", "bias", "r2")
                ),
                len(lane["failures"]),
            ]
            for name, lane in lanes.items()
        ),
    )


if __name__ == "__main__":
    main()
