"""Lanes and their scores."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection, Text, bindparam, cast, delete, func, insert, or_, select, update

from adaptsense.domain.strategy import Estimates
from adaptsense.online.document import Score
from adaptsense.online.lane import Predicted
from adaptsense.online.metrics import Tally
from adaptsense.quality.watch import Notes
from adaptsense.storage import codec
from adaptsense.storage.database import Stored
from adaptsense.storage.tables import batches, lanes, scores, searches, sensors
from adaptsense.support.packing import pack, unpack

_JOBS = (lanes.c.job, lanes.c.search_job, lanes.c.refit_job)
_ANY_JOB = select(lanes.c.id).where(or_(*(job.is_not(None) for job in _JOBS))).limit(1)
_EXISTS = select(lanes.c.id).where(lanes.c.id == bindparam("lane"))
_NAMED = select(lanes, sensors.c.name.label("sensor")).join(sensors)
_ONE = _NAMED.where(lanes.c.id == bindparam("lane"))
_ITS_SENSOR = select(lanes.c.sensor_id).filter_by(id=bindparam("lane")).scalar_subquery().correlate(None)
_WITH_JOB = _NAMED.where(lanes.c.sensor_id == _ITS_SENSOR, lanes.c.job == bindparam("job")).order_by(
    lanes.c.strategy != sensors.c.serve, lanes.c.id
)
_CHANGE = update(lanes).where(lanes.c.id == bindparam("lane"))
_ADVANCE = _CHANGE.where(lanes.c.through == bindparam("previous")).values(
    failures=lanes.c.failures + bindparam("new_failures")
)
_OF_SENSOR = select(lanes).where(lanes.c.sensor_id == bindparam("sensor")).order_by(lanes.c.id)
# As text: one call parses a lane's whole life far sooner than a call for each cell would.
_SCORES = select(
    *scores.c["batch", "version", "skipped_search"],
    *(cast(each, Text) for each in scores.c["tally", "failures"]),
).where(scores.c.lane_id == bindparam("lane"))
_NOTES = select(scores.c.notes).where(
    scores.c.lane_id == bindparam("lane"), scores.c.batch == bindparam("batch")
)
_IS_CHANGED = (scores.c.changed > bindparam("since")) & (scores.c.batch + 0 >= bindparam("first"))
_CHANGED = _SCORES.where(_IS_CHANGED)
_CHANGED_TALLIES = select(scores.c.lane_id, scores.c.batch, cast(scores.c.tally, Text)).where(
    scores.c.lane_id.in_(select(lanes.c.id).filter_by(sensor_id=bindparam("sensor"))), _IS_CHANGED
)


def of_sensor(connection: Connection, sensor_id: int) -> dict[str, Stored]:
    return {lane.strategy: lane for lane in connection.execute(_OF_SENSOR, {"sensor": sensor_id})}


def get(connection: Connection, lane_id: int) -> Stored | None:
    """The lane, with its sensor's name as `sensor`."""
    return connection.execute(_ONE, {"lane": lane_id}).first()


def any_job(connection: Connection) -> bool:
    return connection.scalar(_ANY_JOB) is not None


def count_searching(connection: Connection) -> int:
    """Lanes that search, or wait for their turn to. A first step may be a sensor's initial search."""
    first = lanes.c.job.is_not(None) & (lanes.c.through < 0)
    return connection.scalar(select(func.count()).where(first | lanes.c.search_job.is_not(None))) or 0


def with_job(connection: Connection, lane_id: int, job: str) -> list[Stored]:
    """The lanes that share this lane's job, as `get` gives them. The one that serves comes first."""
    return list(connection.execute(_WITH_JOB, {"lane": lane_id, "job": job}))


def with_jobs(connection: Connection) -> list[Stored]:
    query = select(*lanes.c["id", "job", "search_job", "refit_job"])
    return list(connection.execute(query.where(or_(*(job.is_not(None) for job in _JOBS)))))


def add(connection: Connection, sensor_id: int, strategy: str, revision: int) -> None:
    connection.execute(insert(lanes).values(sensor_id=sensor_id, strategy=strategy, revision=revision))


def exists(connection: Connection, lane_id: int) -> bool:
    return connection.scalar(_EXISTS, {"lane": lane_id}) is not None


def remove(connection: Connection, sensor_id: int, strategy: str) -> None:
    connection.execute(delete(lanes).filter_by(sensor_id=sensor_id, strategy=strategy))
    connection.execute(delete(searches).filter_by(sensor_id=sensor_id, owner=strategy))


def change(connection: Connection, lane_id: int, **values: Any) -> None:
    connection.execute(_CHANGE, {"lane": lane_id, **values})


def advance(connection: Connection, lane_id: int, batch: int, new_failures: int, **values: Any) -> bool:
    """Move the lane on to that batch. False if it is gone, or does not stand at the batch before."""
    step = {"lane": lane_id, "previous": batch - 1, "through": batch, "new_failures": new_failures}
    return bool(connection.execute(_ADVANCE, step | values).rowcount)


def clear_job(connection: Connection, sensor_id: int, job: str) -> None:
    """Also from the other lanes that share it. The caller holds the sensor's lock."""
    cleared = {column: func.nullif(column, job) for column in _JOBS}
    held = or_(*(column == job for column in _JOBS))
    connection.execute(update(lanes).where(lanes.c.sensor_id == sensor_id, held).values(cleared))


