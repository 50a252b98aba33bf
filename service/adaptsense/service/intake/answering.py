"""Predict a table's rows with the version that serves."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.checks.effects import Watched
from adaptsense.core.checks.quality import QUALITIES, UNCERTAIN, Answers, answer
from adaptsense.core.data import Json, Window
from adaptsense.core.explaining.parts import parts
from adaptsense.core.lane import Version
from adaptsense.core.metrics import state_of
from adaptsense.core.outputs import STATE, Output
from adaptsense.core.problems import Interrupted, UnreadableModel, reason_of
from adaptsense.core.strategy import Estimates
from adaptsense.core.times import iso
from adaptsense.service.context import Service
from adaptsense.service.intake.placement import Placed
from adaptsense.service.intake.ramping import ramp
from adaptsense.service.queries.backlog import unlearnt
from adaptsense.store.codec import lab_of, to_cells
from adaptsense.store.database import Stored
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
    try:
        version = service.serving_version(sensor.lane, sensor.version)
        view, doubts = serving_view(connection, sensor, version.batch)
        models = watched_models(service, sensor, version, view)
        lookback = max((model.lookback for model in models.values()), default=0)
        wanted, reader = placed.in_time_order(positions), RowReader(connection, sensor.id, sensor.width)
        window = view.window(reader.window(wanted, placed.keys[positions], lookback, sensor.rows))
        answers = _answers(sensor, models, window)

        def again(row: Stored) -> dict[str, Answers]:
            earlier = reader.window(reader.read([row.key]), np.array([row.key]), lookback, sensor.rows)
            return _answers(sensor, models, view.window(earlier))

        slots = {output.name: slot_of(sensor, output) for output in sensor.settings.outputs}
        answers, ramped = ramp(connection, sensor, version.number, window.times, answers, slots, again)
    except UnreadableModel:
        service.forget_versions(sensor.lane)
        raise Unanswered("the model is being refitted from its recipe", refit=True) from None
    for each in answers.values():
        for doubt in doubts:
            each.flag(True, UNCERTAIN, doubt)
    fitted = {name: version.fits[name].made for name in models}
    for name, stall in unlearnt(service, connection, sensor, fitted).items():
        answers[name].flag(stall.lab.is_silent(window.times), UNCERTAIN, stall.reason)
    served = _records(sensor, answers, len(positions))
    return {
        position: record | {"strategy": sensor.serve, "version": version.number} | ramped
        for position, record in zip(positions, served, strict=True)
    }


def explain(
    service: Service, connection: Connection, sensor: Sensor, placed: Placed, predictions: list[Json]
) -> None:
    """Add to each of these replies, which go by position, the parts of its values."""
    for prediction in predictions:
        prediction["explanation"] = None
    if (
        not (positions := [at for at, each in enumerate(predictions) if each["values"]])
        or sensor.version is None
    ):
        return
    with suppress(UnreadableModel):
        version = service.serving_version(sensor.lane, sensor.version)
        view, _ = serving_view(connection, sensor, version.batch)
        models, reader = (
            watched_models(service, sensor, version, view),
            RowReader(connection, sensor.id, sensor.width),
        )
        lookback = max((model.lookback for model in models.values()), default=0)
        window = view.window(
            reader.window(placed.in_time_order(positions), placed.keys[positions], lookback, sensor.rows)
        )
        found = {name: parts(model, window) for name, model in models.items()}
        for row, prediction in enumerate(predictions[at] for at in positions):
            values = {name: value for name in found if (value := prediction["values"].get(name)) is not None}
            prediction["explanation"] = {name: found[name].of(row, value) for name, value in values.items()}


def watched_models(
    service: Service, sensor: Sensor, version: Version, view: View, lane: str | None = None
) -> dict[str, Watched]:
    """By output, those of the version's models that the sensor still has a use for."""
    strategy, outputs = (
        service.strategy(lane or sensor.serve),
        [output.name for output in sensor.settings.outputs],
    )
    return {
        name: Watched(strategy, fit.model, fit.watch, view.tags)
        for name, fit in version.fits.items()
        if name in outputs
    }


def _records(sensor: Sensor, answers: dict[str, Answers], count: int) -> Iterator[Json]:
    states = state_of(sensor.settings.outputs, {name: each.estimates.y for name, each in answers.items()})
    slots, blank = [answers.get(name) for name in _slots(sensor)], [None] * count
    columns: dict[str, list[Any]] = {
        field: [
            blank if each is None or (cells := getattr(each.estimates, field)) is None else to_cells(cells)
            for each in slots
        ]
        for field in ("y", "low", "high")
    }
    chances = [each and each.estimates.probabilities for each in slots]
    for row in range(count):
        yield {
            **{field: [cells[row] for cells in by_slot] for field, by_slot in columns.items()},
            "probabilities": [
                own and {state: round(float(p[row]), 4) for state, p in own.items()} for own in chances
            ],
            "state": None if states is None else states[row],
            "quality": QUALITIES[max(each.levels[row] for each in answers.values())],
            "qualities": [each and QUALITIES[each.levels[row]] for each in slots],
            "reasons": list(
                dict.fromkeys(reason for each in answers.values() for reason in each.reasons[row])
            ),
        }


def quality_of(served: Json, slot: int) -> str:
    """Release 0.1.0 stored one quality for all targets."""
    own = served.get("qualities", ())
    return own[slot] if slot < len(own) and own[slot] else served["quality"]


def serving_view(connection: Connection, sensor: Sensor, batch: int) -> tuple[View, list[str]]:
    """How a version made at that batch sees the rows, and any reasons to doubt it under today's settings."""

    def work() -> tuple[View, list[str]]:
        record = StoredRecord(lambda: nullcontext(connection), sensor, batch)
        if record.stored.revision == sensor.revision:
            return sensor.view, []
        view = inherited(record.origin, sensor.settings, sensor.schema.columns)
        return view, doubts_about(view, record.origin, sensor.settings)

    return sensor.definition.remembered("serving view", batch, work)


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
            "qualities": dict.fromkeys(sensor.settings.targets, "bad"),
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
        "qualities": dict.fromkeys(sensor.settings.targets, served["quality"])
        if sensor.settings.task == "classify"
        else {name: quality_of(served, slot) for name, slot in shown},
        **{field: served[field] for field in ("quality", "reasons", "strategy", "version")},
    }


def _answers(sensor: Sensor, models: dict[str, Watched], window: Window) -> dict[str, Answers]:
    def unmodelled(output: Output) -> Answers:
        reasons = [[f"there is no model for {output.name} yet"] for _ in range(len(window))]
        return Answers(Estimates(output.blank(len(window))), np.full(len(window), UNCERTAIN), reasons)

    try:
        return {
            output.name: answer(
                models[output.name], window, output, sensor.settings, lab_of(sensor.lab, output.name)
            )
            if output.name in models
            else unmodelled(output)
            for output in sensor.settings.outputs
        }
    except (Interrupted, UnreadableModel):
        raise
    except Exception as error:
        log.exception("the serving version could not predict", extra={"sensor": sensor.name})
        raise Unanswered(f"version {sensor.version} could not predict: {reason_of(error)}") from error
