"""Correct or delete wrong rows, and everything that was derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS, Json
from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput, Conflict, NotFound
from adaptsense.domain.schema import LastReading, Schema
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.times import iso, microseconds, position
from adaptsense.domain.upload import NewRows, Rejected
from adaptsense.server.admin.grounds import refuse_under_approval
from adaptsense.server.context import Service
from adaptsense.server.intake import batching, labelling, row_changes
from adaptsense.server.intake.matching import rows_of_samples
from adaptsense.server.queries.stored_data import Selection
from adaptsense.server.training.scheduling import wake
from adaptsense.storage import audit, codec, results, rows, sensors
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader
from adaptsense.tables import ingest
from adaptsense.tables.ingest.limits import MAX_REJECTIONS

_AUDITED_IDS = 100


def correct(
    service: Service,
    actor: str,
    name: str,
    body: bytes,
    reason: str,
    *,
    dry_run: bool,
    options: FileOptions | None = None,
) -> Json:
    """Put the table's cells in place of the stored ones. An empty cell changes nothing."""
    with service.database.read() as connection:
        read_as = service.sensors.get(connection, name)
    own = options or FileOptions()
    upload = ingest.read(body, read_as.settings, read_as.schema, expect="corrections", options=own)
    table, rejected = upload.rows, list(upload.rejected)
    if len(table) and table.ids is None and not (table.times is not None and read_as.schema.timed):
        raise BadInput(f"name each row to correct by a column {read_as.settings.id!r}, or by its time")
    with service.database.write(commit=not dry_run) as connection:
        sensor = service.sensors.lock(connection, name)
        if not dry_run:
            refuse_under_approval(sensor, "correct rows", "to `exclude` them")
        if (sensor.id, sensor.stamp) != (read_as.id, read_as.stamp):
            raise Conflict("the sensor's settings or columns changed meanwhile; send the correction again")
        sensor = sensors.redefine(
            connection, sensor, sensor.settings, replace(upload.schema, held=sensor.schema.held)
        )
        records, new = _corrected(connection, sensor, table, rejected)
        row_changes.overwrite(connection, sensor, records, new, by_hand=True)
        moved = {r.key: new[r.key]["time"] for r in records if new[r.key]["time"] != r.time}
        times = [*(record.time for record in records), *moved.values()]
        reply = _follow_up(service, connection, sensor, list(new), times, moved)
        if records:
            ids = [rows.id_of(record.key, record.id) for record in records[:_AUDITED_IDS]]
            audit.add(connection, actor, name, "correct rows", ids=ids, reason=reason, **reply)
    return reply | {
        "rejected": [asdict(each) for each in rejected[:MAX_REJECTIONS]],
        "notes": list(upload.notes),
    }


def delete(
    service: Service,
    actor: str,
    name: str,
    ids: Sequence[str],
    period: Selection,
    reason: str,
    *,
    dry_run: bool,
) -> Json:
    """Results that came with a row or named its id go with it. Those with a sample time are matched anew."""
    if bool(ids) == (period.start is not None or period.end is not None):
        raise BadInput("name the rows to delete either by `id`, or by `from` and `to`")
    with service.database.write(commit=not dry_run) as connection:
        sensor = service.sensors.lock(connection, name)
        if not dry_run:
            refuse_under_approval(sensor, "delete rows", "to `exclude` them")
        if ids:
            found = rows.find(connection, sensor.id, "id", [ingest.tidy_id(each) for each in ids])
            if unknown := [each for each in ids if ingest.tidy_id(each) not in found]:
                raise NotFound(f"{name} has no row with the id {unknown[0]!r}, so nothing was deleted")
            times, keys = [row.time for row in found.values()], [row.key for row in found.values()]
        else:
            places = RowReader(connection, sensor.id, sensor.width).places(*period.span(sensor))
            times, keys = (part.tolist() for part in places)
        row_changes.remove(connection, sensor, keys)
        sensors.change(connection, sensor, deleted=sensor.deleted + len(keys))
        reply = _follow_up(service, connection, sensor, keys, times, dict.fromkeys(keys))
        if keys:
            first, last = (position(end(times), timed=bool(sensor.schema.timed)) for end in (min, max))
            detail = {"ids": list(ids[:_AUDITED_IDS]), "first": first, "last": last, "reason": reason}
            audit.add(connection, actor, name, "delete rows", **detail, **reply)
    return reply | {"rejected": [], "notes": []}


def _corrected(
    connection: Connection, sensor: Sensor, table: NewRows, rejected: list[Rejected]
) -> tuple[list[Stored], dict[int, Json]]:
    """The records that the table changes, and their new values. A row named by id may get another time."""
    times = table.times.tolist() if table.times is not None and sensor.schema.timed else None
    identities = list(table.ids or times or ())
    found = rows.find(connection, sensor.id, "id" if table.ids else "time", identities)
    records, new = [], {}
    for place, identity in enumerate(identities):
        if (record := found.get(identity)) is None or table.stated is None:
            what = f"id {identity!r}" if table.ids else f"time {iso(times[place]) if times else ''}"
            rejected.append(Rejected(int(table.lines[place]), None, f"no stored row has the {what}"))
            continue
        old, given = rows.decode([record.x], sensor.width)[0], table.stated[place]
        x, time = np.where(given, table.x[place], old), times[place] if times else record.time
        if time != record.time or not np.array_equal(x, old, equal_nan=True):
            held = rows.encode_held(rows.stated_of([record], sensor.width)[0] | given)
            records.append(record)
            new[record.key] = {"x": rows.encode(x), "held": held, "time": time, "corrected": True}
    return records, new


