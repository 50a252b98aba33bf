"""Read tags from topics with plain or JSON messages."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta

from paho.mqtt.client import MQTTMessage

from adaptsense.connect.config import Mqtt, TopicTag
from adaptsense.connect.incidents import Incidents
from adaptsense.connect.mqtt.link import BrokerLink
from adaptsense.connect.mqtt.losses import Losses
from adaptsense.connect.mqtt.messages import Message
from adaptsense.connect.mqtt.readings import UNKNOWN, Line, Reading, repeated
from adaptsense.connect.mqtt.session import Session, random_name
from adaptsense.connect.sources import Finding, Hub, identity
from adaptsense.connect.spool import Sink, Table
from adaptsense.domain.names import listing
from adaptsense.domain.problems import BadInput

_LOSS_SECONDS = 3600  # for which lost messages stay a trouble
_SILENT_PERIODS = 10
_USUAL_HOLD = timedelta(hours=1)  # after which the service takes a silent tag as missing
_OFFLINE = (b"offline", b"disconnected", b"lost", b"false", b"0")


class MqttLink(BrokerLink[Mqtt]):
    def __init__(self, source: Mqtt, hub: Hub) -> None:
        super().__init__(source, hub, source.url, reads=bool(source.tags))
        self._tags: dict[str, dict[str, TopicTag]] = defaultdict(dict)  # by topic and name
        for name, tag in source.tags.items():
            self._tags[tag.topic][name] = tag
        self._steady = {name for name in source.tags if source.changes_only(name)}
        self._held: dict[str, Reading] = {}  # the last of each steady tag
        self._heard: dict[str, datetime] = {}  # by tag, the tick of its last reading
        self._offline = False
        self._losses = Incidents(self.troubles, _LOSS_SECONDS)

    def listen(self, session: Session, seconds: float) -> Iterator[Finding | Table]:
        refused = session.subscribe(list(self._tags), 0)
        faults = dict.fromkeys(refused, "the broker refuses it")
        heard: dict[str, tuple[Reading, bool]] = {}  # by tag, and whether it was retained
        deadline = time.monotonic() + seconds
        while len(heard) < len(self.source.tags) and time.monotonic() < deadline:
            for message in session.receive(0.2):
                try:
                    heard |= {name: (reading, message.retain) for name, reading in self._readings(message)}
                    absent = sorted(self._tags.get(message.topic, {}).keys() - heard.keys())
                    faults[message.topic] = f"its message has no field for {', '.join(absent)}"
                except BadInput as error:
                    faults[message.topic] = str(error)
        for topic, tags in self._tags.items():
            if tags.keys() - heard.keys():
                yield Finding(False, f"{topic}: {faults.get(topic, f'no message in {seconds:g} s')}")
                continue
            readings = ", ".join(f"{name} = {heard[name][0].value}" for name in tags)
            unsent = any(heard[name][1] and name not in self._steady for name in tags)
            note = ", from a retained message, which is sent only with `on_change`" if unsent else ""
            yield Finding(True, f"{topic}: {readings}{note}")
        if lines := [self._line(name, reading, self.tick()) for name, (reading, _) in heard.items()]:
            yield Table(self.source.call, lines, shape="long")

    def read(self, sink: Sink) -> None:
        """A message is acknowledged once it is on disk, so the broker repeats what a crash would lose."""
        with closing(self._session(sink)) as session:
            losses, began = Losses(session), self.tick()
            tick = None
            while not self.hub.stop.is_set():
                messages = session.receive(min(0.25, self.source.every.total_seconds() / 2))
                if lost := losses.count(messages):
                    self._report_loss(f"it dropped {lost:,}; let it queue more, as by `max_queued_messages`")
                before, tick = tick, self.tick()
                lines = self._repeats(tick) if tick != before else []
                lines += [line for message in messages for line in self._take(message, tick)]
                if not self.store(sink, lines, tick) and self.source.time:
                    raise BadInput("the buffer is full, so messages are left with the broker")
                for message in messages:
                    session.client.ack(message.mid, message.qos)
                if tick != before:
                    self._review(tick, began)

    def _session(self, sink: Sink) -> Session:
        """A message without its own time would look new however long it had been kept, so none is kept."""
        source, kept = self.source, self.source.time is not None
        key = identity(self.name, source.send, sorted(source.sensors), min(self._tags))
        earlier = sink.mark(key) if kept else None
        name = source.client_id or earlier or random_name()
        session = Session(source, name, kept=kept)
        if kept and name != earlier:
            sink.put(source.sensors, [], {key: name})
        elif kept and not session.resumed:
            self._report_loss("it forgot those that it kept for the connector; give it lasting sessions")
        if not session.resumed:  # a change may have been missed
            self._held = dict.fromkeys(self._held, UNKNOWN)
        self._offline = False
        topics = [*([source.status] if source.status else []), *self._tags]
        refused = session.subscribe(topics, int(kept))
        for topic in topics:
            if topic in refused:
                self.troubles.report(topic, "the broker refuses it")
            else:
                self.troubles.clear(topic)
        self.troubles.clear("the link")
        return session

    def _report_loss(self, cause: str) -> None:
        self._losses.report(what := "messages were lost at the broker", cause)
        self._losses.end(what)

    def _review(self, tick: datetime, began: datetime) -> None:
        self.incidents.sweep()
        self._losses.sweep()
        patience = _SILENT_PERIODS * self.source.every
        since = tick - max(patience, _USUAL_HOLD)
        heard = self._held.keys() | {name for name, last in self._heard.items() if last > since}
        if not (silent := [name for name in self.source.tags if name not in heard]):
            self.troubles.clear("silent tags")
        elif tick - began > patience and self.source.send == "rows":
            cure = "check `topic` and `field`, or set `on_change` if only changes are published"
            self.troubles.report("silent tags", f"no reading has come for {listing(silent)}; {cure}")

    def _repeats(self, tick: datetime) -> list[Line]:
        """The steady tags' lines, once for each tick."""
        held = dict.fromkeys(self._held, UNKNOWN) if self._offline else self._held
        if not self.source.time:  # a message that comes before the tick replaces its tag's line
            return repeated(held, tick.isoformat())
        # A change may be stamped before it arrives. So speak of the last tick, and only of quiet tags.
        last = tick - self.source.every
        quiet = {name: reading for name, reading in held.items() if self._heard[name] < last}
        return repeated(quiet, last.isoformat())

    def _take(self, message: MQTTMessage, tick: datetime) -> list[Line]:
        if message.topic == self.source.status:
            return self._take_status(message, tick)
        try:
            readings = self._readings(message)
        except BadInput as error:
            self.incidents.report(message.topic, str(error))
            # It may have told of a change.
            readings = [(name, UNKNOWN) for name in self._tags[message.topic] if name in self._held]
        else:
            self.incidents.end(message.topic)
        lines = []
        for name, reading in readings:
            if name in self._steady:
                self._held[name] = reading
            if name in self._steady or not message.retain:
                self._heard[name] = tick
            if not message.retain:
                lines.append(self._line(name, reading, tick))
            elif name in self._steady and not self._offline and not self.source.time:
                lines.append(reading.line(name, tick.isoformat()))
        return lines

    def _take_status(self, message: MQTTMessage, tick: datetime) -> list[Line]:
        self._offline = message.payload.strip(b'" \r\n').lower() in _OFFLINE
        if not self._offline:
            self.troubles.clear("the device")
            return []
        self.troubles.report("the device", f"{message.topic} says that it is offline, so its tags are bad")
        return [UNKNOWN.line(name, tick.isoformat()) for name in self._held]

    def _readings(self, message: MQTTMessage) -> list[tuple[str, Reading]]:
        tags = self._tags.get(message.topic, {})
        if not message.payload or not tags:  # an empty message only clears a retained one
            return []
        content = Message(message.payload, self.source.time, self.source.quality)
        readings = [
            (name, reading)
            for name, tag in tags.items()
            for reading in content.readings(name, tag.field, alone=len(tags) == 1)
        ]
        if not readings and not content.has_entries:
            raise BadInput(f"its message has no field for {', '.join(tags)}")
        return readings

    def _line(self, name: str, reading: Reading, tick: datetime) -> Line:
        return reading.line(name, tick.isoformat() if reading.time is None else reading.time)
