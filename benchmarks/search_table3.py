"""Table 3 of Martin Salvador et al., with 60 s for the first search and 5 s for each later one."""

from statistics import fmean

from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import PIPELINES, make_strategy
from benchmarks.datasets import load
from benchmarks.search_common import parser

PAPER = {
    "catalyst": (68.34, 25.09, 25.06, 37.93, 38.08),
    "debutanizer": (58.88, 47.54, 48.73, 53.35, 52.77),
    "sulfur": (80.67, 79.91, 80.19, 79.70, 78.92),
}


def show(title: str, errors: list[float] | tuple[float, ...], remark: str = "") -> None:
    print(f"{title:22}", *(f"{error:15.2f}" for error in errors), remark, flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=PAPER, default=list(PAPER))
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = arguments.parse_args()
    print(" " * 22, *(f"{name:>15}" for name in PIPELINES))
    runs = []
    for name in options.sets:
        for seed in options.seeds:
            search = {"initial_seconds": 60, "batch_seconds": 5, "seed": seed, "space": "paper"}
            dataset, settings = load(options.folder, name, "classify", search=search)
            with Engine(workers=1) as engine:
                strategies = {lane: make_strategy(lane, engine) for lane in PIPELINES}
                result = backtest(dataset, settings, strategies, Plan(0.7, 10))
            lanes = result.errors()["strategies"]
            if failures := [failure for lane in lanes.values() for failure in lane["failures"]]:
                raise SystemExit(str(failures[0]))
            runs.append([100 * lanes[lane]["error_rate"] for lane in PIPELINES])
            (first,) = result.lanes["baseline"].versions[0].fits.values()
            show(f"{name}, seed {seed}", runs[-1], first.model.recipe["summary"])
        show(f"{name}, paper", PAPER[name])
    show("mean", [fmean(column) for column in zip(*runs, strict=True)])
    show("mean, paper", [fmean(column) for column in zip(*map(PAPER.get, options.sets), strict=True)])


if __name__ == "__main__":
    main()
