"""The four calls that take a table. Each stores all that it accepts in one transaction, or nothing.

A table is read, and its rows are predicted, outside the sensor's lock. That is done again if what it rested
on has changed meanwhile.
"""

import itertools
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from adaptsense.domain.data import ALWAYS, Json
from adaptsense.domain.problems import Busy, Conflict
from adaptsense.domain.schema import Schema
from adaptsense.domain.upload import Upload
from adaptsense.server.context import Service
from adaptsense.server.intake import placement, storing
from adaptsense.server.intake.delivery import EXPECT, Delivery, StoredRows, clock_of, is_large, read, remarks
from adaptsense.server.intake.placement import Placed
from adaptsense.server.serving import answering
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import drafts, present, replies
from adaptsense.storage.sensors import Sensor
from adaptsense.tables import ingest

_PATIENCE_SECONDS = 60
_UNLOCKED_TRIES = 3  # after which rows are predicted under the lock, so that other writers cannot starve them


class _Predicted(NamedTuple):
    sensor: Sensor  # with the schema that the table leaves
    placed: Placed
    answered: answering.Answered
    predictions: list[Json]

    def keep_places(self, before: Sensor, after: Sensor) -> None:
        """Once the rows are committed, so that the next request carries on from them."""
        if opened := self.answered.opened:
            opened.places.keep(
                before, after, int(self.placed.times.min(initial=ALWAYS[1])), self.answered.places
            )


def receive(service: Service, name: str, delivery: Delivery) -> Json:
    if delivery.call == "predict" and not delivery.dry_run:
        # An answer rests on the rows before it, so of two concurrent requests one would be predicted twice.
        with service.answering.setdefault(name, threading.Lock()):
            return _receive(service, name, delivery)
    return _receive(service, name, delivery)


def _receive(service: Service, name: str, delivery: Delivery) -> Json:
    deadline, tries = time.monotonic() + _PATIENCE_SECONDS, itertools.count()
    while (reply := _attempt(service, name, delivery, next(tries))) is None:
        if time.monotonic() > deadline:
            raise Busy("other requests keep sending readings for the same time; send this one again")
    return reply


def _attempt(service: Service, name: str, delivery: Delivery, tries: int) -> Json | None:
    predicts, predicted = delivery.call == "predict", None
    with service.database.read() as connection:
        read_as = service.sensors.get(connection, name)
        if (earlier := _earlier_reply(connection, read_as, delivery)) is not None:
            return earlier
        memory, clock = read_as.definition.remembered, clock_of(read_as)
        stored_rows = StoredRows(connection, read_as, delivery.call == "history")
        upload = read(read_as.settings, read_as.schema, clock, delivery, stored_rows, memory)
        if predicts:
            predicted = _predict(service, connection, read_as, upload, delivery)
    if predicted and delivery.dry_run:
        nameless = {"id": None} if predicted.placed.ids is None else {}
        predictions = [prediction | nameless for prediction in predicted.predictions]
        return {"predictions": predictions, **remarks(upload, list(upload.rejected))}
    if predicted and _is_usual(read_as, upload, predicted):
        reply = {"predictions": predicted.predictions, **remarks(upload, [])}
        with suppress(IntegrityError):  # its idempotency key was used meanwhile, which is answered below
            if _append(service, read_as, predicted, delivery, reply):
                return reply

    large, commit = is_large(upload), not delivery.dry_run
    with drafts.write(service.database, name, large=large, wait=not predicts, commit=commit) as connection:
        sensor = service.sensors.lock(connection, name)
        if (earlier := _earlier_reply(connection, sensor, delivery)) is not None:
            return earlier
        if (schema := _next_schema(read_as, sensor, upload)) is None:
            return None
        upload = upload if schema is upload.schema else replace(upload, schema=schema)
        if predicted is None:
            reply = storing.store(service, connection, sensor, delivery, upload)
        else:
            if (sensor.rows, sensor.edits) != (read_as.rows, read_as.edits):
                if tries < _UNLOCKED_TRIES:
                    return None
                predicted = _predict(service, connection, sensor, upload, delivery)
            _, placed, answered, predictions = predicted
            stored = storing.store_table(
                service, connection, sensor, delivery, upload, placed, answered.served
            )
            if answered.refit and sensor.version:
                ask_for_refit(service, connection, sensor.lane, sensor.version)
            reply = {"predictions": predictions, **remarks(upload, stored.rejected)}
        _keep_reply(connection, sensor, delivery, reply)
    if predicted:
        predicted.keep_places(sensor, stored.sensor)
    if delivery.dry_run:
        reply["preview"] = _preview(service, sensor, delivery)
    return reply


