"""Predict a table's rows with the version that serves."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.data import Json, Window
from adaptsense.core.metrics import state_of
from adaptsense.core.outputs import STATE, Output
from adaptsense.core.problems import Interrupted, UnreadableModel, reason_of
from adaptsense.core.quality import FROZEN_ROWS, judge
from adaptsense.core.strategy import Estimates, Model
from adaptsense.core.times import iso
from adaptsense.service.context import Service
from adaptsense.service.intake.placement import Placed
from adaptsense.store.codec import to_cells
from adaptsense.store.record import StoredRecord
from adaptsense.store.sensors import Sensor
from adaptsense.store.windows import RowReader
from adaptsense.view.inheriting import doubts_about, inherited
from adaptsense.view.rows import View

log = logging.getLogger(__name__)


class Unanswered(Exception):
    """There is no prediction for these rows, for a reason that the client is told."""

    def __init__(self, reason: str, *, refit: bool = False) -> None:
        super().__init__(reason)
        self.refit = refit


def predict(service: Service, connection: Connection, sensor: Sensor, placed: Placed) -> dict[int, Json]:
    """What to store as served, by position, for the rows that have no stored answer. Raises Unanswered.

    Values are lists by `slot_of`, so that queries can reach them without quoting a target's name.
    """
    positions = [
        position
        for position in range(len(placed))
        if position not in placed.conflicts and stored_answer(placed, position) is None
    ]
    if not positions:
        return {}
    if sensor.version is None:
        raise Unanswered(
            "the sensor is still training" if sensor.started else "the sensor has no history yet"
        )
    outputs = sensor.settings.outputs
    try:
        version = service.serving_version(sensor.lane, sensor.version)
        models = {name: fit.model for name, fit in version.fits.items()}
        lookback = max(FROZEN_ROWS, *(model.lookback for model in models.values()))
        wanted = placed.in_time_order(positions)
        view, doubts = serving_view(connection, sensor, version.batch)
        reader = RowReader(connection, sensor.id, sensor.width)
        window = view.window(reader.window(wanted, placed.keys[positions], lookback, sensor.rows))
        made = _predictions(service, sensor, models, window)
    except UnreadableModel:
        service.serving_version.cache_clear()
        raise Unanswered("the model is being refitted from its recipe", refit=True) from None
    matters = [model.matters for model in models.values()]
    verdicts = judge(
        window,
        view.tags,
        version.profile,
        None if None in matters else {tag for m in matters for tag in m or ()},
    )
    doubts += [f"there is no model for {o.name} yet" for o in outputs if o.name not in models]
    if doubts:
        verdicts = [
            ("bad" if quality == "bad" else "uncertain", [*why, *doubts]) for quality, why in verdicts
        ]
    states = state_of(outputs, {name: prediction.y for name, prediction in made.items()})
    for output in outputs:  # chances of being low or high hold only for the limits that the model knew
        if output.numeric and output.limits != view.settings.limits.get(output.name):
            made[output.name] = replace(made[output.name], probabilities=None)
    slots = [made.get(name) or Estimates(np.full(len(positions), np.nan)) for name in _slots(sensor)]
    blank = [None] * len(positions)
    columns: dict[str, list[Any]] = {
        field: [blank if (cells := getattr(p, field)) is None else to_cells(cells) for p in slots]
        for field in ("y", "low", "high")
    }
    return {
        position: {
            **{field: [cells[row] for cells in by_output] for field, by_output in columns.items()},
            "probabilities": [
                p.probabilities
                and {state: round(float(chances[row]), 4) for state, chances in p.probabilities.items()}
                for p in slots
            ],
            "state": None if states is None else states[row],
            "quality": verdicts[row][0],
            "reasons": verdicts[row][1],
            "strategy": sensor.serve,
            "version": version.number,
        }
        for row, position in enumerate(positions)
    }


def serving_view(connection: Connection, sensor: Sensor, batch: int) -> tuple[View, list[str]]:
    """How a version made at that batch sees the rows, and any reasons to doubt it under today's settings."""
    known = sensor.definition.serving
    if batch not in known:
        record = StoredRecord(lambda: nullcontext(connection), sensor, batch)
        if record.stored.revision == sensor.revision:
            found = sensor.view, list[str]()
        else:
            view = inherited(record.origin, sensor.settings, sensor.schema.columns)
            found = view, doubts_about(view, record.origin, sensor.settings)
        known = sensor.definition.serving = {batch: found}
    return known[batch][0], list(known[batch][1])


def slot_of(sensor: Sensor, output: Output) -> int:
    """An output's place in stored predictions, which stays the same while targets come and go."""
    return _slots(sensor).index(output.name)


def _slots(sensor: Sensor) -> tuple[str, ...]:
    return (STATE,) if sensor.settings.task == "classify" else sensor.schema.targets


def stored_answer(placed: Placed, position: int) -> Json | None:
    """A resent row gets the answer that it got before."""
    record = placed.stored.get(position)
    return (
        None if record is None or position in placed.filled or position in placed.conflicts else record.served
    )


def reply(
    sensor: Sensor, row_id: str | None, time: int | None, served: Json | None, reason: str = ""
) -> Json:
    """One prediction as clients see it."""
    head = {"id": row_id, "time": iso(time) if sensor.schema.timed else None}
    if served is None:
        empty = dict.fromkeys(("values", "intervals", "state", "probabilities"))
        return {
            **head,
            **empty,
            "quality": "bad",
            "reasons": [reason],
            "strategy": sensor.serve,
            "version": None,
        }
    current = [output.name for output in sensor.settings.outputs]
    shown = [
        (name, slot)
        for slot, name in enumerate(_slots(sensor)[: len(served["y"])])
        if name in current or served["y"][slot] is not None
    ]
    y, low, high, chances = (served[field] for field in ("y", "low", "high", "probabilities"))
    return {
        **head,
        "values": None if sensor.settings.task == "classify" else {name: y[slot] for name, slot in shown},
        "intervals": {name: [low[slot], high[slot]] for name, slot in shown if low[slot] is not None} or None,
        "state": served["state"],
        "probabilities": {name: chances[slot] for name, slot in shown if chances[slot]} or None,
        **{field: served[field] for field in ("quality", "reasons", "strategy", "version")},
    }


def _predictions(
    service: Service, sensor: Sensor, models: dict[str, Model], window: Window
) -> dict[str, Estimates]:
    strategy = service.strategy(sensor.serve)
    try:
        return {
            output.name: strategy.predict(models[output.name], window)
            if output.name in models
            else Estimates(output.blank(len(window)))
            for output in sensor.settings.outputs
        }
    except (Interrupted, UnreadableModel):
        raise
    except Exception as error:
        log.exception("the serving version could not predict", extra={"sensor": sensor.name})
        raise Unanswered(f"version {sensor.version} could not predict: {reason_of(error)}") from error
