"""The error of `sable-xv-rc` on catalyst, and its CPU time and stored size per batch."""

import time

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, Step
from adaptsense.online.replay import Dataset, Plan, backtest
from adaptsense.online.strategies.sable import Sable
from adaptsense.support.packing import pack
from benchmarks.sable_common import catalyst, parser, print_table

NAME = "sable-xv-rc"
SIZE = 100
PREDICTIONS = 2000


class Stored(Sable):
    """Packs every model, as the service does."""

    def __init__(self) -> None:
        super().__init__(NAME)
        self.sizes: list[int] = []

    def adapt(self, model: Model, step: Step) -> Model:
        self.latest = super().adapt(model, step)
        self.sizes.append(len(pack({step.output.name: self.latest.arrays})))
        return self.latest


def cost(dataset: Dataset, settings: SensorSettings) -> list[str]:
    """The error, the time and size per batch, and the last model's time for one row."""
    strategy = Stored()
    began = time.process_time()
    result = backtest(dataset, settings, {NAME: strategy}, Plan(SIZE, batch_size=SIZE))
    per_batch = (time.process_time() - began) / len(strategy.sizes)
    errors = result.errors()["strategies"][NAME]
    if errors["failures"]:
        raise SystemExit(str(errors["failures"][0]))
    window = result.record.window(np.array([len(dataset) - 1]), strategy.latest.lookback)
    began = time.process_time()
    for _ in range(PREDICTIONS):
        strategy.predict(strategy.latest, window)
    row = (time.process_time() - began) / PREDICTIONS
    return [
        f"{errors['mae']['activity']:.4f}",
        f"{per_batch:.2f} s",
        f"{np.mean(strategy.sizes) / 1000:.0f} kB",
        f"{row * 1000:.2f} ms",
    ]


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    print_table(
        ["Settings", "MAE", "CPU per batch", "Stored per batch", "One-row prediction"],
        (
            [label, *cost(*catalyst(folder, SIZE, paper=paper))]
            for label, paper in (("Default", False), ("Paper", True))
        ),
    )


if __name__ == "__main__":
    main()
