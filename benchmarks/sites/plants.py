"""Simulated plants. Each gives rows, lab results and the truth, all on a time index."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

DAY = 96  # rows, of 15 minutes


def hours(count):
    return pd.Timedelta(hours=count)


def wander(rng, rows, memory):
    """Noise of unit variance with a time constant of `memory` rows."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=rows + 5 * int(memory)))[-rows:]


def lagged(x, lag, dead=0):
    """A first-order lag and a dead time, both in rows."""
    x = np.asarray(x, float)
    x, kept = np.r_[np.full(dead, x[0]), x[: len(x) - dead]], np.exp(-1 / lag)
    return lfilter([1 - kept], [1, -kept], x - x[0]) + x[0]


# By tag: mean, spread, gain, and lag and dead time in rows.
COLUMN = {"reflux": (50, 2, -0.30, 3, 2), "feed": (100, 4, 0.10, 4, 3), "tray": (80, 1.5, 0.35, 1.5, 1)}


def column(seed, days=70, every=32, drawn=(0, 0), hidden=0.2, spare=5, acting=COLUMN):
    """A distillation column. A sample is logged `every` rows, and drawn some rows later, within `drawn`."""
    rng, count = np.random.default_rng(seed), days * DAY
    times = pd.date_range("2025-01-01", periods=count, freq="15min")
    real = {tag: mean + spread * wander(rng, count, 20) for tag, (mean, spread, *_) in acting.items()}
    truth = 5 + hidden * wander(rng, count, 300)
    truth += sum(
        gain * lagged(real[tag] - mean, lag, dead) for tag, (mean, _, gain, lag, dead) in acting.items()
    )
    rows = pd.DataFrame({tag: x + rng.normal(0, 0.05, count) for tag, x in real.items()}, times)
    rows["tray_above"] = real["tray"] + 6 + 0.3 * wander(rng, count, 20)
    rows["tray_below"] = real["tray"] - 5 + 0.3 * wander(rng, count, 20)
    for number in range(spare):
        rows[f"other{number}"] = 10 + wander(rng, count, 40)
    logged = np.arange(24, count - 12, every)
    values = truth[logged + rng.integers(drawn[0], drawn[1] + 1, len(logged))] + rng.normal(
        0, 0.08, len(logged)
    )
    return rows, pd.Series(values, times[logged], name="impurity"), pd.Series(truth, times)


