"""Predict a table's rows with the version that serves."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from adaptsense.domain.data import Floats, Ints, Json, Values
from adaptsense.domain.outputs import STATE, Output
from adaptsense.domain.problems import Interrupted, NotFound, UnreadableModel, reason_of
from adaptsense.domain.strategy import Estimates
from adaptsense.domain.times import iso
from adaptsense.models.explaining.parts import parts
from adaptsense.online.metrics import state_of
from adaptsense.quality.drift import drift_of
from adaptsense.quality.following import Place, follow
from adaptsense.quality.quality import QUALITIES, UNCERTAIN, Answers, answer, gathered, reasons_of
from adaptsense.server.context import Service
from adaptsense.server.intake.placement import Placed
from adaptsense.server.queries.backlog import unlearnt
from adaptsense.server.serving import opened as versions
from adaptsense.server.serving.live_rows import LiveRows
from adaptsense.server.serving.opened import Opened
from adaptsense.server.serving.ramping import ramp
from adaptsense.storage.codec import lab_of, to_cells
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answered:
    served: Mapping[int, Json] = field(default_factory=dict)
    """What to store, by position, for the rows that have no stored answer. Values are lists by `slot_of`, so
    that queries can reach them without quoting a target's name."""
    excuse: str = ""  # why there is none
    refit: bool = False  # the model must be refitted first
    opened: Opened | None = None
    places: Mapping[str, Place] = field(default_factory=dict)  # by output, after these rows


def predict(service: Service, connection: Connection, sensor: Sensor, placed: Placed) -> Answered:
    """Stores nothing, and needs no lock."""
    positions = [
        position
        for position in range(len(placed))
        if position not in placed.conflicts and stored_answer(placed, position) is None
    ]
    try:
        if (opened := versions.serving(service, connection, sensor)) is None:
            return Answered(
                excuse="the sensor " + ("is still training" if sensor.started else "has no history yet")
            )
        return _predict(service, connection, sensor, opened, placed, positions) if positions else Answered()
    except UnreadableModel:
        versions.forget(service, sensor)
        return Answered(excuse="the model is being refitted from its recipe", refit=True)
    except (Interrupted, SQLAlchemyError, NotFound):
        raise
    except Exception as error:
        log.exception("the serving version could not predict", extra={"sensor": sensor.name})
        return Answered(excuse=f"version {sensor.version} could not predict: {reason_of(error)}")


def _predict(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    opened: Opened,
    placed: Placed,
    positions: list[int],
) -> Answered:
    sent = placed.in_time_order(positions)
    source = LiveRows(connection, sensor, opened.view, sent)
    keys, times, number = placed.keys[positions], placed.times[positions], opened.version.number
    # Limits go by today's settings, also while a version from before them serves.
    if (grades := sensor.view.grades(sent)) is not None:
        grades = grades[np.lexsort((keys, times)).argsort()]
    answers, places = _answers(source, opened, keys, times, grades)

    def again(row: Stored) -> dict[str, Answers]:
        return _answers(source, opened, np.array([row.key]), np.array([row.time]))[0]

    slots = {output.name: slot_of(sensor, output) for output in sensor.settings.outputs}
    common: Json = {"strategy": sensor.serve, "version": number}
    if opened.biases:  # rounded, so that processors which differ in the last digit agree
        common["biases"] = {str(slots[name]): float(f"{size:.9g}") for name, size in opened.biases.items()}
    answers, ramped = ramp(connection, sensor, common, times, answers, slots, again)
    add_doubts(service, connection, sensor, opened, answers, times)
    common |= ramped
    made = records(sensor, answers, len(positions), grades)
    served = {position: record | common for position, record in zip(positions, made, strict=True)}
    for name, place in places.items():
        if drift := drift_of(opened.models[name].reference, place.stream.means, place.stream.strayed):
            named = {"tag": opened.view.tags[drift.tag].name, "size": drift.size, "start": drift.start}
            served[positions[int(times.argmax())]]["drift"] = named
    return Answered(served, opened=opened, places=places)


def add_doubts(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    opened: Opened,
    answers: dict[str, Answers],
    times: Ints,
) -> None:
    """Those about the version itself: it predates a setting, or has stopped learning."""
    for each in answers.values():
        for doubt in opened.doubts:
            each.flag(True, UNCERTAIN, doubt)
    fitted = {name: opened.version.fits[name].made for name in opened.models}
    for name, stall in unlearnt(service, connection, sensor, fitted).items():
        answers[name].flag(stall.lab.is_silent(times), UNCERTAIN, stall.reason)


