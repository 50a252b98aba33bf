"""Predict a table's rows with the version that serves."""

import logging
from typing import Any

from sqlalchemy import Connection

from adaptsense.core.data import Json, Window
from adaptsense.core.metrics import state_of
from adaptsense.core.problems import Interrupted, UnreadableModel
from adaptsense.core.quality import FROZEN_ROWS, judge
from adaptsense.core.strategy import Estimates, Model
from adaptsense.service.context import Service
from adaptsense.service.intake.placement import Placed
from adaptsense.service.times import iso
from adaptsense.store import rows
from adaptsense.store.codec import to_cells
from adaptsense.store.sensors import Sensor

log = logging.getLogger(__name__)


class Unanswered(Exception):
    """There is no prediction for these rows, for a reason that the client is told."""

    def __init__(self, reason: str, *, refit: bool = False) -> None:
        super().__init__(reason)
        self.refit = refit


def predict(service: Service, connection: Connection, sensor: Sensor, placed: Placed) -> dict[int, Json]:
    """What to store as served, by position, for the rows that have no stored answer. Raises Unanswered.

    Values are lists by output, so that queries can reach them without quoting a target's name.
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
        window = rows.window(connection, sensor.id, wanted, placed.keys[positions], lookback, sensor.rows)
        made = _predictions(service, sensor, models, window)
    except UnreadableModel:
        service.serving_version.cache_clear()
        raise Unanswered("the model is being refitted from its recipe", refit=True) from None
    matters = [model.matters for model in models.values()]
    verdicts = judge(
        window,
        sensor.schema.tags,
        version.profile,
        None if None in matters else {tag for m in matters for tag in m or ()},
    )
    states = state_of(outputs, {name: prediction.y for name, prediction in made.items()})
    blank = [None] * len(positions)
    columns: dict[str, list[Any]] = {
        field: [blank if (cells := getattr(p, field)) is None else to_cells(cells) for p in made.values()]
        for field in ("y", "low", "high")
    }
    return {
        position: {
            **{field: [cells[row] for cells in by_output] for field, by_output in columns.items()},
            "probabilities": [
                p.probabilities
                and {state: round(float(chances[row]), 4) for state, chances in p.probabilities.items()}
                for p in made.values()
            ],
            "state": None if states is None else states[row],
            "quality": verdicts[row][0],
            "reasons": verdicts[row][1],
            "strategy": sensor.serve,
            "version": version.number,
        }
        for row, position in enumerate(positions)
    }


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
    outputs = sensor.settings.outputs
    bounds = zip(outputs, served["low"], served["high"], strict=True)
    return {
        **head,
        "values": {o.name: y for o, y in zip(outputs, served["y"], strict=True) if o.numeric} or None,
        "intervals": {o.name: [low, high] for o, low, high in bounds if low is not None} or None,
        "state": served["state"],
        "probabilities": {o.name: p for o, p in zip(outputs, served["probabilities"], strict=True) if p}
        or None,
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
        raise Unanswered(f"version {sensor.version} could not predict: {error}") from error
