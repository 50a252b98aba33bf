"""What happens to a sensor, and when. Each mishap is drawn by itself, so they overlap."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np


@dataclass(frozen=True)
class Event:
    """A call of the `Life` method named `action`, between the rows `floor(at)` and `ceil(at)`."""

    at: float
    action: str
    arguments: tuple = ()


class Script:
    """A backtest knows no corrections, revisions or backfills. They start at `mending_from`, so that the
    errors up to then can be compared with a backtest's."""

    def __init__(self, plant, rng, traits):
        self.plant, self.rng, self.events = plant, rng, []
        self.mending_from = int(plant.history + rng.uniform(0.1, 0.4) * (plant.count - plant.history))
        self.withheld = np.zeros(plant.count, dtype=bool)  # rows that come later, in a backfill
        self._results = (plant.count - plant.history) // plant.lab_every
        self._plant_mishaps()
        self._backfills()
        self._lab_results()
        self._mending()
        self._operations()
        self._switches(traits)
        self.events.sort(key=lambda event: event.at)

    def _add(self, row, action, *arguments):
        if row < self.plant.count - 1:
            self.events.append(Event(int(row) + self.rng.uniform(0.1, 0.9), action, arguments))

    def _stretches(self, every, lasting, start=None):
        """About one for every so many lab results, and at least one. Lengths are in lab results too."""
        plant = self.plant
        for _ in range(max(self.rng.poisson(self._results / every), 1)):
            first = int(self.rng.integers(start or plant.history + 1, plant.count - 3))
            length = max(int(self.rng.uniform(*lasting) * plant.lab_every), 2)
            yield range(first, min(first + length, plant.count - 2))

    def _plant_mishaps(self):
        plant = self.plant
        for rows in self._stretches(60, (0.3, 5)):
            plant.break_instrument(rows)
        for rows in self._stretches(60, (2, 6), self.mending_from):
            fault = plant.break_instrument(rows, "shift")
            self._add(rows[min(len(rows) // 4, 3)], "rescale", fault)
        for rows in self._stretches(150, (0.5, 4)):
            plant.stop(rows)
        for rows in self._stretches(150, (9, 14)):  # the lab is closed, for long enough to count as silent
            plant.sampled[rows.start : max(rows.stop, rows.start + 105)] = False

    def _backfills(self):
        for rows in self._stretches(150, (1, 5), self.mending_from):
            self.withheld[rows] = True
            self._add(rows.stop + self.rng.integers(3 * self.plant.lab_every), "backfill", rows)
        if self.rng.random() < 0.3:
            self._add(self.rng.integers(self.mending_from, self.plant.count), "add_older_history")

    def _lab_results(self):
        plant, rng = self.plant, self.rng
        usual_delay = rng.uniform(0.1, 0.8) * plant.lab_every
        for row in np.flatnonzero(plant.sampled[plant.history :]) + plant.history:
            row, true = int(row), {target: float(plant.lab[target][row]) for target in plant.targets}
            if self.withheld[row] and rng.random() < 0.5:
                continue  # it comes with its rows
            reported = row + usual_delay + (rng.random() < 0.04) * rng.uniform(1, 4) * plant.lab_every
            later = max(reported + rng.uniform(0.3, 6) * plant.lab_every, self.mending_from) + 1
            mishap = rng.choice(
                ["none", "resent", "mistyped", "off", "void"], p=[0.88, 0.05, 0.03, 0.03, 0.01]
            )
            first = {"mistyped": true | {"y": 10 * true["y"]}, "off": true | {"y": true["y"] + 0.25}}
            self._add(reported, "report", row, first.get(mishap, true))
            if mishap == "resent":
                self._add(reported + 1 + rng.uniform(0, 2) * plant.lab_every, "report", row, true)
            elif mishap == "void":
                self._add(later, "report", row, dict.fromkeys(true))
            elif mishap == "off" or (mishap == "mistyped" and rng.random() < 0.6):
                self._add(later, "report", row, true)

    def _mending(self):
        plant, start = self.plant, self.mending_from
        self.events.append(Event(start + 0.01, "compare_with_backtest"))
        for rows in self._stretches(150, (2, 5), start):
            self._add(rows[len(rows) // 2], "exclude", rows)
            for row in (row for row in rows[: len(rows) // 4] if plant.sampled[row]):
                retest = {target: float(plant.lab[target][row]) + 0.03 for target in plant.targets}
                self._add(rows.stop + 4 * plant.lab_every, "report", row, retest)
            self._add(rows.stop + self.rng.uniform(4.2, 8) * plant.lab_every, "include", rows)
        for rows in self._stretches(300, (5, 30), start):
            self._add(rows.start, "revise", {"formulas": {"ratio": "T1 / T2"}})
            self._add(rows.stop, "revise", {"formulas": {"ratio": None}})
        for rows in self._stretches(200, (0, 0), start):
            self._add(rows.start, "stamp_row_ahead", min(10 * plant.step, timedelta(hours=20)))
        for rows in self._stretches(200, (0, 0), start):
            self._add(rows.start, "send_stale_long_data")
        for rows in self._stretches(200, (0, 0), start):
            self._add(rows.start, "correct_row")
        self._add(max(plant.repeated_hour + 3 * plant.lab_every, start + 1), "report_composite")

    def _switches(self, traits):
        for trait in traits:
            for rows in self._stretches(150, (3, 20), self.mending_from):
                self._add(rows.start, "switch", trait)
                self._add(rows.stop, "switch", trait)

    def _operations(self):
        for rows in self._stretches(150, (1, 8)):
            self._add(rows.start, "pin")
            self._add(rows.stop, "unpin")
        for rows in self._stretches(150, (1, 4)):
            self._add(rows.start, "set_worker_away", True)
            self._add(rows.stop, "set_worker_away", False)
        for action, every in (("restart", 50), ("kill", 25), ("prune", 80), ("export_and_import", 300)):
            for rows in self._stretches(every, (0, 0)):
                self._add(rows.start, action)
