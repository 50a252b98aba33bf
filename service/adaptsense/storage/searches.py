"""Searches and their trials."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.domain.strategy import Found, Trial
from adaptsense.storage import codec
from adaptsense.storage.database import Stored, now
from adaptsense.storage.pages import newest_first
from adaptsense.storage.tables import searches, trials

_LATEST_FOUND = (
    select(searches.c.batch, searches.c.result)
    .filter_by(sensor_id=bindparam("sensor"), owner=bindparam("owner"), output=bindparam("output"))
    .where(searches.c.batch < bindparam("before"), searches.c.result.is_not(None))
    .order_by(searches.c.batch.desc())
    .limit(1)
)


def find(connection: Connection, **identity: Any) -> Stored | None:
    return connection.execute(select(searches).filter_by(**identity)).first()


def begin(connection: Connection, **identity: Any) -> Stored:
    return connection.execute(insert(searches).values(started=now(), **identity).returning(searches)).one()


def finish(
    connection: Connection, search_id: int, *, result: Json | None = None, failure: str | None = None
) -> None:
    unfinished = update(searches).filter_by(id=search_id, finished=None)
    connection.execute(unfinished.values(finished=now(), result=result, failure=failure))


def cancel(connection: Connection, sensor_id: int, search_id: int | None = None) -> int:
    """Ask one running search, or all of the sensor's, to end. Returns how many were running."""
    running = update(searches).filter_by(sensor_id=sensor_id, finished=None)
    return connection.execute(
        (running.filter_by(id=search_id) if search_id else running).values(cancelled=True)
    ).rowcount


def fail_unfinished(connection: Connection, sensor_id: int, owners: Sequence[str], failure: str) -> None:
    running = (
        update(searches).filter_by(sensor_id=sensor_id, finished=None).where(searches.c.owner.in_(owners))
    )
    connection.execute(running.values(finished=now(), failure=failure))


def is_cancelled(connection: Connection, search_id: int) -> bool:
    """A deleted search counts as cancelled."""
    return connection.scalar(select(searches.c.cancelled).filter_by(id=search_id)) is not False


def latest_found(
    connection: Connection, sensor_id: int, owner: str, output: str, *, before: int
) -> Found | None:
    wanted = {"sensor": sensor_id, "owner": owner, "output": output, "before": before}
    found = connection.execute(_LATEST_FOUND, wanted).first()
    return None if found is None else Found(found.batch, found.result)


def trials_of(connection: Connection, search_id: int) -> list[Trial]:
    query = select(trials.c.trial).filter_by(search_id=search_id).order_by(trials.c.number)
    return [codec.load(Trial, trial) for trial in connection.scalars(query)]


def history(
    connection: Connection,
    sensor_id: int,
    owners: Sequence[str],
    output: str,
    *,
    before: int | None,
    limit: int,
) -> list[Trial]:
    """The latest trials of these owners' searches, oldest first. `before` is the id of a search."""
    query = select(trials.c.trial).join(searches).filter_by(sensor_id=sensor_id, output=output)
    query = query.where(searches.c.owner.in_(owners))
    if before is not None:
        query = query.where(searches.c.id < before)
    latest = connection.scalars(
        query.order_by(searches.c.id.desc(), trials.c.number.desc()).limit(limit)
    ).all()
    return [codec.load(Trial, trial) for trial in reversed(latest)]


def add_trials(connection: Connection, search_id: int, new: Sequence[Trial]) -> None:
    """Trials already stored, as by a worker that was wrongly thought dead, are left as they are."""
    numbers = trials.c.number.in_([trial.number for trial in new])
    stored = set(connection.scalars(select(trials.c.number).filter_by(search_id=search_id).where(numbers)))
    records = [
        {"search_id": search_id, "number": t.number, "trial": codec.dump(t)}
        for t in new
        if t.number not in stored
    ]
    if records:
        connection.execute(insert(trials), records)


def newest(connection: Connection, sensor_id: int, *, before: int | None, limit: int) -> list[Stored]:
    count = select(func.count()).where(trials.c.search_id == searches.c.id).scalar_subquery()
    query = select(searches, count.label("trials")).where(searches.c.sensor_id == sensor_id)
    return newest_first(connection, query, searches.c.id, before, limit)
