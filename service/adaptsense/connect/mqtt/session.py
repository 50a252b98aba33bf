"""A connection to a broker."""

import select
import ssl
import time
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from adaptsense.connect.config import Broker
from adaptsense.domain.problems import BadInput

MAX_MESSAGE_BYTES = 1 << 20
_KEEPALIVE_SECONDS = 5  # the broker publishes the last will after one and a half of these
_ANSWER_SECONDS = 10
_GATHER_SECONDS = 0.05  # messages that come together are stored together


def random_name() -> str:
    """So that two connectors never take each other's session. 23 letters and digits suit every broker."""
    return f"adaptsense{uuid.uuid4().hex[:13]}"


class Session:
    """One connection, driven by the thread that made it."""

    def __init__(
        self, source: Broker, name: str | None, *, kept: bool = False, will: tuple[str, bytes] | None = None
    ) -> None:
        """`name` is the client id. The broker keeps a `kept` session's messages while it is away."""
        self.messages: list[MQTTMessage] = []
        self._answers: list[Any] = []
        self.client = client = Client(
            CallbackAPIVersion.VERSION2,
            name or random_name(),
            clean_session=not kept,
            manual_ack=True,
            reconnect_on_failure=False,
        )
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.on_connect = client.on_subscribe = lambda _c, _d, *answer: self._answers.append(answer[:2])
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
        try:
            flags, code = self._answer()
        except ConnectionError as error:
            raise BadInput(
                f"{error}; check that it allows the `client_id`, and whether it wants mqtts"
            ) from None
        if code.is_failure:
            raise BadInput(
                f"the broker refuses the connection: {code}; check `user`, `password` and `client_id`"
            )
        self.resumed: bool = flags.session_present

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
        _, codes = self._answer()
        return [topic for topic, code in zip(topics, codes, strict=True) if code.is_failure]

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
