"""What becomes of an error in a job: another try, or a recorded failure."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DataError, DBAPIError, TimeoutError

from adaptsense.domain.problems import Deleted, Interrupted, reason_of
from adaptsense.server.training.stored_lane import StoredLane
from adaptsense.storage import lanes, sensors

log = logging.getLogger(__name__)

TRIES = 20
"""Of work that is interrupted each time. Workers leave about two seconds between them."""


class TryAgain(Interrupted):
    """The job was interrupted, and that has been counted. Its host should run it again."""


def failure_of(lane: StoredLane, work: str, error: Exception) -> str:
    """The failure to record. Raises TryAgain instead, if the error may pass and tries are left.

    Counting a try is a write. So tries do not run out while the database is away, but only where it takes
    other writes and this work still cannot be done.
    """
    if isinstance(error, Deleted):
        raise error
    names = {"sensor": lane.sensor.name, "strategy": lane.name}
    reason = reason_of(error.orig if isinstance(error, DBAPIError) and error.orig else error)[:900]
    if _may_pass(error) and _count_try(lane, work, reason) < TRIES:
        log.warning("%s was interrupted, and will be tried again: %s", work, reason, extra=names)
        raise TryAgain(reason) from error
    log.error("%s failed", work, exc_info=error, extra=names)
    return f"{work} failed: {reason}"


@contextmanager
def recorded(lane: StoredLane, work: str) -> Iterator[list[str]]:
    """For work outside a step. Its failure joins those of the lane's latest batch, and the yielded list."""
    failures: list[str] = []
    try:
        yield failures
    except Exception as error:
        failures.append(failure_of(lane, work, error))
        record_failure(lane, failures[0])


def record_failure(lane: StoredLane, failure: str) -> None:
    with lane.service.database.write() as connection:
        sensor = lane.service.sensors.lock(connection, lane.sensor.name)
        if lanes.add_failure(connection, lane.id, failure, sensor.cursor + 1):
            sensors.change(connection, sensor, cursor=sensor.cursor + 1)


def _may_pass(error: Exception) -> bool:
    return isinstance(error, Interrupted | DBAPIError | TimeoutError) and not isinstance(error, DataError)


def _count_try(lane: StoredLane, work: str, reason: str) -> int:
    """How often this work has been interrupted since the lane last moved."""
    with lane.service.database.write() as connection:
        sensor = lane.service.sensors.lock(connection, lane.sensor.name)
        if (stored := lanes.get(connection, lane.id)) is None:
            raise Deleted(f"the lane {lane.name} of {sensor.name} was deleted")
        troubles = sensors.troubles_of(connection, sensor)
        own = troubles.setdefault("interrupted", {}).setdefault(lane.name, {})
        before = own.get(work)
        tries = before["tries"] + 1 if before and before["through"] == stored.through else 1
        own[work] = {"through": stored.through, "tries": tries, "reason": reason}
        sensors.change(connection, sensor, troubles=troubles)
    return tries
