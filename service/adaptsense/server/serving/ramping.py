"""Spread the step that a new bias, version, pin or strategy would put into the served value.

The step is the last served value less what the new model says of that same row, so a move of the plant passes
at once. What remains of it is stored with each answer, which is how it survives a restart.

A ramp starts only from a good value. A controller has not used any other, and a ramp from it would carry its
error into rows that are good.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Json
from adaptsense.domain.times import microseconds
from adaptsense.quality.quality import BAD, GOOD, QUALITIES, Answers
from adaptsense.storage import pages, rows
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

_AMONG = 20  # earlier rows. The ramp carries on from the last of them that was answered


def ramp(
    connection: Connection,
    sensor: Sensor,
    source: Json,
    times: Ints,
    answers: dict[str, Answers],
    slots: dict[str, int],
    again: Callable[[Stored], dict[str, Answers]],
) -> tuple[dict[str, Answers], Json]:
    """The answers with their ramped values, and what to store beside them.

    `source` says what made them, as it is stored with each. `again` answers a stored row anew.
    """
    given, first = sensor.settings.ramp, int(times.min())
    if not given or sensor.settings.task == "classify":
        return answers, {}
    if (last := pages.last_predicted(connection, sensor.id, _AMONG, through=first - 1)) is None:
        return answers, {}
    state = last.served.get("ramp")
    switched = any(last.served.get(part) != source.get(part) for part in ("strategy", "version", "biases"))
    if state is None and not switched:
        return answers, {}
    spacing = rows.spacing(connection, sensor.id) if sensor.schema.timed and isinstance(given, int) else 1
    length = given * spacing if isinstance(given, int) else microseconds(given)
    if first - last.time >= length:
        return answers, {}
    if switched:
        was, qualities, now = last.served["y"], last.served.get("qualities", ()), again(last)
        steps = {
            name: was[slot] - now[name].estimates.y[0]
            for name, slot in slots.items()
            if slot < len(qualities)
            and qualities[slot] == QUALITIES[GOOD]
            and now[name].levels[0] != BAD
            and was[slot] is not None
        }
        state = {
            "from": last.time,
            "steps": {str(slots[name]): float(step) for name, step in steps.items() if np.isfinite(step)},
        }
    if first - state["from"] >= length:
        return answers, {}
    left, ramped = np.maximum(1 - (times - state["from"]) / length, 0), {}
    for name, each in answers.items():
        made, plausible = each.estimates, sensor.settings.plausible.get(name, (-np.inf, np.inf))
        y = np.clip(made.y + left * state["steps"].get(str(slots[name]), 0), *plausible)
        if made.low is not None:  # an interval that stops at zero, or above it, may be one that must
            y = np.where(made.low >= 0, np.maximum(y, 0), y)
        # The truth lies around the model's own value, so the interval keeps that and takes in the served one.
        low, high = (
            (None, None)
            if made.low is None or made.high is None
            else (np.minimum(made.low, y), np.maximum(made.high, y))
        )
        ramped[name] = replace(each, estimates=replace(made, y=y, low=low, high=high))
    return ramped, {"ramp": state}
