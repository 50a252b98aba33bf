"""A stored sensor's worth."""

import threading

import numpy as np

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.online.worth import MOST_REPLAYED, worth
from adaptsense.server.context import Service
from adaptsense.storage import labels
from adaptsense.storage.record import StoredRecord

_ONE_REPLAY = threading.Lock()  # each takes a core for some seconds


def worth_of(service: Service, name: str) -> Json:
    """By target. The process keeps it until the next lab result."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        if sensor.settings.task == "classify":
            raise BadInput(f"{name} predicts states, and only a number has a margin")
        outputs = sensor.settings.outputs
        latest = [labels.latest(connection, sensor.id, output, 2 * MOST_REPLAYED)[::-1] for output in outputs]

    def replayed() -> Json:
        record = StoredRecord(service.database.read, sensor, sensor.batches)
        return {
            output.name: worth(
                record,
                output,
                np.array([result.row_key for result in results], np.int64),
                np.array([result.number for result in results], float),
            )
            for output, results in zip(outputs, latest, strict=True)
        }

    if not sensor.started:
        return dict.fromkeys(sensor.settings.targets)
    with _ONE_REPLAY:
        return sensor.definition.remembered("worth", sensor.batches, replayed)
