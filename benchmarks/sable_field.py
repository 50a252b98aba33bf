"""`sable-xv-rc` beside `auto` without its search, by the protocol of `benchmarks.field`."""

from statistics import fmean, geometric_mean

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import make_strategy
from benchmarks.field import plant
from benchmarks.sable_common import parser, print_table
from benchmarks.trust.plants import history_rows

NAME = "sable-xv-rc"
HELD_OUT = "air_co flotation gasoline_fbp gasoline_rvp melbourne_tn tablet_dissolution tower turbidity"
"""The plants that had no part in choosing SABLE's defaults."""


def measure(dataset, engine: Engine) -> tuple[float, float, float, float]:
    """Both errors over the last value's; and SABLE's coverage, and its pools' mean weight."""
    settings = SensorSettings(targets=["y"], task="regress", auto={"search": False})
    lanes = {name: make_strategy(name, engine) for name in ("auto", NAME)}
    start, y = history_rows(dataset), dataset.results["y"]
    result = backtest(dataset, settings, lanes, Plan(start, batch_size=1))
    errors = result.errors()["strategies"]
    if failures := errors["auto"]["failures"] + errors[NAME]["failures"]:
        raise SystemExit(str(failures[0]))
    later = y[start - 1 :]
    last_value = np.abs(np.diff(later[~np.isnan(later)])).mean()
    blends = (version.fits["y"].model.recipe["candidates"] for version in result.lanes[NAME].versions)
    weight = fmean(sum(each["weight"] for each in blend if "SABLE" in each["name"]) for blend in blends)
    auto, sable = (errors[name]["mae"]["y"] / last_value for name in lanes)
    return auto, sable, errors[NAME]["coverage"]["y"], weight


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("plants", nargs="*", default=HELD_OUT.split())
    options = arguments.parse_args()

    def rows(engine: Engine):
        ratios = []
        for name in options.plants:
            auto, sable, coverage, weight = measure(plant(options.folder, name), engine)
            ratios.append((auto, sable))
            yield name, f"{auto:.3f}", f"{sable:.3f}", f"{coverage:.0%}", f"{weight:.0%}"
        yield "geometric mean", *(f"{geometric_mean(each):.3f}" for each in zip(*ratios, strict=True)), "", ""

    with Engine(workers=1) as engine:
        print_table(["Plant", "`auto`", f"`{NAME}`", "Its coverage", "Its pools' weight"], rows(engine))


if __name__ == "__main__":
    main()
