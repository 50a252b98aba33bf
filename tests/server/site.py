"""The service in this process, with its tasks run by hand."""

from copy import copy

from pydantic_core import to_json

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.server.admin import lifecycle, revising
from adaptsense.server.context import Service
from adaptsense.server.intake import corrections, receiving
from adaptsense.server.intake.delivery import Delivery
from adaptsense.server.queries import errors
from adaptsense.server.queries.stored_data import Selection
from adaptsense.server.training import tasks
from adaptsense.server.training.stored_lane import StoredLane
from adaptsense.settings import Installation
from adaptsense.storage import lanes, schema
from adaptsense.storage.database import Database
from tests.plants import as_rows, drifting

PLANT = drifting(280)


class Site:
    """A service in this process, whose jobs run when the test says so."""

    name = "plant"

    def __init__(self, home, url, engine):
        installation = Installation(home=home, database_url=url)
        installation.make_home()
        self.service, self.queue = Service(installation, Database(installation.url), self, engine), []
        with self.service.database.write() as connection:
            schema.upgrade(connection)

    def enqueue(self, connection, queue, task, *arguments):
        self.queue.append((task, f"job {task} {arguments}", arguments))
        return self.queue[-1][1]

    def work(self):
        while self.queue:
            task, job, arguments = self.queue[0]
            tasks.run(self.service, job, task, *arguments)
            self.queue.pop(0)

    def send(self, call, rows, **flags):
        return receiving.receive(self.service, self.name, Delivery(call, _body(rows), **flags))

    def fill(self, names, **settings):
        lifecycle.create(
            self.service,
            "test",
            self.name,
            SensorSettings(targets=["y"], strategies=names, search={"trials": 2}, **settings),
        )
        self.send("history", as_rows(PLANT, 0, 120))
        for start in (120, 160):
            self.send("batches", as_rows(PLANT, start, start + 40))
        self.work()
        return self

    def answers(self):
        return self.send("predict", as_rows(PLANT, 240, 280), dry_run=True)["predictions"]

    def errors(self):
        return errors.document(self.service, self.name, None, unless=())[1]["strategies"]

    def create(self, **settings):
        settings = {"targets": ["y"], "strategies": ["last-value"], **settings}
        lifecycle.create(self.service, "test", self.name, SensorSettings(**settings))
        return self

    def named(self, name):
        """The same service and queue, for another sensor."""
        other = copy(self)
        other.name = name
        return other

    def change(self, **patch):
        revising.change(self.service, "test", self.name, patch)

    def correct(self, rows):
        return corrections.correct(self.service, "test", self.name, _body(rows), "", dry_run=False)

    def delete_rows(self, *ids, start=None, end=None):
        return corrections.delete(
            self.service, "test", self.name, ids, Selection(start, end), "", dry_run=False
        )

    def lane(self, strategy=None):
        with self.service.database.read() as connection:
            sensor = self.service.sensors.get(connection, self.name)
            stored = lanes.of_sensor(connection, sensor.id)[strategy or sensor.serve]
        return StoredLane(self.service, sensor, stored)

    def training(self):
        """By output, all that a strategy would be given now: tags, labels, and their rows with lags."""
        lane = self.lane()
        record, found = lane.record(lane.sensor.batches), {}
        for output in record.settings.outputs:
            labels = record.labels(output, after=-1, through=record.batch)
            rows = record.window(labels.keys, 3).rows
            cells = {
                tag.name: [
                    None if v != v else tag.categories[int(v)] if tag.categorical else v for v in column
                ]
                for tag, column in zip(record.tags, rows.x.T.tolist(), strict=True)
            }
            found[output.name] = labels.y.tolist(), rows.times.tolist(), rows.running.tolist(), cells
        return found


def _body(rows):
    return rows.encode() if isinstance(rows, str) else to_json({"rows": rows})
