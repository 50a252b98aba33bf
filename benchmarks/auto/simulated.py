"""Simulated plants, each with one difficulty that real plants have. Defaults are developed on these."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from adaptsense.domain.data import Floats, Ints

ROWS = 2000


class Draw:
    """The random parts of a plant."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def tags(self, count: int, smooth: float = 0.9) -> Floats:
        """Of unit variance, autocorrelated, and sharing one disturbance."""
        shocks = self.rng.normal(size=(ROWS, count)) * 0.9 + self.rng.normal(size=(ROWS, 1)) * 0.44
        return lfilter([np.sqrt(1 - smooth**2)], [1, -smooth], shocks, axis=0)

    def noise(self, size: float = 0.2) -> Floats:
        return self.rng.normal(0, size, ROWS)

    def walk(self, step: float) -> Floats:
        return self.noise(step).cumsum()

    def spells(self, length: int, kinds: int = ROWS) -> Ints:
        """Each row's spell, which lasts `length` rows on average."""
        return (self.rng.random(ROWS) < 1 / length).cumsum() % kinds


def after(tag: Floats, dead_time: int, time_constant: float = 0) -> Floats:
    kept = time_constant / (time_constant + 1)
    return lfilter([0] * dead_time + [1 - kept], [1, -kept], tag)


def response(x: Floats) -> Floats:
    return after(x[:, 0], 6, 3) - 0.7 * after(x[:, 1], 2) + 0.4 * x[:, 2]


def _modes(d: Draw, x: Floats) -> Floats:
    x[:, 3] = d.spells(120, 3) + d.noise(0.05)
    return np.choose(x[:, 3].round().astype(int), [x[:, 0], 1 - x[:, 1], x[:, 2] - x[:, 0]]) + d.noise()


def _drifting_instrument(d: Draw, x: Floats) -> Floats:
    y = response(x) + d.noise()
    x[:, 0] += d.walk(0.04)
    return y


def _cycles(d: Draw, x: Floats) -> Floats:
    ends = d.rng.integers(250, 500, 10).cumsum()
    age = np.arange(ROWS) - np.append(0, ends)[np.searchsorted(ends, np.arange(ROWS))]
    return 0.2 * response(x) - age / 100 + d.noise(0.03)


def _returning(d: Draw, x: Floats) -> Floats:
    """Two regimes that want different learners take turns, and the tags' levels show which one it is."""
    second = np.arange(ROWS) // 375 % 2
    y = np.where(second, 2.0 * ((x[:, 0] > 0) & (x[:, 1] > -0.5)) - (x[:, 2] > 0.7) + 3, response(x))
    x[:, 4] += 3 * second
    return y + d.noise(0.1)


def _changing_gains(d: Draw, x: Floats, gains: Floats) -> Floats:
    return (np.column_stack([after(x[:, 0], 6, 3), x[:, 1:3]]) * gains).sum(axis=1) + d.noise()


PLANTS: dict[str, tuple[int, Callable[[Draw, Floats], Floats]]] = {
    "dead times": (8, lambda d, x: response(x) + d.noise()),
    "long dead time": (8, lambda d, x: 2 * after(x[:, 0], 60, 20) + 0.4 * x[:, 1] + d.noise()),
    "3 of 80 tags act": (80, lambda d, x: response(x) + d.noise()),
    "30 of 50 tags act": (50, lambda d, x: x[:, :30] @ d.rng.normal(0, 0.3, 30) + d.noise()),
    "optimum": (8, lambda d, x: after(x[:, 0], 12) ** 2 + 0.5 * x[:, 1] + d.noise()),
    "product": (30, lambda d, x: x[:, 0] * x[:, 1] + 0.5 * after(x[:, 2], 4) + d.noise()),
    "saturation": (8, lambda d, x: 2 * np.tanh(1.5 * response(x)) + d.noise()),
    "impurity": (8, lambda d, x: np.exp(0.8 * (response(x) + d.noise()))),
    "thresholds": (8, lambda d, x: 2.0 * ((x[:, 0] > 0) & (x[:, 1] > -0.5)) - (x[:, 2] > 0.7) + d.noise(0.1)),
    "three modes": (8, _modes),
    "wandering bias": (8, lambda d, x: response(x) + d.walk(0.05) + d.noise()),
    "drifting instrument": (8, _drifting_instrument),
    "drifting gains": (
        8,
        lambda d, x: _changing_gains(d, x, 1 + np.column_stack([d.walk(0.025) for _ in range(3)])),
    ),
    "abrupt changes": (
        8,
        lambda d, x: _changing_gains(d, x, d.rng.normal(0.5, 0.7, (ROWS, 3))[d.spells(400)]),
    ),
    "catalyst cycles": (8, _cycles),
    "wild labels": (8, lambda d, x: response(x) + d.noise() + (d.rng.random(ROWS) < 0.03) * d.noise(8)),
    "rough spells": (8, lambda d, x: response(x) + d.noise() * (1 + 3 * d.spells(250, 2))),
    "random walk": (8, lambda d, x: d.walk(0.1)),
    "pure noise": (8, lambda d, x: d.noise(1)),
    "returning regimes": (8, _returning),
}
"""By name, the number of tags and the target that they give."""


def simulate(name: str, seed: int) -> tuple[Floats, Floats]:
    count, target = PLANTS[name]
    draw = Draw(seed * 100 + list(PLANTS).index(name))
    x = draw.tags(count)
    return x, target(draw, x)
