"""Read the metrics of one Sparkplug B edge node and its devices."""

import time
from collections.abc import Iterator
from contextlib import closing

from adaptsense.connect.config import Sparkplug
from adaptsense.connect.mqtt.edge_node import KINDS, EdgeNode
from adaptsense.connect.mqtt.link import BrokerLink
from adaptsense.connect.mqtt.payloads import decoded, rebirth_request
from adaptsense.connect.mqtt.readings import UNKNOWN, Reading, repeated
from adaptsense.connect.mqtt.session import Session
from adaptsense.connect.sources import Finding, Hub
from adaptsense.connect.spool import Sink, Table
from adaptsense.domain.problems import BadInput

_BIRTH_SECONDS = 2  # that a node may take to tell of all its devices
_REBIRTH_SECONDS = 5  # between two requests; it doubles while they do not help
_LONGEST_REBIRTH_SECONDS = 300


class SparkplugLink(BrokerLink[Sparkplug]):
    """It is no primary host: it publishes no STATE, and no command but a rebirth request."""

    def __init__(self, source: Sparkplug, hub: Hub) -> None:
        super().__init__(source, hub, f"{source.url} {source.node}", reads=bool(source.tags))
        self._group, self._node = source.node.split("/")

    def _subscribed(self, session: Session) -> EdgeNode:
        """To all of the node's devices, since they share one sequence."""
        if session.subscribe([topic := f"spBv1.0/{self._group}/+/{self._node}/#"], 0):
            raise BadInput(f"the broker refuses {topic}")
        tags = self.source.tags.items()
        default = self.source.device
        return EdgeNode({name: (default if t.device is None else t.device, t.metric) for name, t in tags})

    def _receive(self, session: Session, node: EdgeNode) -> None:
        for message in session.receive(min(0.25, self.source.every.total_seconds() / 2)):
            _, _, kind, _, *device = message.topic.split("/")
            if kind in KINDS and not message.retain and len(device) == kind.startswith("D"):
                try:
                    node.take(kind, "".join(device), decoded(message.payload))
                except BadInput as error:  # the next message shows the gap, if this one was the node's
                    self.incidents.report("a message", f"{message.topic}: {error}")
                    self.incidents.end("a message")
        node.expire()

    def listen(self, session: Session, seconds: float) -> Iterator[Finding | Table]:
        node, deadline = self._subscribed(session), time.monotonic() + seconds
        while UNKNOWN in node.values.values() and not node.is_complete and time.monotonic() < deadline:
            self._receive(session, node)
        for what, fault in self._faults(node).items():
            if fault and what != "the edge node":
                yield Finding(False, f"{what}: {fault}")
        for name, reading in node.values.items():
            if reading != UNKNOWN:
                yield Finding(True, f"{name} = {reading.value}")
            elif self.source.rebirth and node.doubt and node.online:
                yield Finding(
                    True, f"{name}: not tried, since that takes a rebirth request, and a check sends none"
                )
            else:
                cause = self._doubt(node) or "it is absent, null or of bad quality"
                yield Finding(False, f"{name}: no good value in {seconds:g} s; {cause}")
        if lines := repeated(node.values, self.tick().isoformat()):
            yield Table(self.source.call, lines, shape="long")

    def read(self, sink: Sink) -> None:
        with closing(Session(self.source, self.source.client_id)) as session:
            node = self._subscribed(session)
            self.troubles.clear("the link")
            rebirths, told = _Rebirths(), dict[str, Reading](node.values)
            tick, faulty_since = None, dict[str, float]()
            try:
                while not self.hub.stop.is_set():
                    if self.source.rebirth and rebirths.is_due(needed=bool(node.doubt) and node.online):
                        session.client.publish(f"spBv1.0/{self._group}/NCMD/{self._node}", rebirth_request())
                    self._receive(session, node)
                    before, tick = tick, self.tick()
                    lines = repeated(node.values, tick.isoformat()) if tick != before else []
                    if not lines:
                        changes = (each for each in node.values.items() if each[1] != told[each[0]])
                        lines = [reading.line(name, tick.isoformat()) for name, reading in changes]
                    self.store(sink, [*node.past, *lines], tick)
                    node.past, told = [], dict(node.values)
                    self._review(node, faulty_since)
            finally:  # or the service would go on holding them
                known = [name for name, reading in told.items() if reading != UNKNOWN]
                tick = self.tick()
                self.store(sink, [UNKNOWN.line(name, tick.isoformat()) for name in known], tick)

    def _doubt(self, node: EdgeNode) -> str | None:
        if not node.doubt or not node.online:
            return node.doubt
        cure = (
            "check `node`, and that the broker allows NCMD" if self.source.rebirth else "set `rebirth = true`"
        )
        return f"{node.doubt}, so steady values and aliases are unknown; {cure}"

    def _faults(self, node: EdgeNode) -> dict[str, str | None]:
        faults = {
            f"the device {at}" if at else "the node's metrics": why for at, why in node.faults().items()
        }
        return faults | {"the edge node": self._doubt(node) if UNKNOWN in node.values.values() else None}

    def _review(self, node: EdgeNode, faulty_since: dict[str, float]) -> None:
        self.incidents.sweep()
        for what, fault in self._faults(node).items():
            if fault is None:
                faulty_since.pop(what, None)
                self.troubles.clear(what)
            elif time.monotonic() - faulty_since.setdefault(what, time.monotonic()) > _BIRTH_SECONDS:
                self.troubles.report(what, fault)


class _Rebirths:
    """A birth goes to every subscriber and may be large, so requests are kept apart."""

    def __init__(self) -> None:
        self._next, self._wait = 0.0, _REBIRTH_SECONDS

    def is_due(self, *, needed: bool) -> bool:
        if time.monotonic() < self._next:
            return False
        if needed:
            self._next = time.monotonic() + self._wait
        self._wait = min(2 * self._wait, _LONGEST_REBIRTH_SECONDS) if needed else _REBIRTH_SECONDS
        return needed
