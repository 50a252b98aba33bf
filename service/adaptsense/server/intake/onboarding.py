"""A new sensor together with its whole history: all of it is stored, or nothing."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, NotFound
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import Upload
from adaptsense.online.replay.alignment import misalignments
from adaptsense.online.replay.dataset import Dataset
from adaptsense.server.admin import lifecycle
from adaptsense.server.context import Service
from adaptsense.server.intake import storing
from adaptsense.server.intake.delivery import Delivery, is_large, read
from adaptsense.storage import drafts, replies
from adaptsense.storage.database import now
from adaptsense.tables import ingest
from adaptsense.tables.view.compatibility import extended


@dataclass(frozen=True)
class HistoryFile:
    name: str
    body: bytes
    options: FileOptions


def read_all(settings: SensorSettings, files: Sequence[HistoryFile]) -> list[Upload]:
    """In the given order, which should have the rows before the lab's results."""
    schema, uploads = extended(Schema(), settings), list[Upload]()
    for file in files:
        earlier, delivery = (
            ingest.EarlierTables(uploads),
            Delivery("history", file.body, options=file.options),
        )
        try:
            upload = read(
                settings, schema, ingest.Clock(now(), earlier.newest), delivery, earlier, remember=True
            )
        except BadInput as error:
            raise type(error)(f"{file.name}: {error}", row=error.row, column=error.column) from None
        schema = upload.schema
        uploads.append(upload)
    return uploads


def create(
    service: Service,
    actor: str,
    name: str,
    settings: SensorSettings,
    files: Sequence[HistoryFile],
    key: str | None,
) -> Json:
    """A repeat with the same idempotency `key` gets the first reply."""
    lifecycle.check_settings(service, settings)
    digest = hashlib.sha256(settings.model_dump_json().encode())
    for file in files:
        digest.update(Delivery("history", file.body, options=file.options).digest.encode())
    uploads, notes = read_all(settings, files), []
    with suppress(BadInput):  # storing them gives the message
        notes = list(misalignments(Dataset.of_uploads(settings, *uploads)))
    with drafts.write(service.database, name, large=any(map(is_large, uploads))) as connection:
        with suppress(NotFound):
            earlier = key and replies.get(connection, service.sensors.get(connection, name).id, key)
            if earlier and earlier.digest == digest.hexdigest():
                return earlier.reply
        lifecycle.add(service, connection, actor, name, settings)
        receipts = []
        for number, upload in enumerate(uploads, 1):
            sensor = service.sensors.lock(connection, name)
            delivery = Delivery("history", b"", actor=actor, more=number < len(uploads))
            receipts.append(storing.store(service, connection, sensor, delivery, upload))
        reply = {"name": name, "files": receipts, "notes": notes}
        if key:
            replies.add(connection, sensor.id, key, digest.hexdigest(), reply)
    return reply
