"""Table 3 of Martin Salvador et al. Each set and seed is printed as it ends."""

import time
from collections.abc import Sequence

import numpy as np

from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import PIPELINES, make_strategy
from benchmarks.datasets import load
from benchmarks.search_common import mean_and_error, parser

PAPER = {
    "catalyst": (68.34, 25.09, 25.06, 37.93, 38.08),
    "debutanizer": (58.88, 47.54, 48.73, 53.35, 52.77),
    "sulfur": (80.67, 79.91, 80.19, 79.70, 78.92),
}


def show(title: str, errors: Sequence[float], remark: str = "") -> None:
    print(f"{title:22}", *(f"{error:15.2f}" for error in errors), remark, flush=True)


def case(folder, name: str, search: dict) -> list[float]:
    """By lane, the per cent of wrong states."""
    began = time.monotonic()
    dataset, settings = load(folder, name, "classify", search=search)
    with Engine(workers=1) as engine:
        strategies = {lane: make_strategy(lane, engine) for lane in PIPELINES}
        result = backtest(dataset, settings, strategies, Plan(0.7, 10))
    lanes = result.errors()["strategies"]
    if failures := [failure for lane in lanes.values() for failure in lane["failures"]]:
        raise SystemExit(str(failures[0]))
    errors = [100 * lanes[lane]["error_rate"] for lane in PIPELINES]
    (first,) = result.lanes["baseline"].versions[0].fits.values()
    remark = f"{time.monotonic() - began:4.0f} s  {first.model.recipe['summary']}"
    show(f"{name}, seed {search['seed']}", errors, remark)
    return errors


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=PAPER, default=list(PAPER))
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments.add_argument("--initial-seconds", type=float, default=60, help="the first search's budget")
    arguments.add_argument("--batch-seconds", type=float, default=5, help="each later search's budget")
    arguments.add_argument("--trials", type=int, help="every search's budget, in place of seconds")
    options = arguments.parse_args()
    search = {name: getattr(options, name) for name in ("initial_seconds", "batch_seconds", "trials")}
    print(" " * 22, *(f"{name:>15}" for name in PIPELINES), flush=True)
    runs = [  # by seed, set and lane; a run that is cut short has whole seeds
        [case(options.folder, name, search | {"seed": seed, "space": "paper"}) for name in options.sets]
        for seed in options.seeds
    ]
    for at, name in enumerate(options.sets):
        show(f"{name}, mean", np.mean(runs, axis=0)[at])
        show(f"{name}, paper", PAPER[name])
    means, errors = zip(*map(mean_and_error, np.mean(runs, axis=1).T.tolist()), strict=True)
    show("mean", means)
    show("its standard error", errors, "between seeds")
    show("mean, paper", np.mean([PAPER[name] for name in options.sets], axis=0))


if __name__ == "__main__":
    main()
