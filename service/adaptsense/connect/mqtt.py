"""Read topics of an MQTT broker, and publish predictions to it."""

import json
import math
import select
import ssl
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic_core import to_json

from adaptsense.connect.board import HEARTBEAT_SECONDS, STOPPED, Output
from adaptsense.connect.config import Mqtt, TopicTag, TopicWrite
from adaptsense.connect.sources import BAD, Finding, Hub, Link, identity, next_tick
from adaptsense.connect.spool import Sink, Table
from adaptsense.domain.problems import BadInput

MAX_MESSAGE_BYTES = 1 << 20
_KEEPALIVE_SECONDS = 5  # the broker publishes the last will after one and a half of these
_ANSWER_SECONDS = 10
_GATHER_SECONDS = 0.05  # messages that come together are stored together
_ABSENT = object()


class _Session:
    """One connection, driven by the thread that made it."""

    def __init__(self, source: Mqtt, name: str = "", will: tuple[str, bytes] | None = None) -> None:
        """With a name, the broker keeps messages for it while it is away."""
        self.messages: list[MQTTMessage] = []
        self._answers: list[Any] = []
        self.client = client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=not name,
            manual_ack=True,
            reconnect_on_failure=False,
        )
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.on_connect = client.on_subscribe = lambda _c, _d, _which, codes, _p: self._answers.append(
            codes
        )
        address = urlsplit(source.url)
        if address.scheme == "mqtts":
            context = ssl.create_default_context(cafile=source.ca)
            if source.certificate:
                context.load_cert_chain(source.certificate, source.private_key, password="")
            client.tls_set_context(context)
        if source.user:
            client.username_pw_set(source.user, source.password)
        if will:
            client.will_set(*will, qos=1, retain=True)
        port = address.port or (8883 if address.scheme == "mqtts" else 1883)
        client.connect(address.hostname or "", port, _KEEPALIVE_SECONDS)
        if (code := self._answer()).is_failure:
            raise BadInput(f"the broker refuses the connection: {code}")

    def _answer(self) -> Any:
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not self._answers:
            if self.client.loop(0.2) and not self._answers:
                raise ConnectionError("the broker closed the connection")
            if time.monotonic() > deadline:
                raise TimeoutError
        return self._answers.pop()

    def subscribe(self, topics: list[str], qos: int) -> list[str]:
        """Returns those that the broker refuses."""
        self.client.subscribe([(topic, qos) for topic in topics])
        return [topic for topic, code in zip(topics, self._answer(), strict=True) if code.is_failure]

    def pump(self, seconds: float) -> None:
        """Exchange packets, waiting that long for the first. Raises if the connection is gone."""
        if self.client.loop(seconds):
            raise ConnectionError("the connection to the broker is lost")

    def receive(self, seconds: float) -> list[MQTTMessage]:
        self.pump(seconds)
        deadline = time.monotonic() + _GATHER_SECONDS
        with suppress(ConnectionError):  # what has come is handed over first; the next call raises
            while self.messages and self._has_more() and time.monotonic() < deadline:
                self.pump(0)
        messages, self.messages = self.messages, []
        return messages

    def _has_more(self) -> bool:
        connection = self.client.socket()
        return connection is not None and bool(select.select([connection], [], [], 0.002)[0])

    def close(self) -> None:
        self.client.disconnect()


