"""The serving lane's, the clients' and the last lab value's errors on the latest labels."""

from dataclasses import dataclass

from sqlalchemy import Connection

from adaptsense.online.metrics import ServedTally, Tally
from adaptsense.storage import batches, lanes
from adaptsense.storage.sensors import Sensor

RECENT_LABELS = 30


@dataclass(frozen=True)
class Recent:
    """All over the same batches. Clients may have got predictions for only some of their rows."""

    lane: Tally
    last_value: Tally  # of that strategy's lane, so on the same results as `lane`
    clients: ServedTally


def recent(connection: Connection, sensor: Sensor, last_value_lane: int | None) -> Recent:
    """It is worked out again only when the errors have changed."""
    key = (sensor.cursor, sensor.lane)
    return sensor.definition.remembered("recent", key, lambda: _recent(connection, sensor, last_value_lane))


def _recent(connection: Connection, sensor: Sensor, last_value_lane: int | None) -> Recent:
    own, numbers = Tally(), list[int]()
    for number, tally in lanes.latest_tallies(connection, sensor.lane, 3 * RECENT_LABELS).items():
        if own.rows < RECENT_LABELS:
            own, numbers = own + tally, [*numbers, number]
    if not numbers:
        return Recent(own, own, ServedTally())
    reference = lanes.tallies(connection, last_value_lane, first=numbers[-1]) if last_value_lane else {}
    if any(number not in reference for number in numbers):  # that lane is behind, or absent
        reference = {}
    last_value = sum((reference.get(number, Tally()) for number in numbers), Tally())
    return Recent(own, last_value, batches.served_total(connection, sensor.id, numbers[-1], numbers[0]))
