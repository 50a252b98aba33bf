"""What a plant may have beyond one product and a punctual lab. Each trait changes the plant's signals, and
returns the settings that declare it."""

import numpy as np
from scipy.signal import lfilter

_CHANCE = 0.2  # of each


def _runs(plant, rng, results):
    """By row, the number of its run, each of which lasts for about so many lab results."""
    lengths = (rng.uniform(0.6, 1.4, plant.count) * results * plant.lab_every).astype(int)
    return np.searchsorted(np.cumsum(lengths), np.arange(plant.count), side="right")


def lots(plant, rng):
    """`y` grows with the lot's age, and with its total of T1."""
    lot = _runs(plant, rng, 5)
    lot[plant.history :] += 1  # a backtest splits between lots, and must split where the history ends
    first, spread = np.searchsorted(lot, lot), plant.spreads[1]
    totals = np.cumsum(1 + 0.3 * (plant.x[:, 1] - plant.x[:, 1].mean()) / spread)
    plant.add_to("y", 0.4 * (totals - totals[first]) / plant.lab_every)
    plant.columns["lot"] = [f"B{number:04}" for number in lot]
    return {"lot": "lot"}


def grades(plant, rng):
    """Four grades, whose `y` spans decades. The last is first made after the history."""
    names, levels = [("A", "B", "C 2", "=D"), (101, 7, 30, 412)][rng.integers(2)], np.array([-1, 0.5, 2, 1.2])
    campaign = _runs(plant, rng, 6)
    made = np.where(campaign > campaign[plant.history], campaign % 4, campaign % 3)
    level = lfilter([0.6], [1, -0.4], levels[made], zi=[0.4 * levels[0]])[0]
    plant.x[:, 4] = (plant.x[:, 4] + plant.spreads[4] * level).round(4)
    for values in (plant.truth, plant.lab):
        values["y"] = np.exp(0.4 * (values["y"] - 6) + level).round(4)
    plant.columns["grade"], plant.logarithmic = [names[each] for each in made], {"y"}
    low, high = (np.exp(levels + side).round(2).tolist() for side in (-0.2, 0.2))
    ends = [[low[0], high[0]], [None, high[1]], [low[2], None]]
    return {"grade": "grade", "grade_limits": {str(n): {"y": e} for n, e in zip(names, ends, strict=False)}}


def limits(plant, rng):
    target = plant.targets[-1]
    ends = [None, round(float(np.quantile(plant.truth[target], 0.7)), 2)]
    return {"limits": {target: ends[:: rng.choice([1, -1])]}}


def analyser(plant, rng):
    """It is a row late, drifts, and now and then shows a calibration gas."""
    truth, rows = plant.truth["y"], np.arange(plant.count)
    shown = np.roll(truth, 1) * (1 + 0.005 * rng.normal(size=plant.count) + 0.05 * rows / plant.count)
    plant.columns["AI1"] = np.where(rows % 97 == 50, 2 * truth.max(), shown).round(4).tolist()
    delay = {"delay": f"{plant.step.total_seconds():.0f}s"} if rng.random() < 0.5 else {}
    return {"analysers": {"y": {"tag": "AI1", **delay}}}


def window(plant, rng):
    """A sample is drawn up to a row from its logged time."""
    drawn = np.clip(np.arange(plant.count) + rng.integers(-1, 2, plant.count), 0, plant.count - 1)
    plant.lab = {target: values[drawn] for target, values in plant.lab.items()}
    return {"sample_window": dict.fromkeys(("early", "late"), f"{plant.step.total_seconds():.0f}s")}


TRAITS = {trait.__name__: trait for trait in (lots, grades, limits, analyser, window)}


def give_traits(plant, rng, names=None):
    """By trait, its settings. Without `names`, the traits are drawn."""
    drawn = [name for name in TRAITS if rng.random() < _CHANCE]
    return {
        name: trait(plant, rng)
        for name, trait in TRAITS.items()
        if name in (drawn if names is None else names)
    }
