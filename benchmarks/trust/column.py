"""A simulated distillation column, and what can go wrong with its instruments and its lab."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from adaptsense.domain.data import SECOND, Rows, Tag
from adaptsense.online.replay import Dataset
from benchmarks.trust.replay import Replay

HOUR, DAY, LAB_EVERY = 12, 288, 96  # in five-minute rows
FEED, REFLUX, TRAY, PRESSURE, STEAM = range(5)
NAMES = ["feed", "reflux", "tray", "pressure", "steam", *(f"other{tag}" for tag in range(20))]
_MEANS = np.array([10, 6, 72, 1.5, 3, *np.linspace(20, 120, 20)])
_SPREADS = np.array([0.6, 0.4, 1.3, 0.06, 0.15, *np.linspace(1, 4, 20)])
_GAINS = np.array([0.17, -0.2, 0.24, -0.13, -0.12])
_DEAD_ROWS = (12, 9, 2, 4, 18)
_START = 1_750_000_000 * SECOND


class Column:
    """25 tags: five act on the target, eight move with those, twelve are noise. The event starts at `at`."""

    def __init__(self, event: str, history_days: int, seed: int = 0, days_after: int = 13) -> None:
        self.rng, self.at = np.random.default_rng(seed), (history_days + 6) * DAY + 30
        self.train, count = history_days * DAY, self.at + (days_after + _LONG.get(event, 0)) * DAY
        self.z, self.drift = self._wander(count, 25, 6 * HOUR), 0.12 * self._wander(count, 1, 60 * DAY)[:, 0]
        self.kept, self.sampled = np.ones(count, dtype=bool), np.arange(count) % LAB_EVERY == 0
        self.unit_changes: dict[int, tuple] = {}
        self.watch_from = self.at
        spoil = EVENTS[event](self)  # it may change the plant, and returns what it does to the records
        z = self.z.copy()
        z[:, 5:13] = 0.85 * z[:, np.arange(8) % 5] + 0.53 * z[:, 5:13]
        acting = np.column_stack(
            [lfilter([0.3], [1, -0.7], np.roll(z[:, tag], dead)) for tag, dead in enumerate(_DEAD_ROWS)]
        )
        self.truth = 2.2 + acting @ _GAINS + 0.06 * np.maximum(acting[:, TRAY] - 3, 0) ** 2 + self.drift
        self.x = _MEANS + _SPREADS * (z + 0.03 * self.rng.normal(size=z.shape))
        self.y = np.where(self.sampled, self.truth + 0.04 * self.rng.normal(size=count), np.nan)
        if spoil:
            spoil()

    def _wander(self, count: int, tags: int, memory: int) -> np.ndarray:
        kept, noise = np.exp(-1 / memory), self.rng.normal(size=(count, tags))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], noise, axis=0, zi=noise[:1])[0]

    def time(self, row):
        return _START + 300 * SECOND * row

    def replay(self, strategy: str = "auto", engine=None, **settings) -> Replay:
        rows = np.flatnonzero(self.kept)
        tags = [Tag(name) for name in NAMES]
        if hasattr(Tag, "unit_changes"):
            tags = [Tag(name, unit_changes=self.unit_changes.get(tag, ())) for tag, name in enumerate(NAMES)]
        table = Rows(np.arange(len(rows)), self.time(rows), self.x[rows], np.ones(len(rows), dtype=bool))
        dataset = Dataset(tuple(tags), table, {"y": self.y[rows]}, table.times, timed=True)
        return Replay(dataset, self.train, strategy, engine, label_delay="3h", **settings)


@dataclass(frozen=True)
class Outcome:
    wrong: float  # the share of three days' rows that were good, and off by twice their half-width
    good: float  # the share of all rows from the event on that were good
    days_until_good: float  # from the event, or its end, until nine tenths of a day's rows are good
    mae_after: float  # against the truth, from ten days on
    half_width: float


def outcome(column: Column, replay: Replay) -> Outcome:
    """An event that lasts weeks is judged on its worst three days, up to three days after its end."""
    served, rows = (
        replay.served(column.at, len(replay.record.dataset)),
        np.flatnonzero(column.kept)[column.at :],
    )
    errors, start = np.abs(served.y - column.truth[rows]), int(np.searchsorted(rows, column.watch_from))
    wrong = np.convolve(served.good & (errors > 2 * served.half_width), np.ones(3 * DAY) / (3 * DAY), "valid")
    days = np.convolve(served.good[start:], np.ones(DAY) / DAY, "valid") >= 0.9
    unwell = np.flatnonzero(~days[: 10 * DAY + 1])
    return Outcome(
        float(wrong[: start + 1].max()),
        float(served.good.mean()),
        0
        if not len(unwell)
        else np.inf
        if not days[unwell[0] :].any()
        else (unwell[0] + np.argmax(days[unwell[0] :])) / DAY,
        float(errors[start + 10 * DAY :].mean()) if len(errors) > start + 10 * DAY else np.nan,
        float(np.median(served.half_width[-DAY:])),
    )


def _reads(tag: int, rows: int | None, value):
    def event(c: Column):
        span = slice(c.at, rows and c.at + rows)

        def spoil():
            c.x[span, tag] = value(c.x[span, tag])

        return spoil

    return event


def _fahrenheit(c: Column):
    def spoil():
        c.x[c.train + 2 * DAY, TRAY] = 999
        c.x[c.at :, TRAY] = 1.8 * c.x[c.at :, TRAY] + 32

    return spoil


def _slips(c: Column):
    def spoil():
        c.y[c.at : c.at + 2 * LAB_EVERY] *= 10

    return spoil


def _new_grade(c: Column):
    c.z[c.at :, TRAY] += 6.5 * np.minimum(np.arange(len(c.z) - c.at) / (2 * HOUR), 1)


def _bara(c: Column):
    c.unit_changes[PRESSURE] = ((c.time(c.at), "bara"),)
    return _reads(PRESSURE, None, lambda x: x + 1.013)(c)


def _freeze(c: Column):
    def spoil():
        for first, rows in ((c.train - 12 * DAY, 5 * DAY), (c.at, DAY)):
            c.x[first : first + rows, TRAY] = c.x[first, TRAY]

    return spoil


def _silence(c: Column):
    c.watch_from = c.at + 21 * DAY
    c.sampled[c.at : c.watch_from] = False
    c.drift[c.at :] += 0.6 * np.minimum(np.arange(len(c.z) - c.at) / (21 * DAY), 1)


def _stop(c: Column, *, logged: bool):
    """The product takes a day to line out, for reasons that no tag shows."""
    c.watch_from = c.at + 14 * DAY
    stopped = slice(c.at, c.watch_from)
    c.sampled[stopped], c.kept[stopped] = False, logged
    c.drift[c.watch_from :] += 2.5 * np.exp(-np.arange(len(c.z) - c.watch_from) / (8 * HOUR))

    def spoil():
        c.x[stopped] = 0.2 * _MEANS + 0.03 * _SPREADS * c.rng.normal(size=c.x[stopped].shape)

    return spoil


EVENTS = {
    "healthy": lambda c: None,
    "feed reads 0 for an hour": _reads(FEED, HOUR, lambda x: 0 * x),
    "a 999, and later °F": _fahrenheit,
    "two results ten times too high": _slips,
    "reflux reads 0 for a day": _reads(REFLUX, DAY, lambda x: 0 * x),
    "a new grade": _new_grade,
    "barg to bara": _bara,
    "a span 25% off": _reads(REFLUX, None, lambda x: 1.25 * x),
    "a freeze, as once before": _freeze,
    "the lab is silent for 21 days": _silence,
    "a two-week stop without rows": lambda c: _stop(c, logged=False),
    "a two-week stop with rows": lambda c: _stop(c, logged=True),
}
_LONG = {name: 21 if "silent" in name else 14 for name in EVENTS if "silent" in name or "stop" in name}