def _preview(service: Service, sensor: Sensor, delivery: Delivery) -> Json:
    with service.database.read() as connection:
        return ingest.preview(
            delivery.body,
            sensor.settings,
            sensor.schema,
            expect=EXPECT[delivery.call],
            content_type=delivery.content_type,
            clock=clock_of(sensor),
            options=delivery.options,
            earlier=StoredRows(connection, sensor, delivery.call == "history"),
        )


def _is_usual(sensor: Sensor, upload: Upload, predicted: _Predicted) -> bool:
    """Whether the table only brings the newest rows, so that storing it changes nothing else."""
    placed = predicted.placed
    troubled = upload.rejected or upload.bad_cells or predicted.answered.refit
    if troubled or placed.stored or sensor.waiting or is_large(upload) or not len(placed):
        return False
    is_newest = sensor.newest is not None and placed.times.max() > sensor.newest
    return bool(is_newest) and predicted.sensor.definition is sensor.definition


def _append(service: Service, sensor: Sensor, predicted: _Predicted, delivery: Delivery, reply: Json) -> bool:
    """Store a usual table without reading its sensor again. False if that has changed since it was read."""
    placed, newest = predicted.placed, int(predicted.placed.times.max())
    with service.database.write() as connection:
        if not present.advance(connection, sensor, len(placed), newest, predicted.sensor.held):
            return False
        seen = np.full(len(placed), sensor.batches)
        placement.store(connection, sensor, placed, seen, predicted.answered.served)
        _keep_reply(connection, sensor, delivery, reply)
    predicted.keep_places(sensor, replace(sensor, rows=sensor.rows + len(placed)))
    return True


def _predict(
    service: Service, connection: Connection, sensor: Sensor, upload: Upload, delivery: Delivery
) -> _Predicted:
    sensor = sensor.with_schema(upload.schema)
    placed = placement.place(connection, sensor, upload.rows, what_if=delivery.dry_run)
    answered = answering.predict(service, connection, sensor, placed)
    predictions = [
        answering.reply(
            sensor,
            placed.id(position),
            moment,
            answered.served.get(position) or answering.stored_answer(placed, position),
            placed.conflicts[position].reason if position in placed.conflicts else answered.excuse,
        )
        for position, moment in enumerate(placed.times.tolist())
    ]
    if delivery.explain:
        answering.explain(service, connection, sensor, placed, predictions)
    if upload.rows.origins is not None:
        unread = answering.reply(sensor, None, None, None, "the row was rejected")
        predictions = [predictions[position] if position >= 0 else unread for position in upload.rows.origins]
    return _Predicted(sensor, placed, answered, predictions)


def _next_schema(read_as: Sensor, sensor: Sensor, upload: Upload) -> Schema | None:
    """None if the table would be read differently now. Values held from after its last row do not matter."""
    if (sensor.id, sensor.stamp) != (read_as.id, read_as.stamp):
        return None
    if sensor.held == read_as.held:
        return upload.schema
    before, held, table = read_as.schema.held, sensor.schema.held, upload.rows
    newer = {key: reading for key, reading in held.items() if reading != before.get(key)}
    holds = table.stated is not None and table.times is not None and len(table)
    if holds and table.times is not None and any(r.time <= table.times.max() for r in newer.values()):
        return None
    return replace(upload.schema, held={**upload.schema.held, **newer} if holds else held)


def _keep_reply(connection: Connection, sensor: Sensor, delivery: Delivery, reply: Json) -> None:
    if delivery.idempotency_key is not None:
        replies.add(connection, sensor.id, delivery.idempotency_key, delivery.digest, reply)


def _earlier_reply(connection: Connection, sensor: Sensor, delivery: Delivery) -> Json | None:
    if delivery.idempotency_key is None or delivery.dry_run:
        return None
    earlier = replies.get(connection, sensor.id, delivery.idempotency_key)
    if earlier is not None and earlier.digest != delivery.digest:
        raise Conflict("this Idempotency-Key was used for a different request; give each request its own")
    return None if earlier is None else earlier.reply
