"""Turn changes of the verdicts into messages, and deliver those. Only one process sends each."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from adaptsense.domain.data import DAY, SECOND, Json
from adaptsense.domain.problems import NotFound
from adaptsense.domain.times import microseconds
from adaptsense.server.alerts.addresses import Address, addresses_of
from adaptsense.server.alerts.incidents import advance
from adaptsense.server.context import Service
from adaptsense.server.queries import overview
from adaptsense.storage import messages, sensors
from adaptsense.storage.database import now
from adaptsense.storage.sensors import Sensor

log = logging.getLogger(__name__)

_ROUND_SECONDS = 5.0
_REST = 20  # times a round's own length, so that a fleet's rounds take a twentieth of a core
_DELIVERY = 120 * SECOND  # after which another process takes over a message
_LONGEST_RETRY = 600 * SECOND


def start(service: Service, stop: threading.Event) -> None:
    """Does nothing unless addresses are named. Raises BadInput for one that is malformed."""
    if not (addresses := addresses_of(service.installation)):
        return
    seconds = min(_ROUND_SECONDS, max(service.installation.alerts_calm.total_seconds() / 5, 0.2))

    def repeat(chore: Callable[[], None]) -> None:
        rest = seconds
        while not stop.wait(rest):
            started = time.thread_time()
            try:
                chore()
            except Exception as error:
                log.warning("alerts failed, and will be tried again: %s", error)
            rest = max(seconds, _REST * (time.thread_time() - started))

    for chore in (
        partial(look, service, addresses),
        *(partial(deliver, service, each) for each in addresses),
    ):
        threading.Thread(target=repeat, args=(chore,), daemon=True).start()


def look(service: Service, addresses: list[Address]) -> None:
    with service.database.read() as connection:
        names = sensors.names(connection)
    for name in names:
        with suppress(NotFound):
            _look_at(service, name, addresses)


def _look_at(service: Service, name: str, addresses: list[Address]) -> None:
    with service.database.read() as connection:
        before = _incidents(connection, service.sensors.get(connection, name))
    verdict = overview.describe(service, name)["verdict"]
    calm = microseconds(service.installation.alerts_calm)
    after, news = advance(name, verdict, before, now(), calm)
    if after == before:
        return
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        if _incidents(connection, sensor) == before:  # otherwise another process has told it
            sensors.change(connection, sensor, incidents=after)
            for message in news:
                messages.add(connection, [address.digest for address in addresses], message)


def _incidents(connection: Connection, sensor: Sensor) -> Json:
    return sensors.details(connection, sensor, "incidents").incidents or {}


def deliver(service: Service, address: Address) -> None:
    """In order. A message that cannot be delivered is tried again, ever more slowly, for a day."""
    while True:
        with service.database.read() as connection:
            stored = messages.oldest(connection, address.digest)
        if stored is None or stored.due > now():
            return
        mine, age = now() + _DELIVERY, now() - stored.created
        with service.database.write() as connection:
            if not messages.postpone(connection, stored.id, was=stored.due, due=mine):
                return
        done = age > DAY or address.deliver(stored.message)
        if age > DAY or not done:
            fate = "it is given up" if done else "it will be tried again"
            log.warning("%s did not take %r; %s", address.name, stored.message["title"], fate)
        with service.database.write() as connection:
            if done:
                messages.remove(connection, stored.id)
            else:
                messages.postpone(
                    connection, stored.id, was=mine, due=now() + min(age // 2 + SECOND, _LONGEST_RETRY)
                )
