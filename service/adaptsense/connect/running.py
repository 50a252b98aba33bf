"""Run a connector's parts until it is stopped."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from adaptsense.client import Client
from adaptsense.connect.config import Mqtt, OpcUa, Sparkplug
from adaptsense.connect.health import HealthReports
from adaptsense.connect.mqtt.sparkplug import SparkplugLink
from adaptsense.connect.mqtt.topics import MqttLink
from adaptsense.connect.opcua.link import OpcUaLink
from adaptsense.connect.reporting import Troubles, cause_of, log
from adaptsense.connect.sending import Sender, SetAside
from adaptsense.connect.sources import Hub, Link
from adaptsense.connect.spool import Spool
from adaptsense.connect.sql import SqlLink

_LONGEST_WAIT = 10.0
_STOP_SECONDS = 8


def links_of(hub: Hub) -> list[Link[Any]]:
    return [
        OpcUaLink(source, hub)
        if isinstance(source, OpcUa)
        else MqttLink(source, hub)
        if isinstance(source, Mqtt)
        else SparkplugLink(source, hub)
        if isinstance(source, Sparkplug)
        else SqlLink(source, hub)
        for source in hub.config.source
    ]


def open_spool(hub: Hub) -> Spool:
    return Spool(hub.state, hub.config.buffer_mb * 2**20 / len(hub.config.sensors))


def run(hub: Hub, client: Client) -> None:
    """Returns once the hub is stopped and the outputs are marked bad. The caller then ends the process."""
    links, spool = links_of(hub), open_spool(hub)
    aside, writing = SetAside(hub.state / "refused", hub.config.buffer_mb * 2**20), []
    sending = {}
    for sensor in dict.fromkeys([*hub.config.sensors, *spool.sensors()]):
        horizons = {write.ahead for own, write in hub.config.writes if own == sensor and write.ahead}
        sender = Sender(sensor, client, spool, hub.board, aside, horizons)
        _start(hub, partial(sender.run, hub.stop), sender.troubles, "sending")
        sending[sensor] = sender.troubles
    for link in links:
        threads = [_start(hub, job, link.troubles, "the link") for job in link.jobs(spool)]
        writing += threads if getattr(link.source, "write", ()) else []
    _start(
        hub,
        HealthReports(hub, client, spool, links, sending).run,
        Troubles("the connector"),
        "its health report",
    )
    log.info("started; data waits in %s", hub.state)
    hub.stop.wait()
    deadline = time.monotonic() + _STOP_SECONDS
    for thread in writing:
        thread.join(max(deadline - time.monotonic(), 0))


def _start(hub: Hub, job: Callable[[], None], troubles: Troubles, what: str) -> threading.Thread:
    def keep_running() -> None:
        wait = 0.0
        while not hub.stop.wait(wait):
            started = time.monotonic()
            try:
                job()
            except Exception as error:
                troubles.report(what, cause_of(error))
            lasted = time.monotonic() - started > 2 * _LONGEST_WAIT
            wait = 0.5 if lasted else min(1.5 * wait + 0.25, _LONGEST_WAIT)

    thread = threading.Thread(target=keep_running, daemon=True)
    thread.start()
    return thread
