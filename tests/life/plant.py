"""A seeded plant: its pace, its true quality, and what its instruments and its lab report."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from scipy.signal import lfilter

ZONE = "Europe/Berlin"
FORMULA_TEXT = "x;=3+3"
"""A category that a spreadsheet would run, if an export let it."""
_HISTORY_RESULTS = 50
_LAB_NOISE = 0.05
_READING_FAULTS = {
    "freeze": lambda x, spread: np.full_like(x, x[0]),
    "zero": lambda x, spread: 0 * x,
    "shift": lambda x, spread: x + 4 * spread,
    "far shift": lambda x, spread: x + 12 * spread,
    "other unit": lambda x, spread: 1.8 * x + 32,
    "missing": lambda x, spread: np.nan * x,
    "spike": lambda x, spread: x + 15 * spread * (np.arange(len(x)) == 0),
}


@dataclass(frozen=True)
class InstrumentFault:
    kind: str
    tag: str
    rows: range
    size: float  # what it adds to its first reading


class Plant:
    """Rows are numbered from 0. The first `history` of them are there before the sensor is."""

    def __init__(self, rng, days):
        self.rng = rng
        lab_hours = int(rng.choice([8, 24, 72, 120, 168], p=[0.015, 0.055, 0.2, 0.3, 0.43]))
        if days < 100:  # a short life needs a quick lab, or nothing would be learnt in it
            lab_hours = 8 if days < 40 else 24
        self.step = timedelta(hours=float(rng.choice([0.5, 1, 2] if lab_hours <= 24 else [4, 6])))
        self.lab_every = timedelta(hours=lab_hours) // self.step
        self.history = _HISTORY_RESULTS * self.lab_every
        self.count = self.history + timedelta(days=days) // self.step
        # Every life, however short, takes in the night on which the clocks go back.
        before_autumn = int(rng.uniform(0.2, 0.9) * (self.count - self.history)) + self.history
        self.start = datetime(2025, 10, 26, tzinfo=UTC) - before_autumn * self.step
        self.repeated_hour = before_autumn  # the row at which its first pass starts
        self.tags = ["feed", *(f"T{number}" for number in range(1, int(rng.integers(5, 13))))]
        self.targets = ["y", "z"][: 1 + (rng.random() < 0.25)]
        self._make_signals()
        self.running = np.ones(self.count, dtype=bool)
        self.logged = np.ones(self.count, dtype=bool)
        self.sampled = np.arange(self.count) % self.lab_every == self.lab_every - 1
        self.faults = []
        self.columns, self.logarithmic = {}, set()  # what traits add: cells by row, and targets

    def _make_signals(self):
        rng, width = self.rng, len(self.tags)
        memory = rng.uniform(8, 30)
        shared = self._wander(3, memory)[:, np.arange(width) % 3]
        z = 0.9 * shared + 0.44 * self._wander(width, memory)
        self.spreads = np.append(0.6, rng.uniform(0.5, 4, width - 1))
        means = np.append(10, rng.uniform(20, 200, width - 1))
        self.x = (means + self.spreads * (z + 0.03 * rng.normal(size=z.shape))).round(4)
        self.truth, self.lab = {}, {}
        for target in self.targets:
            gains = rng.choice([-1, 1], 3) * rng.uniform(0.3, 0.6, 3)
            acting = np.column_stack([np.roll(z[:, tag], rng.integers(3)) for tag in (1, 2, 3)])
            drift = 0.15 * self._wander(1, 100 * self.lab_every)[:, 0]
            self.truth[target] = 6 + acting @ gains + drift
            self.lab[target] = (self.truth[target] + _LAB_NOISE * rng.normal(size=self.count)).round(3)

    def _wander(self, columns, memory):
        kept, noise = np.exp(-1 / memory), self.rng.normal(size=(self.count, columns))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], noise, axis=0, zi=noise[:1])[0]

    def add_to(self, target, amounts):
        self.truth[target] += amounts
        self.lab[target] = (self.lab[target] + amounts).round(3)

    def time(self, row):
        return self.start + row * self.step

    def readings(self, row):
        numbers = dict(zip(self.tags, self.x[row].tolist(), strict=True))
        numbers = {tag: None if value != value else value for tag, value in numbers.items()}
        more = {name: cells[row] for name, cells in self.columns.items()}
        return numbers | more | {"crew": ("day", "night", FORMULA_TEXT)[row // 5 % 3]}

    def break_instrument(self, rows, kind=None):
        """Mostly one of those that act on the targets."""
        kind = kind or str(self.rng.choice(list(_READING_FAULTS)))
        tag = int(self.rng.integers(1, 5))
        sound = self.x[rows, tag]
        self.x[rows, tag] = _READING_FAULTS[kind](sound, self.spreads[tag]).round(4)
        self.faults.append(InstrumentFault(kind, self.tags[tag], rows, self.x[rows[0], tag] - sound[0]))
        return self.faults[-1]

    def stop(self, rows):
        """The historian either logs a cold plant, or nothing."""
        self.running[rows] = self.sampled[rows] = False
        self.logged[rows] = self.rng.random() < 0.5
        self.x[rows] = (0.2 * self.x[rows[0]] + 0.01 * self.rng.normal(size=self.x[rows].shape)).round(4)
