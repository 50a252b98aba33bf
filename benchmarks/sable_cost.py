"""CPU time and stored size per batch of `sable-xv-rc`, on catalyst and on ten catalysts in a row."""

import time

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, Step
from adaptsense.models.sable import Sable
from adaptsense.online.replay import Dataset, Plan, backtest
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


def cost(dataset: Dataset, settings: SensorSettings, repeats: int) -> tuple[float, float, float]:
    """Seconds and bytes per batch, and the last model's seconds for one row."""
    results = {target: np.tile(values, repeats) for target, values in dataset.results.items()}
    stream = Dataset.of_arrays(np.tile(dataset.rows.x, (repeats, 1)), results)
    strategy = Stored()
    began = time.process_time()
    result = backtest(stream, settings, {NAME: strategy}, Plan(SIZE, batch_size=SIZE))
    per_batch = (time.process_time() - began) / len(strategy.sizes)
    if failures := result.errors()["strategies"][NAME]["failures"]:
        raise SystemExit(str(failures[0]))
    window = result.record.window(np.array([len(stream) - 1]), 0)
    began = time.process_time()
    for _ in range(PREDICTIONS):
        strategy.predict(strategy.latest, window)
    return per_batch, float(np.mean(strategy.sizes)), (time.process_time() - began) / PREDICTIONS


def main() -> None:
    folder = parser(__doc__).parse_args().folder

    def rows():
        for label, paper in (("Default", False), ("Paper", True)):
            dataset, settings = catalyst(folder, SIZE, paper=paper)
            (seconds, size, row), (later, larger, _) = (cost(dataset, settings, n) for n in (1, 10))
            growth = (f"{later / seconds - 1:+.0%}", f"{larger / size - 1:+.0%}")
            yield label, f"{seconds:.3f} s", f"{size / 1000:.0f} kB", *growth, f"{row * 1000:.2f} ms"

    header = [
        "Settings",
        "CPU per batch",
        "Stored per batch",
        "CPU, 10 times as long",
        "Stored, 10 times as long",
    ]
    print_table([*header, "One-row prediction"], rows())


if __name__ == "__main__":
    main()
