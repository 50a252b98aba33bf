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
    of_rows = _by_row(connection, sensor, keys)
    latest: dict[tuple[str, int], tuple[int, int]] = {}  # by target and row, the sample that counts
    for other in results.current(connection, sensor.id, "row_key", keys):
        if _counts(sensor, other):
            place, sample = (other.target, other.row_key), (other.sampled, other.id)
            latest[place] = max(latest.get(place, sample), sample)

    def reason(result: Stored) -> str | None:
        if codec.value_of(result) is None:
            return None
        own = _in_itself(sensor, result)
        if own or not result.current or result.row_key is None:
            return own
        sample = result.sampled, result.id
        superseded = latest.get((result.target, result.row_key), sample) > sample
        return of_rows.get(result.row_key) or ("superseded" if superseded else None)

    return [reason(result) for result in listed]


def _counts(sensor: Sensor, result: Stored) -> bool:
    given = codec.value_of(result) is not None and not results.is_held_for_status(result)
    return given and not _in_itself(sensor, result)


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
    stored, reasons = rows.as_rows(found, sensor.width), dict[int, str]()
    if sensor.settings.task == "classify":  # a state needs a result for every target
        standing = labels.of_rows(connection, sensor.id, keys, at=sensor.batches)
        stated = {label.row_key for label in standing if label.output == STATE and label.text is not None}
        reasons = dict.fromkeys(set(keys) - stated, "incomplete")
    reasons |= dict.fromkeys(stored.keys[~sensor.view.rows(stored).running].tolist(), "not running")
    return reasons | dict.fromkeys(stored.keys[sensor.view.excluded(stored.times)].tolist(), "excluded")