def without_model(output: Output, count: int) -> Answers:
    reasons = [[f"there is no model for {output.name} yet"] for _ in range(count)]
    return Answers(Estimates(output.blank(count)), np.full(count, UNCERTAIN), reasons)


def _answers(
    source: LiveRows, opened: Opened, keys: Ints, times: Ints, grades: Values | None = None
) -> tuple[dict[str, Answers], dict[str, Place]]:
    sensor, answers, places = source.sensor, {}, dict[str, Place]()
    before = opened.places.before(source.connection, sensor, int(times.min()))
    for output in sensor.settings.outputs:
        if (model := opened.models.get(name := output.name)) is None:
            answers[name] = without_model(output, len(keys))
            continue
        pieces, lab = [], lab_of(sensor.lab, name)
        for positions, effects, place in follow(model, source, keys, times, place=before.get(name)):
            own = None if grades is None else grades[positions]
            pieces.append((positions, answer(effects, output, sensor.settings, lab, own)))
            places |= {name: place} if place else {}
        answers[name] = gathered(pieces)
    return answers, places


def explain(
    service: Service, connection: Connection, sensor: Sensor, placed: Placed, predictions: list[Json]
) -> None:
    """Add to each of these replies, which go by position, the parts of its values."""
    for prediction in predictions:
        prediction["explanation"] = None
    with suppress(UnreadableModel):
        positions = [at for at, each in enumerate(predictions) if each["values"]]
        if not positions or (opened := versions.serving(service, connection, sensor)) is None:
            return
        source = LiveRows(connection, sensor, opened.view, placed.in_time_order(positions))
        keys, times = placed.keys[positions], placed.times[positions]
        before = opened.places.before(connection, sensor, int(times.min()))
        for at in positions:
            predictions[at]["explanation"] = {}
        for name, model in opened.models.items():
            for some, effects, _ in follow(model, source, keys, times, place=before.get(name)):
                found = parts(effects)
                for row, prediction in enumerate(predictions[positions[at]] for at in some):
                    if (value := prediction["values"].get(name)) is not None:
                        prediction["explanation"][name] = found.of(row, value)


def records(sensor: Sensor, answers: dict[str, Answers], count: int, grades: Values | None) -> Iterator[Json]:
    values = {name: each.estimates.y for name, each in answers.items()}
    states = state_of(sensor.settings.outputs, values, grades)
    slots, blank = [answers.get(name) for name in _slots(sensor)], [None] * count
    columns: dict[str, list[Any]] = {
        part: [
            blank if each is None or (cells := getattr(each.estimates, part)) is None else to_cells(cells)
            for each in slots
        ]
        for part in ("y", "low", "high")
    }
    chances = [each and each.estimates.probabilities for each in slots]
    for row in range(count):
        yield {
            **{part: [cells[row] for cells in by_slot] for part, by_slot in columns.items()},
            "probabilities": [own and _chances_of(own, row) for own in chances],
            **({} if grades is None else {"grade": grades[row]}),
            "state": None if states is None else states[row],
            "quality": QUALITIES[max(each.levels[row] for each in answers.values())],
            "qualities": [each and QUALITIES[each.levels[row]] for each in slots],
            "reasons": reasons_of(each.reasons[row] for each in answers.values()),
        }


def _chances_of(by_state: Mapping[str, Floats], row: int) -> dict[str, float] | None:
    """None where the row's grade has no limits."""
    own = {state: round(float(chances[row]), 4) for state, chances in by_state.items()}
    return None if any(map(isnan, own.values())) else own


def quality_of(served: Json, slot: int) -> str:
    """An output that was not predicted has the quality of the whole row."""
    own = served["qualities"]
    return own[slot] if slot < len(own) and own[slot] else served["quality"]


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
        empty = dict.fromkeys(("values", "intervals", "grade", "state", "probabilities"))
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
    y, low, high, chances = (served[part] for part in ("y", "low", "high", "probabilities"))
    return {
        **head,
        "values": None if sensor.settings.task == "classify" else {name: y[slot] for name, slot in shown},
        "intervals": {name: [low[slot], high[slot]] for name, slot in shown if low[slot] is not None} or None,
        "grade": served.get("grade"),
        "state": served["state"],
        "probabilities": {name: chances[slot] for name, slot in shown if chances[slot]} or None,
        "qualities": dict.fromkeys(sensor.settings.targets, served["quality"])
        if sensor.settings.task == "classify"
        else {name: quality_of(served, slot) for name, slot in shown},
        **{part: served[part] for part in ("quality", "reasons", "strategy", "version")},
    }