def analyser(seed, days=40, dead=2, drift=0.03, acting=COLUMN, cycle=1, gas=(9.5, 2)):
    """The column with a daily lab, and a tag `AI101` that shows the impurity `dead` rows late.

    It drifts by `drift` a day, and holds each analysis for `cycle` rows. Every second day it shows a
    calibration `gas`, which is a level and a number of rows.
    """
    rows, lab, truth = column(seed, days, every=DAY, hidden=0.4, spare=2, acting=acting)
    rng, number = np.random.default_rng([seed, 1]), np.arange(len(rows))
    shown = truth.shift(dead).bfill() + drift * number / DAY + rng.normal(0, 0.04, len(rows))
    calibrating = (number % (2 * DAY) - 40) // gas[1] == 0
    shown = np.where(calibrating, rng.normal(gas[0], 0.05, len(rows)), shown)
    return rows.assign(AI101=shown[number // cycle * cycle]), lab, truth


# By grade: its melt index and its catalyst.
GRADES = {"A": (0.3, 0), "B": (1, 0), "C": (4, 1), "D": (12, 1), "E": (35, 0), "new": (70, 1)}


def polymer(seed, days=100, grades=GRADES):
    """Five grades of polyethylene, and a new one for the last nine days. Samples are four hours apart."""
    rng, count, wheel, made = np.random.default_rng(seed), days * DAY, iter("ABCDEDCB" * days), []
    while len(made) < count:
        made += ["new" if len(made) > count - 9 * DAY and "new" not in made else next(wheel)] * int(
            rng.uniform(1.5, 3.5) * DAY
        )
    grade, offsets = made[:count], dict(zip(grades, rng.normal(0, 0.15, len(grades)), strict=False))
    aim, catalyst = np.array([grades[each] for each in grade]).T
    offset, slope = np.array([offsets[each] for each in grade]) + 0.4 * catalyst, np.where(catalyst, 1.7, 1.3)
    hydrogen = 0.2 * np.exp(lagged((np.log(aim) - offset) / slope, 3) + 0.06 * wander(rng, count, 24))
    butene = lagged(0.3 + 0.05 * catalyst, 3) + 0.015 * wander(rng, count, 30)
    temperature = 88 + lagged(4 * catalyst, 3) + 0.8 * wander(rng, count, 20)
    now = (
        slope * np.log(hydrogen / 0.2)
        + 3 * (butene - 0.3 - 0.05 * catalyst)
        + 0.06 * (temperature - 88 - 4 * catalyst)
    )
    truth = lagged(np.exp(now + offset + 0.06 * wander(rng, count, 400)) ** (-1 / 3.5), 10, 2) ** -3.5
    times, noise = (
        pd.date_range("2025-01-01", periods=count, freq="15min"),
        lambda size: rng.normal(0, size, count),
    )
    rows = pd.DataFrame(
        {
            "grade": grade,
            "hydrogen": hydrogen * (1 + noise(0.01)),
            "butene": butene + noise(0.002),
            "temperature": temperature + noise(0.1),
            "rate": 30 + 2 * wander(rng, count, 60),
            "level": 14 + 0.3 * wander(rng, count, 20),
        },
        times,
    )
    return rows, pd.Series(truth * np.exp(noise(0.03)), times, name="MI")[8::16], pd.Series(truth, times)


def fermenter(seed, lots=44, lengths=(110, 170)):
    """Fed-batch runs in hourly rows, with a titre each day and at harvest."""
    rng, begin, made = np.random.default_rng(seed), pd.Timestamp("2025-01-01"), []
    for lot in range(lots):
        length, level = int(rng.uniform(*lengths)), rng.uniform(0.75, 1.25)
        making, growing, cells = np.array([0.004, 0.09, 1]) * rng.lognormal(0, [0.08, 0.08, 0.2])
        titre, volume, wobble, temperature = (
            0,
            60,
            wander(rng, length, 20),
            25 + 0.4 * wander(rng, length, 30),
        )
        for age in range(length):
            feed = (age >= 15) * 0.2 * level * (1 + 0.15 * wobble[age])
            growth = growing * cells * (1 - cells / (25 + 75 * feed))
            titre += (
                making * cells * (age > 20) * (0.3 + 3.5 * feed) * (1 + 0.08 * (temperature[age] - 25))
                - (0.002 + feed / volume) * titre
            )
            cells, volume = cells + growth - feed / volume * cells, volume + feed
            gas, noise = (
                (0.6 * max(growth, 0) + 0.02 * cells) * volume,
                rng.normal(0, [0.01, 0.02, 1, 0.05, 0.05]),
            )
            made.append(
                {
                    "time": begin + hours(age),
                    "lot": f"B{lot + 1:03}",
                    "feed": feed * (1 + noise[0]),
                    "co2": gas * (1 + noise[1]),
                    "oxygen": 90 - 0.6 * gas + noise[2],
                    "temperature": temperature[age] + noise[3],
                    "base": 2 * max(growth, 0) + noise[4],
                    "truth": titre,
                    "sampled": age == length - 1 or (age > 0 and age % 24 == 0),
                }
            )
        begin += hours(length + int(rng.uniform(12, 30)))
    rows = pd.DataFrame(made).set_index("time")
    truth, sampled = rows.pop("truth"), rows.pop("sampled")
    lab = truth * rng.normal(1, 0.02, len(rows)) + rng.normal(0, 0.03, len(rows))
    return rows, lab[sampled].clip(lower=0).rename("titre"), truth
