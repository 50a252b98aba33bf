"""The served error without the lab results that are held or set aside.

Later results and people change which those are, so this is worked out on reading, from those left out.
"""

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.outputs import Output
from adaptsense.online.metrics import ServedTally, Sums, Tally
from adaptsense.server.intake.served_errors import score_rows
from adaptsense.storage import batches, labels, rows
from adaptsense.storage.sensors import Sensor

_DWARFED = 1e-6  # a remainder below this share of a sum has lost too many digits to rounding


def believed_errors(connection: Connection, sensor: Sensor, total: ServedTally) -> Json:
    """For each target of which such results are in the `total`."""
    found = {}
    for output in (each for each in sensor.settings.outputs if each.name in total.served.sums):
        held = labels.held_rows(connection, sensor.id, output)
        whole, out = total, _score(connection, sensor, output, held)
        if not (left_out := _sums(out.served, output).rows):
            continue
        if _sums(out.served, output).absolute > (1 - _DWARFED) * _sums(total.served, output).absolute:
            whole, out = _added_anew(connection, sensor, output, held), ServedTally()
        found[output.name] = {
            "left_out": left_out,
            "results": _sums(total.served, output).rows - left_out,
            "mae": _mae(_sums(whole.served, output), _sums(out.served, output)),
            "last_value_mae": _mae(_sums(whole.last_value, output), _sums(out.last_value, output)),
        }
    return found


def _sums(tally: Tally, output: Output) -> Sums:
    return tally.sums.get(output.name, Sums())


def _mae(whole: Sums, out: Sums) -> float | None:
    return (whole.absolute - out.absolute) / (whole.rows - out.rows) if whole.rows > out.rows else None


def _score(connection: Connection, sensor: Sensor, output: Output, keys: list[int]) -> ServedTally:
    scored = labels.to_score(connection, sensor.id, output, keys, at=sensor.batches)
    due = [row for row in rows.find(connection, sensor.id, "key", keys).values() if row.batch]
    return score_rows(
        connection, sensor, due, {output: {key: each._asdict() for key, each in scored.items()}}
    )


def _added_anew(connection: Connection, sensor: Sensor, output: Output, held: list[int]) -> ServedTally:
    """The sum over all batches, of which those with a `held` row are scored again without it."""
    tallies = batches.served_tallies(connection, sensor.id)
    for batch in {row.batch for row in rows.find(connection, sensor.id, "key", held).values() if row.batch}:
        keys = labels.rows_touched(connection, sensor.id, batch)
        believed = [row.key for row in keys if row.batch == batch and row.key not in held]
        tallies[batch] = _score(connection, sensor, output, believed)
    return sum(tallies.values(), ServedTally())
