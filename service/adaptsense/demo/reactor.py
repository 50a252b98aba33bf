"""A cooled, stirred reactor in which A turns into B over a catalyst that decays.

The reaction is first order with an Arrhenius rate, and warms the vessel. Heat speeds the catalyst's decay,
and operators answer by raising the jacket's temperature, until the catalyst is changed. The product reaches
the sample point after a dead time. The reactor's thermocouple drifts, and every reading is noisy.
"""

from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from math import exp

import numpy as np

from adaptsense.domain.data import Json

TARGET = "conversion"
LIMITS = (66.0, 74.0)
UNITS = {"feed_flow": "m3/h", "feed_strength": "mol/l", "feed_temp": "°C", "jacket_temp": "°C"}
UNITS |= {"reactor_temp": "°C", "pressure": "bar", TARGET: "%"}
STEP = timedelta(minutes=5)

_START = datetime(2025, 1, 6, tzinfo=UTC)
_HOURS = STEP / timedelta(hours=1)
_VOLUME = 2.0  # m3
_RATE = 14.0  # per hour, with fresh catalyst at the design temperature
_DESIGN_TEMP = 90.0  # °C
_ACTIVATION = 4500.0  # activation energy over the gas constant, K
_HEATING = 12.0  # adiabatic rise, K per mol/l converted
_COOLING = 15.0  # the jacket's heat transfer, as an equivalent flow in m3/h
_DECAY = 1 / 450  # per hour at the design temperature
_SPENT = 0.35  # the activity at which the catalyst is changed
_DEAD_STEPS = 6
_DRIFT = 0.015  # K per hour


def simulate(seed: int = 0, start: datetime = _START, trim: Callable[[], float] = float) -> Iterator[Json]:
    """Endless rows: the time, the tags, and the lab's result for a sample taken at that time.

    `trim` gives what a controller adds to the jacket's temperature.
    """
    rng = np.random.default_rng(seed)
    upsets, spread = np.zeros(4), np.array([0.7, 0.12, 2.5, 2.0])
    activity, temp, conversion, drift = 1.0, _DESIGN_TEMP, 0.72, 0.0
    pipe = deque([conversion] * _DEAD_STEPS)
    for step in count():
        upsets = 0.97 * upsets + np.sqrt(1 - 0.97**2) * rng.normal(size=4)
        flow, strength, feed_temp, jacket = np.array([10, 2, 70, 90 + 25 * (1 - activity)]) + spread * upsets
        jacket += trim()
        speed = exp(_ACTIVATION * (1 / (_DESIGN_TEMP + 273.15) - 1 / (temp + 273.15)))
        rate, dilution = _RATE * activity * speed, flow / _VOLUME
        # Each balance relaxes towards its steady state, which is exact for inputs that hold over the step.
        steady = rate / (rate + dilution)
        conversion = steady + (conversion - steady) * exp(-(rate + dilution) * _HOURS)
        steady = (flow * (feed_temp + _HEATING * strength * conversion) + _COOLING * jacket) / (
            flow + _COOLING
        )
        temp = steady + (temp - steady) * exp(-(flow + _COOLING) / _VOLUME * _HOURS)
        activity, drift = activity * exp(-_DECAY * speed * _HOURS), drift + _DRIFT * _HOURS
        if activity < _SPENT:  # the thermocouple is calibrated at the same stop
            activity, drift = 1.0, 0.0
        pipe.append(conversion)
        true = (
            flow,
            strength,
            feed_temp,
            jacket,
            temp + drift,
            2 + 0.04 * (temp - _DESIGN_TEMP),
            100 * pipe.popleft(),
        )
        read = rng.normal(true, (0.05, 0.02, 0.2, 0.2, 0.2, 0.03, 0.25)).round(3)
        yield {"time": (start + step * STEP).isoformat(), **dict(zip(UNITS, read.tolist(), strict=True))}
