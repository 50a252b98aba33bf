"""Why models do not learn a lab result that is there."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.outputs import STATE
from adaptsense.storage import codec, labels, results, rows
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.labels import are_plausible, are_sentinels


def why_unused(connection: Connection, sensor: Sensor, listed: Sequence[Stored]) -> list[str | None]:
    """For each result, what in the result itself, in its row or in that row's other results keeps it out."""
    keys = sorted({result.row_key for result in listed if result.row_key is not None})
    standing = {
        (label.output, label.row_key): codec.value_of(label)
        for label in labels.of_rows(connection, sensor.id, keys, at=sensor.batches)
    }
    of_rows = _by_row(connection, sensor, keys)
    if sensor.settings.task == "classify":  # a state needs a result for every target
        of_rows = {key: "incomplete" for key in keys if standing.get((STATE, key)) is None} | of_rows
    latest: dict[tuple[str, int], tuple[int, int]] = {}  # by target and row, the sample that counts
    for other in results.current(connection, sensor.id, "row_key", keys):
        if codec.value_of(other) is not None and not _in_itself(sensor, other):
            place, sample = (other.target, other.row_key), (other.sampled, other.id)
            latest[place] = max(latest.get(place, sample), sample)

    def reason(result: Stored) -> str | None:
        if codec.value_of(result) is None:
            return None
        own = _in_itself(sensor, result)
        if own or not result.current or result.row_key is None:
            return own
        place, sample = (result.target, result.row_key), (result.sampled, result.id)
        superseded = latest.get(place, sample) > sample and standing.get(place) != codec.value_of(result)
        return of_rows.get(result.row_key) or ("superseded" if superseded else None)

    return [reason(result) for result in listed]


def _in_itself(sensor: Sensor, result: Stored) -> str | None:
    value = codec.value_of(result)
    values = codec.to_values([value], numeric=not isinstance(value, str))
    if result.sampled is not None and sensor.view.excluded(np.array([result.sampled]), result.target)[0]:
        return "excluded"
    if are_sentinels(sensor.settings, values)[0]:
        return "missing"
    return None if are_plausible(sensor.settings, result.target, values)[0] else "implausible"


def _by_row(connection: Connection, sensor: Sensor, keys: Sequence[int]) -> dict[int, str]:
    """Of these rows, those that have no label whatever their results are, and why."""
    found = list(rows.find(connection, sensor.id, "key", keys).values())
    if not found:
        return {}
    stored = rows.as_rows(found, sensor.width)
    reasons = dict.fromkeys(stored.keys[~sensor.view.rows(stored).running].tolist(), "not running")
    return reasons | dict.fromkeys(stored.keys[sensor.view.excluded(stored.times)].tolist(), "excluded")
