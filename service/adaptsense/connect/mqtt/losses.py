"""Notice messages that a broker dropped from a kept session's queue, which MQTT itself does not tell."""

from paho.mqtt.client import MQTTMessage

from adaptsense.connect.mqtt.session import Session

_IDS = 65_535
_PROOF = 10  # packet ids in a row that show the broker to number its messages
_ALWAYS_RETAINED = "$SYS/broker/version"


class Losses:
    """mosquitto numbers a session's messages before it drops any, so a gap in the packet ids counts them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._last, self._in_a_row = 0, 0
        self._catching_up = session.resumed

    def count(self, messages: list[MQTTMessage]) -> int:
        """How many are missing before or among these, which are the next that came."""
        lost = 0
        for number in (message.mid for message in messages if message.qos):
            skipped = (number - self._last - 1) % _IDS
            if self._in_a_row >= _PROOF and number != 1 and skipped < _IDS // 2:
                lost += skipped
            self._last, self._in_a_row = number, 1 if skipped else self._in_a_row + 1
        if self._catching_up and not messages:
            self._catching_up = False
            # The newest are dropped, and only a further message shows that. Some brokers close the
            # connection over this topic, so it is asked for only after a backlog.
            if self._in_a_row >= _PROOF:
                self._session.client.subscribe(_ALWAYS_RETAINED, 1)
        return lost