class MqttLink(Link[Mqtt]):
    """Readings go to the service as long data, so that it holds each tag until its next message."""

    def __init__(self, source: Mqtt, hub: Hub) -> None:
        super().__init__(source, hub, source.url)
        self._tags: dict[str, dict[str, TopicTag]] = defaultdict(dict)  # by topic and name
        for name, tag in source.tags.items():
            self._tags[tag.topic][name] = tag

    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        reading = [partial(self._read, sink)] if self._tags else []
        return [*reading, *(partial(self._publish, write) for write in self.source.write)]

    def read_past(self, sink: Sink, span: timedelta) -> None:
        """A broker keeps no past."""

    def check(self) -> Iterator[Finding | Table]:
        with closing(_Session(self.source)) as session:
            yield Finding(True, "connected")
            refused = session.subscribe(list(self._tags), 0) if self._tags else []
            patience = min(max(2 * self.source.every.total_seconds(), 3), 30)
            deadline, heard = time.monotonic() + patience, dict[str, MQTTMessage]()
            while len(heard) + len(refused) < len(self._tags) and time.monotonic() < deadline:
                heard |= {message.topic: message for message in session.receive(0.2)}
        lines = []
        for topic in self._tags:
            try:
                if topic not in heard:
                    raise BadInput(
                        "the broker refuses it" if topic in refused else f"no message in {patience:g} s"
                    )
                lines += (own := self._lines(heard[topic]))
                if absent := self._tags[topic].keys() - {line["name"] for line in own}:
                    raise BadInput(f"its message has no field for {', '.join(sorted(absent))}")
                readings = ", ".join(f"{line['name']} = {line['value']}" for line in own)
                note = ", from a retained message, which is never sent" if heard[topic].retain else ""
                yield Finding(True, f"{topic}: {readings}{note}")
            except BadInput as error:
                yield Finding(False, f"{topic}: {error}")
        for write in self.source.write:
            yield Finding(
                True, f"would publish to {write.topic}; a broker does not tell whether that is allowed"
            )
        if lines:
            yield Table(self.source.call, lines, shape="long")

    def _read(self, sink: Sink) -> None:
        """A message is acknowledged once it is on disk, so the broker repeats what a crash would lose."""
        # A message without its own time would look new however long it had been kept, so none is kept.
        name = self._session_name(sink) if self.source.time else ""
        with closing(_Session(self.source, name)) as session:
            for topic in session.subscribe(list(self._tags), 1 if name else 0):
                self.troubles.report(topic, "the broker refuses it")
            self.troubles.clear("the link")
            while not self.hub.stop.is_set():
                messages, lines = session.receive(0.25), []
                for message in messages:
                    try:
                        lines += [] if message.retain else self._lines(message)
                    except BadInput as error:
                        self.troubles.report(message.topic, str(error))
                table = Table(self.source.call, lines, time.time(), "long")
                due = next_tick(time.time(), self.source.every).timestamp()
                if lines and not self.put(sink, self.source.sensors, [table], {}, due) and name:
                    raise BadInput("the buffer is full, so messages are left with the broker")
                for message in messages:
                    session.client.ack(message.mid, message.qos)

    def _session_name(self, sink: Sink) -> str:
        """Random, so that two connectors never take each other's session; 23 characters suit every broker."""
        key = identity(self.name, self.source.send, sorted(self.source.sensors), min(self._tags))
        if (name := sink.mark(key)) is None:
            sink.put(self.source.sensors, [], {key: (name := f"adaptsense{uuid.uuid4().hex[:13]}")})
        return name

    def _lines(self, message: MQTTMessage) -> list[dict[str, Any]]:
        tags = self._tags.get(message.topic, {})
        if not message.payload or not tags:  # an empty message only clears a retained one
            return []
        content, when = _content(message.payload), next_tick(time.time(), self.source.every).isoformat()
        if self.source.time:
            when = _field(content, self.source.time)
            if not isinstance(when, str | int | float):
                raise BadInput(f"its message has no time in the field {self.source.time!r}")
        lines = []
        for name, tag in tags.items():
            value, quality = _field(content, tag.field or name), _field(content, self.source.quality)
            if value is _ABSENT and tag.field is None and len(tags) == 1:
                value = _field(content, "value") if isinstance(content, dict) else content
            if isinstance(value, dict):  # a reading with a quality of its own
                quality, value = value.get(self.source.quality, quality), value.get("value")
            if value is not _ABSENT:
                usable = isinstance(value, str | int | float)
                quality = quality if isinstance(quality, str | int | float) else None
                lines.append(
                    {"time": when, "name": name, "value": value if usable else BAD, "quality": quality}
                )
        if not lines:
            raise BadInput(f"its message has no field for {', '.join(tags)}")
        return lines

    def _publish(self, write: TopicWrite) -> None:
        """Only `bad` is retained, so an old value never greets a new subscriber.

        A connection has one last will, so each output has a connection of its own.
        """
        stopped, news = _payload(STOPPED, None), threading.Event()
        with closing(_Session(self.source, will=(write.topic, stopped))) as session:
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


def _content(payload: bytes | bytearray) -> Any:
    """JSON, or else the plain text."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise BadInput(f"its message is over {MAX_MESSAGE_BYTES >> 20} MiB")
    try:
        text = payload.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise BadInput("its message is not UTF-8 text") from None
    try:
        content = json.loads(text)
        to_json(content)  # refuses what cannot be sent on, such as half a character
    except (ValueError, RecursionError):
        if text.startswith(("{", "[")):
            raise BadInput("its message is broken JSON") from None
        return text
    return BAD if isinstance(content, float) and not math.isfinite(content) else content


def _field(content: Any, path: str) -> Any:
    if isinstance(content, dict) and path in content:
        return content[path]
    for part in path.split("."):
        content = content.get(part, _ABSENT) if isinstance(content, dict) else _ABSENT
    return content
