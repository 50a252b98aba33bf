"""Tell the service how the connector is doing, since its log is on a machine that nobody looks at."""

import os
import socket
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from adaptsense.client import Client, Refused, Unavailable
from adaptsense.connect.reporting import Troubles, scrubbed
from adaptsense.connect.sources import Hub, Link, identity
from adaptsense.connect.spool import Spool
from adaptsense.domain.connector_health import (
    MOST_CHARACTERS,
    MOST_SOURCES,
    MOST_TROUBLES,
    REPORT_SECONDS,
    ConnectorHealth,
    SourceHealth,
    Trouble,
)

_LOOK_SECONDS = 2


class HealthReports:
    def __init__(
        self,
        hub: Hub,
        client: Client,
        spool: Spool,
        links: Sequence[Link[Any]],
        sending: Mapping[str, Troubles],
    ) -> None:
        """`sending` goes by sensor."""
        self._hub, self._client, self._spool, self._links, self._sending = hub, client, spool, links, sending
        self._id = identity(socket.gethostname(), str(hub.state))
        self._caught_up: dict[str, float] = {}  # by sensor, when nothing was last waiting
        self._told: dict[str, tuple[object, float]] = {}  # by sensor, what and when

    def run(self) -> None:
        while not self._hub.stop.wait(_LOOK_SECONDS):
            self.report()

    def report(self) -> None:
        """For each sensor whose troubles have changed, or whose report is due."""
        now, waiting = time.monotonic(), self._spool.waiting()
        # A file's name is SENSOR.CALL.KEY.json, and a sensor's name may have full stops.
        files = os.listdir(self._hub.state / "refused")  # noqa: PTH208
        set_aside = Counter(name.rsplit(".", 3)[0] for name in files)
        for sensor in self._sending:
            if not waiting.get(sensor) or sensor not in self._caught_up:
                self._caught_up[sensor] = now
            health = ConnectorHealth(
                name=_short(f"{self._hub.state.name} on {socket.gethostname()}"),
                sources=[
                    SourceHealth(name=_short(link.name), troubles=_listed(link.troubles))
                    for link in self._links
                    if sensor in link.source.sensors
                ][:MOST_SOURCES],
                troubles=_listed(self._sending[sensor]),
                waiting=waiting.get(sensor, 0),
                behind=now - self._caught_up[sensor],
                set_aside=set_aside[sensor],
            )
            # Causes may hold counts and times, which change without being news.
            parts = [health.troubles, *(source.troubles for source in health.sources)]
            troubles = [[each.what for each in part] for part in parts]
            news = troubles, health.set_aside, health.behind > REPORT_SECONDS
            told, when = self._told.get(sensor, (None, 0))
            if news != told or now - when >= REPORT_SECONDS:
                # Sending data says why the service cannot be reached. A refusal would only come again.
                with suppress(Unavailable):
                    with suppress(Refused):
                        self._client.report_health(sensor, self._id, health.model_dump())
                    self._told[sensor] = news, now


def _listed(troubles: Troubles) -> list[Trouble]:
    lasting = troubles.lasting()[:MOST_TROUBLES]
    return [Trouble(what=_short(what), cause=_short(cause), seconds=age) for what, cause, age in lasting]


def _short(text: str) -> str:
    return scrubbed(text)[:MOST_CHARACTERS]
