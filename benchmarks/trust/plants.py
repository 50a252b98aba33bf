"""The field protocol and injected faults, on real plants."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from adaptsense.domain.data import Tag
from adaptsense.online.replay import Dataset
from benchmarks.trust.replay import Replay

LABELS = 400
_FIELD = """polymer_mfr air_co blast_furnace_si boiler_steam flotation gasoline_fbp gasoline_olefins
gasoline_rvp kamyr melbourne_tn tablet_dissolution tower turbidity water_cod"""
PLANTS = {
    "catalyst": ("catalyst", "activity", None),
    "debutanizer": ("debutanizer", "butane", None),
    "sulfur, h2s": ("sulfur", "h2s", "so2"),
    "sulfur, so2": ("sulfur", "so2", "h2s"),
    "gas turbine, CO": ("gas_turbine", "CO", "NOX"),
    "gas turbine, NOX": ("gas_turbine", "NOX", "CO"),
    **{name: (f"field/{name}", "target", None) for name in _FIELD.split()},
}
IN_VIEW, HELD_OUT = list(PLANTS)[::2], list(PLANTS)[1::2]
"""The checks' thresholds were chosen on the first of these."""
FAULTS = {
    "reads 0": lambda x, spread, rng: 0 * x,
    "other units": lambda x, spread, rng: 1.8 * x + 32,
    "offset": lambda x, spread, rng: x + 4 * spread,
    "spike": lambda x, spread, rng: x + 10 * spread * (np.arange(len(x)) == 0),
    "stuck": lambda x, spread, rng: x[0] + 1e-4 * spread * rng.normal(size=len(x)),
    "0 for six rows": lambda x, spread, rng: x * (np.arange(len(x)) >= 6),
}
_POINTS, _ROWS, _TAGS = 6, 40, 4


def thinned(folder: Path, name: str) -> Dataset:
    """With about 400 labels. The files in `field` are thinned already."""
    file, target, other = PLANTS[name]
    frame = pd.read_csv(folder / f"{file}.csv").drop(columns=other or [])
    y = frame.pop(target).to_numpy(float).copy()
    if not file.startswith("field"):
        every = min(len(y) // LABELS, 24)
        kept = np.arange(every - 1, len(y), every)[-LABELS:]
        y[~np.isin(np.arange(len(y)), kept)] = np.nan
        rows = slice(max(kept[0] - 60, 0), kept[-1] + 1)
        frame, y = frame[rows], y[rows]
    return Dataset.of_arrays(frame.to_numpy(float).copy(), {"y": y}, [Tag(column) for column in frame])


def history_rows(dataset: Dataset) -> int:
    """Those up to the middle label."""
    labelled = np.flatnonzero(~np.isnan(dataset.results["y"]))
    return int(labelled[len(labelled) // 2 - 1]) + 1


def spreads_of(x: np.ndarray) -> np.ndarray:
    return np.subtract(*np.nanquantile(x, [0.84, 0.16], axis=0)) / 2


def measure(folder: Path, name: str, seed: int = 0) -> dict:
    dataset = thinned(folder, name)
    x, y = dataset.rows.x, dataset.results["y"]
    labelled = np.flatnonzero(~np.isnan(y))
    half, train = len(labelled) // 2, history_rows(dataset)
    replay = Replay(dataset, train)
    errors = replay.lane.standing().total.errors()
    served, complete = replay.served(train, len(dataset)), ~np.isnan(x[train:]).any(axis=1)
    rng, moved, silent = np.random.default_rng(seed), Counter(), Counter()
    spreads = spreads_of(x[:train])
    for first in np.linspace(train, len(dataset) - _ROWS, _POINTS + 2)[1:-1].astype(int):
        keys = np.arange(first, first + _ROWS)
        clean = replay.what_if(keys)
        for tag in rng.choice(x.shape[1], min(_TAGS, x.shape[1]), replace=False):
            for fault, spoil in FAULTS.items():
                spoilt = x[keys]
                spoilt[:, tag] = spoil(spoilt[:, tag], spreads[tag], rng)
                answered = replay.what_if(keys, spoilt)
                shifted = np.abs(answered.y - clean.y) > clean.half_width
                moved[fault] += int(shifted.sum())
                silent[fault] += int((shifted & answered.good).sum())
    return {
        "labels": errors["rows"],
        "mae": errors["mae"]["y"] / np.abs(np.diff(y[labelled])[half - 1 :]).mean(),
        "coverage": errors["coverage"]["y"],
        "flagged": float((~served.good)[complete].mean()),
        "moved": moved,
        "silent": silent,
    }
