"""A simulated column as a DataFrame, whose responses are known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TRUTH = {"reflux": (-0.06, 5, 6), "steam": (0.4, 2, 3)}  # gain; dead time and time constant in rows
QUICK = {"targets": ["C5"], "auto": {"search": False}}


def column(rows=1500, seed=0, every=4):
    """A row each five minutes, and a lab result on every fourth."""
    rng = np.random.default_rng(seed)
    moves = lfilter([0.44], [1, -0.9], rng.normal(size=(rows, 3)), axis=0)
    frame = pd.DataFrame(moves * [5, 1, 2] + [80, 12, 40], columns=["reflux", "steam", "idle"])
    y = 3 + rng.normal(0, 0.02, rows)
    for tag, (gain, dead, lag) in TRUTH.items():
        kept, moved = np.exp(-1 / lag), (frame[tag] - frame[tag].mean()).shift(dead, fill_value=0)
        y += gain * lfilter([1 - kept], [1, -kept], moved)
    frame["C5"] = np.where(np.arange(rows) % every == every - 1, y, np.nan)
    return frame.round(4).set_index(pd.date_range("2026-01-01", periods=rows, freq="5min", tz="UTC"))


def tags_of(frame):
    return frame.drop(columns="C5")
