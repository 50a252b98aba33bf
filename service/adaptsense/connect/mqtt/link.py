"""What plain topics and Sparkplug B share: the connections, and publishing predictions."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from typing import TypeVar

from pydantic_core import to_json

from adaptsense.connect.board import HEARTBEAT_SECONDS, STOPPED, Output
from adaptsense.connect.config import Broker, TopicWrite
from adaptsense.connect.incidents import Incidents
from adaptsense.connect.mqtt.readings import Line
from adaptsense.connect.mqtt.session import Session
from adaptsense.connect.sources import Finding, Hub, Link, next_tick
from adaptsense.connect.spool import Sink, Table

B = TypeVar("B", bound=Broker)


class BrokerLink(Link[B]):
    """Readings go to the service as long data, so that it holds each tag until its next message."""

    def __init__(self, source: B, hub: Hub, name: str, *, reads: bool) -> None:
        super().__init__(source, hub, name)
        self.incidents, self._reads = Incidents(self.troubles), reads

    @abstractmethod
    def read(self, sink: Sink) -> None:
        """Runs until the hub stops."""

    @abstractmethod
    def listen(self, session: Session, seconds: float) -> Iterator[Finding | Table]:
        """For `--check`: wait that long at most for a reading of each tag."""

    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        jobs: list[Callable[[], None]] = [partial(self.read, sink)] if self._reads else []
        for write in self.source.write:
            jobs.append(partial(self._publish, write, self._client_id(f"-{len(jobs)}" if jobs else "")))
        return jobs

    def _client_id(self, suffix: str) -> str | None:
        """A broker drops a connection when another comes with its id, so each has its own."""
        return self.source.client_id and self.source.client_id + suffix

    def read_past(self, sink: Sink, span: timedelta) -> None:
        """A broker keeps no past."""

    def check(self) -> Iterator[Finding | Table]:
        with closing(Session(self.source, self._client_id("-check"))) as session:
            yield Finding(True, "connected")
            patience = min(max(2 * self.source.every.total_seconds(), 3), 30)
            found = list(self.listen(session, patience)) if self._reads else []
        yield from found
        for write in self.source.write:
            yield Finding(
                True, f"would publish to {write.topic}; a broker does not tell whether that is allowed"
            )

    def tick(self) -> datetime:
        """The time of the row to which a message without a time belongs, if it comes now."""
        return next_tick(time.time(), self.source.every)

    def store(self, sink: Sink, lines: list[Line], tick: datetime) -> bool:
        """They are sent at the tick, with all else that comes until then. False if there is no room."""
        table = Table(self.source.call, lines, time.time(), "long")
        return not lines or self.put(sink, self.source.sensors, [table], {}, tick.timestamp())

    def _publish(self, write: TopicWrite, name: str | None) -> None:
        """Only `bad` is retained, so an old value never greets a new subscriber.

        A connection has one last will, so each output has a connection of its own.
        """
        stopped, news = _payload(STOPPED, None), threading.Event()
        with closing(Session(self.source, name, will=(write.topic, stopped))) as session:
            session.client.publish(write.topic, stopped, retain=True)
            self.troubles.clear("the link")
            self.hub.board.listeners.append(news.set)
            try:
                sent, beat = None, 0.0
                for heartbeat in count(1):
                    while (output := self.output(write)) == sent and time.monotonic() < beat:
                        news.wait(beat - time.monotonic())
                        news.clear()
                    if self.hub.stop.is_set():
                        break
                    session.pump(0)
                    session.client.publish(write.topic, _payload(output, heartbeat))
                    sent, beat = output, time.monotonic() + HEARTBEAT_SECONDS
            finally:
                self.hub.board.listeners.remove(news.set)
                session.client.publish(write.topic, stopped, retain=True)


def _payload(output: Output, heartbeat: int | None) -> bytes:
    return to_json(vars(output) | {"heartbeat": heartbeat})
