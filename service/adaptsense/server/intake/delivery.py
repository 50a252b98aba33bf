"""A request that brings a table, and the reading of that table."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Json
from adaptsense.domain.problems import BadInput, TooLarge
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import Rejected, Upload
from adaptsense.storage import rows
from adaptsense.storage.database import now
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader
from adaptsense.tables import ingest
from adaptsense.tables.ingest.limits import MAX_REJECTIONS

Call = Literal["history", "predict", "labels", "batches"]
MAX_PREDICT_ROWS = 100_000
MAX_EXPLAINED_ROWS = 1000
EXPECT: dict[Call, Literal["rows", "labels", "both"]] = {
    "history": "both",
    "predict": "rows",
    "labels": "labels",
    "batches": "both",
}


@dataclass(frozen=True)
class Delivery:
    call: Call
    body: bytes | ingest.Frame
    content_type: str | None = None
    actor: str = ""
    idempotency_key: str | None = None
    more: bool = False
    dry_run: bool = False
    explain: bool = False
    options: FileOptions = field(default_factory=FileOptions)

    @property
    def digest(self) -> str:
        assert isinstance(self.body, bytes), "only a request over HTTP has an idempotency key"
        options = "".join(f"{option} " for option in self.options.model_dump(exclude_none=True).items())
        digest = hashlib.sha256(f"{self.call} {self.more} {options}{'explain' * self.explain}".encode())
        digest.update(self.body)
        return digest.hexdigest()


@dataclass(frozen=True)
class StoredRows:
    """A sensor's rows, as those that came before a table."""

    connection: Connection
    sensor: Sensor
    history: bool

    def times(self, first: int, last: int) -> Ints:
        return np.unique(RowReader(self.connection, self.sensor.id, self.sensor.width).places(first, last)[0])

    def times_of(self, ids: Sequence[str]) -> dict[str, int]:
        return {name: row.time for name, row in rows.find(self.connection, self.sensor.id, "id", ids).items()}


def is_large(upload: Upload) -> bool:
    """Whether storing it takes more than about a tenth of a second."""
    records = len(upload.rows) + sum(map(len, upload.results.values()))
    return records > 2000 or upload.rows.x.size > 500_000


def clock_of(sensor: Sensor) -> ingest.Clock:
    return ingest.Clock(now(), sensor.newest if sensor.schema.timed else None, sensor.rows)


def read(
    settings: SensorSettings,
    schema: Schema,
    clock: ingest.Clock,
    delivery: Delivery,
    earlier: ingest.Earlier,
    memory: ingest.Memory | None = None,
    *,
    remember: bool = False,
) -> Upload:
    """`memory` must belong to these settings and this schema."""
    upload = ingest.read(
        delivery.body,
        settings,
        schema,
        expect=EXPECT[delivery.call],
        content_type=delivery.content_type,
        clock=clock,
        memory=memory,
        options=delivery.options,
        earlier=earlier,
        remember=remember,
    )
    if delivery.call == "predict" and len(upload.rows) > MAX_PREDICT_ROWS:
        raise TooLarge(f"one request may ask for {MAX_PREDICT_ROWS:,} predictions; send the rows in several")
    if delivery.explain and len(upload.rows) > MAX_EXPLAINED_ROWS:
        raise TooLarge(
            f"one request may ask for {MAX_EXPLAINED_ROWS:,} explanations; send the rows in several"
        )
    if upload.schema.timed is False and any(given.times is not None for given in upload.results.values()):
        raise BadInput(
            "these labels have sample times, but the sensor's rows have none; name their rows by id"
        )
    if upload.schema.timed is False and upload.rows.times is not None:
        note = "This sensor's first rows had no times, so these rows' times are not used."
        return replace(upload, rows=replace(upload.rows, times=None), notes=[*upload.notes, note])
    if upload.schema.timed and upload.rows.times is None and len(upload.rows):
        if delivery.call != "predict":
            raise BadInput("this sensor's rows have times, and these have none; add the time column")
        return replace(
            upload, notes=[*upload.notes, "These rows have no time, so they get the time of their arrival."]
        )
    return upload


def remarks(upload: Upload, rejected: list[Rejected]) -> Json:
    notes = list(upload.notes)
    if len(rejected) > MAX_REJECTIONS:
        notes.append(f"Only the first {MAX_REJECTIONS:,} rejections are listed.")
    return {"rejected": [asdict(rejection) for rejection in rejected[:MAX_REJECTIONS]], "notes": notes}
