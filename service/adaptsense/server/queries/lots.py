"""A batch process's latest lots."""

from itertools import islice

from adaptsense.domain.data import Json
from adaptsense.domain.times import position
from adaptsense.server.context import Service
from adaptsense.storage.windows import RowReader
from adaptsense.tables.view.lot_runs import Runs


def latest(service: Service, name: str, count: int) -> Json:
    """Newest first. A sensor without `lot` has none."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        runs = Runs(sensor.view, RowReader(connection, sensor.id, sensor.width).before)
        found = list(islice(runs.newest_first(), count)) if sensor.view.lot else []
    timed = bool(sensor.schema.timed)
    return {
        "lots": [
            {
                "name": runs.name(run.code),
                "first": position(run.first, timed=timed),
                "last": position(run.last, timed=timed),
            }
            for run in found
        ]
    }