def _follow_up(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    keys: list[int],
    times: list[int],
    moved: Mapping[int, int | None],
) -> Json:
    """Mend what rested on these rows. `moved` has the new time of each that moved, or None if it is gone."""
    if not keys:
        return {"rows": 0, "withdrawn": 0, "batch": None}
    newest = next(iter(rows.times_beside(connection, sensor.id, ALWAYS[1], -1)), None)
    sensor = replace(sensor, newest=newest)
    touched, withdrawn = _move_results(connection, sensor, moved)
    touched |= {*keys, *_hold_again(connection, sensor, times)}
    reread = row_changes.first_reader(connection, sensor, min(times))
    changes, batch = labelling.of_rows(connection, sensor, touched, sensor.batches + 1), None
    if sensor.started:
        after = batching.make_batch(connection, sensor, changes, reread)
        batch = after.batches if after else None
    else:
        batching.rewrite(connection, sensor, changes)
    sensors.redefine(connection, sensor, sensor.settings, _remembered(connection, sensor, min(times)))
    waiting = results.count_waiting(connection, sensor.id, sensor.settings)
    sensors.change(connection, sensor, newest=newest, waiting=waiting, edits=sensor.edits + 1)
    wake(service, connection, sensor.name)
    return {"rows": len(keys), "withdrawn": withdrawn, "batch": batch}


def _move_results(
    connection: Connection, sensor: Sensor, moved: Mapping[int, int | None]
) -> tuple[set[int], int]:
    """The rows that gain a result, and how many of the targets' results are withdrawn."""
    theirs = results.current(connection, sensor.id, "row_key", list(moved))
    timed = [result for result in theirs if result.by_time]
    if any(time is not None for time in moved.values()):
        timed += results.waiting_between(connection, sensor.id, *ALWAYS)
    keys = rows_of_samples(connection, sensor, [result.sampled for result in timed])
    moves = {r.id: {"row_key": key, "sampled": r.sampled} for r, key in zip(timed, keys, strict=True)}
    tied = [result for result in theirs if not result.by_time]
    moves |= {
        r.id: {"row_key": r.row_key, "sampled": moved[r.row_key]}
        for r in tied
        if moved[r.row_key] is not None
    }
    results.move(connection, moves)
    gone = [result for result in tied if moved[result.row_key] is None]
    results.add(connection, [], replacing=[result.id for result in gone])
    withdrawn = sum(r.target in sensor.settings.targets and codec.value_of(r) is not None for r in gone)
    return {key for key in keys if key is not None}, withdrawn


def _hold_again(connection: Connection, sensor: Sensor, times: list[int]) -> set[int]:
    """Later rows of long data hold copies of these rows' readings. Returns those that change."""
    span, changed = microseconds(sensor.settings.hold), set[int]()
    ordered = np.unique(times) if sensor.held else np.array([], np.int64)
    for stretch in filter(len, np.split(ordered, np.flatnonzero(np.diff(ordered) > span) + 1)):
        first, last = int(stretch[0]), int(stretch[-1])
        records = rows.between(connection, sensor.id, first - span, last + span)
        stored, stated = rows.as_rows(records, sensor.width), rows.stated_of(records, sensor.width)
        source = np.maximum.accumulate(np.where(stated, np.arange(len(stored))[:, None], -1), axis=0)
        fresh = (source >= 0) & (stored.times[:, None] - stored.times[source] <= span)
        x = np.where(fresh, np.take_along_axis(stored.x, source, axis=0), np.nan)
        stale = [
            row
            for row, record in enumerate(records)
            if record.held
            and record.time >= first
            and not np.array_equal(x[row], stored.x[row], equal_nan=True)
        ]
        new = {
            records[row].key: {"x": rows.encode(x[row]), "held": rows.encode_held(stated[row])}
            for row in stale
        }
        row_changes.overwrite(connection, sensor, [records[row] for row in stale], new)
        changed |= new.keys()
    return changed


def _remembered(connection: Connection, sensor: Sensor, since: int) -> Schema:
    """The schema with what it holds for the next table taken afresh from the stored rows."""
    schema, newest = sensor.schema, sensor.newest
    since -= microseconds(sensor.settings.interval) if sensor.settings.interval else 0
    held = {key: reading for key, reading in schema.held.items() if reading.time < since}
    habits = schema.habits.copy()
    if newest is not None and len(held) < len(schema.held):
        records = rows.between(connection, sensor.id, newest - microseconds(sensor.settings.hold), newest)
        stored, stated = rows.as_rows(records, sensor.width), rows.stated_of(records, sensor.width)
        for place, key in enumerate(name_key(column.name) for column in schema.columns):
            if key in schema.held and key not in held and len(own := np.flatnonzero(stated[:, place])):
                held[key] = LastReading(
                    int(stored.times[own[-1]]), codec.to_cells(stored.x[own[-1:], place])[0]
                )
    for target, stairs in schema.habits.stairs.items():
        if schema.timed and stairs.last > (newest or 0):
            kept = [r for r in results.standing(connection, sensor.id, [target]) if r.row_key is not None]
            last = max(kept, key=lambda result: result.sampled, default=None)
            habits.stairs[target] = replace(
                stairs, last=newest or 0, value=codec.value_of(last) if last else None
            )
    return replace(schema, held=held, habits=habits)
