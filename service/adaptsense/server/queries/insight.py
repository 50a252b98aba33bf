"""What is inside a version, in an engineer's terms: its step responses."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict, NotFound, UnreadableModel
from adaptsense.domain.strategy import Step
from adaptsense.models.explaining.responses import RECENT_ROWS, responses
from adaptsense.quality.survey import Believed
from adaptsense.server.context import Service
from adaptsense.server.queries.model_history import lane_of
from adaptsense.server.serving.opened import Opened, open_version
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import versions
from adaptsense.storage.database import Stored
from adaptsense.storage.present import present_time
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

LABELS = 1000
"""The latest, that gains are judged by and an equation is fitted to."""


@dataclass(frozen=True)
class Subject:
    sensor: Sensor
    lane: Stored
    opened: Opened

    def record(self, connection: Connection) -> StoredRecord:
        """Today's rows and labels, as the version sees them."""
        today = StoredRecord(lambda: nullcontext(connection), self.sensor, self.sensor.batches)
        return today.for_version(self.opened.version.batch)


def open_subject(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    lane: Stored,
    number: int,
    *,
    with_news: bool = False,
) -> Subject:
    if sensor.settings.task == "classify":
        raise BadInput(f"{sensor.name} predicts states, and only a number can be explained")
    latest = versions.recipes(connection, lane.id, before=number + 1, limit=1)
    if not latest or latest[0].number != number:
        raise NotFound(f"{sensor.name} has no version {number} of {lane.strategy}")
    version, serves = service.version(lane.id, number), lane.id == sensor.lane
    opened = open_version(service, connection, sensor, lane.strategy, version, with_news=with_news and serves)
    return Subject(sensor, lane, opened)


@contextmanager
def version_of(
    service: Service, name: str, strategy: str | None, number: int, *, with_news: bool = False
) -> Iterator[tuple[Connection, Subject]]:
    try:
        with service.database.snapshot() as connection:
            sensor, lane = lane_of(service, connection, name, strategy)
            yield connection, open_subject(service, connection, sensor, lane, number, with_news=with_news)
    except UnreadableModel:
        with service.database.write() as connection:
            service.sensors.lock(connection, name)
            ask_for_refit(service, connection, lane.id, number)
        raise Conflict(f"version {number} is being refitted from its recipe; ask again shortly") from None


def responses_of(connection: Connection, subject: Subject) -> Json:
    sensor, opened = subject.sensor, subject.opened
    recent = RowReader(connection, sensor.id, sensor.width).latest(
        RECENT_ROWS, present_time(connection, sensor)
    )
    record, found = subject.record(connection), {}
    for output in sensor.settings.outputs:
        if len(recent) and (model := opened.models.get(output.name)):
            step = Step(sensor.settings, output, Believed(record, model.watch), -1, sensor.batches)
            examples = step.known(last=LABELS, lookback=model.model.lookback)
            rows = opened.screened(connection, sensor, output.name, recent).rows
            found[output.name] = responses(model, rows, examples, timed=bool(sensor.schema.timed))
    return found


def step_responses(service: Service, name: str, strategy: str | None, number: int) -> Json:
    """By target and tag."""
    with version_of(service, name, strategy, number) as (connection, subject):
        return responses_of(connection, subject)
