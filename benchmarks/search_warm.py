"""`cumulative-smac` on the real Auto-WEKA, started warm and started cold, under the paper's protocol.

Pin it to one core, and let ADAPTSENSE_JARS name a folder with Auto-WEKA's package. Both lanes share the first
search and each batch's seed. The cold one gets neither the history nor the last winner as a challenger.
"""

from statistics import fmean

from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.online.strategies import make_strategy
from adaptsense.settings import installation
from benchmarks.datasets import LIMITS, load
from benchmarks.search_common import mean_and_error, parser


class Searching:
    """`cumulative-smac`, which keeps its later searches' results, and may be made to forget its history."""

    def __init__(self, engine: Engine, batches: int, *, warm: bool) -> None:
        self._strategy, self._batches, self._warm = make_strategy("cumulative-smac", engine), batches, warm
        self.results = []

    def __getattr__(self, name):
        return getattr(self._strategy, name)

    def search(self, model, step, log, seconds):
        if model is None:
            return self._strategy.search(model, step, log, seconds)
        if step.through == self._batches:  # no later batch would score its winner
            return {"best": [{"pipeline": model.recipe["pipeline"], "validation_error": None}]}
        self.results.append(self._strategy.search(model, step, log if self._warm else MemoryLog(), seconds))
        return self.results[-1]

    def account(self) -> str:
        errors = [
            error for each in self.results if (error := each["best"][0]["validation_error"]) is not None
        ]
        return (
            f"pipelines {[each['trials'] for each in self.results]}, "
            f"history {[each['history'] for each in self.results]}, "
            f"validation {f'{fmean(errors):.1%}' if errors else 'none'}"
        )


def main() -> None:
    arguments = parser(__doc__)
    with_limits = [name for name in LIMITS if LIMITS[name]]
    arguments.add_argument("--sets", nargs="+", choices=with_limits, default=["debutanizer"])
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    arguments.add_argument("--initial-seconds", type=float, default=30)
    arguments.add_argument("--batch-seconds", type=float, default=25)
    arguments.add_argument("--batches", type=int, default=5, help="the paper has 10")
    options, runs = arguments.parse_args(), []
    budgets = {"initial_seconds": options.initial_seconds, "batch_seconds": options.batch_seconds}
    for name in options.sets:
        for seed in options.seeds:
            search = {"engine": "auto-weka", "space": "paper", "seed": seed, **budgets}
            dataset, settings = load(options.folder, name, "classify", search=search)
            with Engine(workers=1, jars=installation().jars) as engine:
                both = {
                    lane: Searching(engine, options.batches, warm=lane == "warm") for lane in ("warm", "cold")
                }
                strategies = both | {"cumulative": make_strategy("cumulative", engine)}
                lanes = backtest(dataset, settings, strategies, Plan(0.7, options.batches)).errors()[
                    "strategies"
                ]
            runs.append({lane: 100 * errors["error_rate"] for lane, errors in lanes.items()})
            for lane, errors in lanes.items():
                account = both[lane].account() if lane in both else "no later search"
                failures = "".join(f"; {failure['reason']}" for failure in errors["failures"])
                print(
                    f"{name}, seed {seed}, {lane}: {runs[-1][lane]:.2f}% wrong; {account}{failures}",
                    flush=True,
                )
    for lane in runs[0]:
        print("{}: {:.2f} ± {:.2f}% wrong".format(lane, *mean_and_error([run[lane] for run in runs])))
    differences = [run["warm"] - run["cold"] for run in runs]
    print("warm minus cold: {:+.2f} ± {:.2f} points".format(*mean_and_error(differences)))


if __name__ == "__main__":
    main()