def search_done(connection: Connection, lane_id: int, version: int) -> None:
    connection.execute(update(lanes).filter_by(id=lane_id, wants_search=version).values(wants_search=0))


def add_score(
    connection: Connection,
    lane_id: int,
    score: Score,
    predicted: bytes,
    notes: Mapping[str, Notes],
    cursor: int,
) -> None:
    values = {"lane_id": lane_id, "changed": cursor, "predicted": predicted}
    stored_notes = {output: codec.dump(own, sparse=True) for output, own in notes.items()} or None
    connection.execute(insert(scores), {**codec.dump(score), **values, "notes": stored_notes})


def notes(connection: Connection, lane_id: int, batch: int) -> dict[str, Notes]:
    stored = connection.scalar(_NOTES, {"lane": lane_id, "batch": batch}) or {}
    return {output: codec.load(Notes, own) for output, own in stored.items()}


def add_failure(connection: Connection, lane_id: int, failure: str, cursor: int) -> bool:
    """To the lane's latest batch, unless that has it already. The caller holds the sensor's lock."""
    if (lane := get(connection, lane_id)) is None:
        return False
    latest = {"lane_id": lane_id, "batch": lane.through}
    known = connection.scalar(select(scores.c.failures).filter_by(**latest)) or []
    if failure in known:
        return False
    connection.execute(update(scores).filter_by(**latest).values(failures=[*known, failure], changed=cursor))
    change(connection, lane_id, failures=lane.failures + 1, failure=failure)
    return True


def last_sound_step(connection: Connection, lane_id: int, sensor_id: int) -> int:
    """The latest batch that the lane took without a failure, and not in a pause; -1 for none."""
    its_batch = (batches.c.sensor_id == sensor_id) & (batches.c.number == scores.c.batch)
    query = select(scores.c.batch).join(batches, its_batch).where(scores.c.lane_id == lane_id)
    query = query.where(cast(scores.c.failures, Text) == "[]", ~batches.c.paused)
    found = connection.scalar(query.order_by(scores.c.batch.desc()).limit(1))
    return -1 if found is None else found


def rescore(connection: Connection, lane_id: int, tallies: Mapping[int, Tally], cursor: int) -> None:
    for batch, tally in tallies.items():
        values = {"tally": codec.dump(tally), "changed": cursor}
        connection.execute(update(scores).filter_by(lane_id=lane_id, batch=batch).values(values))


def scores_changed(connection: Connection, lane_id: int, *, since: int, first: int) -> list[Score]:
    found = connection.execute(_CHANGED, {"lane": lane_id, "since": since, "first": first})
    listed = ",".join(
        f'{{"batch":{batch},"version":{version or "null"},"skipped_search":{int(skipped)},'
        f'"tally":{tally},"failures":{failures}}}'
        for batch, version, skipped, tally, failures in found
    )
    return sorted(codec.parse(list[Score], f"[{listed}]"), key=lambda score: score.batch)


def changed_tallies(
    connection: Connection, sensor_id: int, *, since: int, first: int
) -> dict[int, dict[int, Tally]]:
    """By lane and batch, from batch `first` on, those that changed after the cursor `since`."""
    found = defaultdict[int, dict[int, Tally]](dict)
    wanted = {"sensor": sensor_id, "since": since, "first": first}
    for lane_id, batch, tally in connection.execute(_CHANGED_TALLIES, wanted):
        found[lane_id][batch] = codec.parse(Tally, tally)
    return found


def tallies(connection: Connection, lane_id: int, *, first: int) -> dict[int, Tally]:
    query = select(scores.c.batch, scores.c.tally).where(scores.c.lane_id == lane_id, scores.c.batch >= first)
    return {
        batch: codec.load(Tally, tally) for batch, tally in connection.execute(query.order_by(scores.c.batch))
    }


def total(connection: Connection, lane_id: int) -> Tally:
    return sum((score.tally for score in scores_changed(connection, lane_id, since=-1, first=0)), Tally())


def latest_tallies(connection: Connection, lane_id: int, count: int) -> dict[int, Tally]:
    query = select(scores.c.batch, scores.c.tally).filter_by(lane_id=lane_id).order_by(scores.c.batch.desc())
    return {batch: codec.load(Tally, tally) for batch, tally in connection.execute(query.limit(count))}


def pack_predicted(predicted: Predicted) -> bytes:
    """A row without a predicted state is stored as empty text."""
    groups = {}
    for name, made in predicted.outputs.items():
        y = np.array([state or "" for state in made.y], dtype=str) if made.y.dtype == object else made.y
        bounds = {} if made.low is None or made.high is None else {"low": made.low, "high": made.high}
        groups[name] = {"keys": predicted.keys, "y": y, **bounds} | (
            {} if made.good is None else {"good": made.good}
        )
    return pack(groups)


def predicted(connection: Connection, lane_id: int, batch: int) -> Predicted:
    groups = unpack(
        connection.execute(select(scores.c.predicted).filter_by(lane_id=lane_id, batch=batch)).scalar_one()
    )
    outputs = {}
    for name, arrays in groups.items():
        y = arrays["y"]
        if y.dtype.kind == "U":
            y = np.array([state or None for state in y.tolist()], dtype=object)
        outputs[name] = Estimates(y, arrays.get("low"), arrays.get("high"), good=arrays.get("good"))
    return Predicted(next((arrays["keys"] for arrays in groups.values()), np.empty(0, np.int64)), outputs)
