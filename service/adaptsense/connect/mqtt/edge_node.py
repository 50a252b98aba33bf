"""What a Sparkplug B edge node's messages say of the tags' present values."""

import time
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from adaptsense.connect.mqtt.payloads import is_usable, members, value_of
from adaptsense.connect.mqtt.readings import UNKNOWN, Line, Reading
from adaptsense.domain.names import listing

KINDS = ("NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH")
Address = tuple[str, str]  # a device, which is empty for the node itself, and a metric's name
_SEQUENCE = 256
_REORDER_SECONDS = 2  # a cluster of brokers may swap messages of different topics
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


class EdgeNode:
    """Lives as long as one connection to the broker. A value stands until its next, a death, or a gap."""

    def __init__(self, tags: Mapping[str, Address]) -> None:
        self._tags: dict[Address, list[str]] = defaultdict(list)
        for name, address in tags.items():
            self._tags[address].append(name)
        self.values: dict[str, Reading] = dict.fromkeys(tags, UNKNOWN)
        self.past: list[Line] = []  # historical metrics, for the caller to take away
        self.doubt: str | None = "no birth has come since the connector connected"
        self.online = True  # as far as is known
        self._born: dict[str, dict[str, int]] = {}  # by device and metric, its datatype
        self._dead: set[str] = set()
        self._aliases: dict[tuple[str, int], str] = {}  # by device and alias
        self._birth: int | None = None  # the `bdSeq` that ties a death to its birth
        self._expected: int | None = None
        self._early: dict[int, tuple[str, str, Any]] = {}  # by sequence number
        self._early_since = 0.0

    def take(self, kind: str, device: str, payload: Any) -> None:
        if kind == "NDEATH":
            # The will of an earlier connection may come after the next one's birth.
            if self._birth is None or _birth_number(payload) in (None, self._birth):
                self._forget("it has died; check its power and its link to the broker")
                self._expected, self._early, self.online = None, {}, False
            return
        if kind == "NBIRTH":
            self._forget(None)
            self._birth, self._expected, self._early = _birth_number(payload), None, {}
        elif not self.online:
            self.doubt = "its birth was missed"
        self.online = True
        if not payload.HasField("seq"):
            self._apply(kind, device, payload)
            return
        if (number := payload.seq % _SEQUENCE) in self._early:
            self._skip_gap()
        if not self._early:
            self._early_since = time.monotonic()
        self._early[number] = kind, device, payload
        self._expected = number if self._expected is None else self._expected
        self._advance()

    def expire(self) -> None:
        """Stop waiting for messages that are overdue."""
        if self._early and time.monotonic() - self._early_since > _REORDER_SECONDS:
            self._skip_gap()

    def _advance(self) -> None:
        while self._expected is not None and self._expected in self._early:
            self._apply(*self._early.pop(self._expected))
            self._expected = (self._expected + 1) % _SEQUENCE

    def _skip_gap(self) -> None:
        """What was lost may have been any change, a death, or a birth with other aliases."""
        while self._early:
            self._forget("messages were lost")
            self._expected = min(self._early, key=lambda number: (number - (self._expected or 0)) % _SEQUENCE)
            self._advance()

    def _forget(self, doubt: str | None) -> None:
        self.values, self.doubt = dict.fromkeys(self.values, UNKNOWN), doubt
        self._born, self._dead, self._aliases, self._birth = {}, set(), {}, None

    def _apply(self, kind: str, device: str, payload: Any) -> None:
        if kind in ("NBIRTH", "DBIRTH", "DDEATH"):
            self._born.pop(device, None)
            self._aliases = {key: name for key, name in self._aliases.items() if key[0] != device}
            self.values |= {
                tag: UNKNOWN for at, tags in self._tags.items() if at[0] == device for tag in tags
            }
        if kind == "DDEATH":
            self._dead.add(device)
            return
        if is_birth := kind.endswith("BIRTH"):
            self._dead.discard(device)
            self._born[device] = {}
        for whole in payload.metrics:
            if is_birth and whole.HasField("alias"):
                self._aliases[device, whole.alias] = whole.name
            name = whole.name or (whole.HasField("alias") and self._aliases.get((device, whole.alias)))
            if not name and not is_birth and any(at[0] == device for at in self._tags):
                self.doubt = self.doubt or "it uses an alias that no birth has named"
            for member, metric in members(name, whole) if name else ():
                if is_birth:
                    self._born[device][member] = metric.datatype
                if (device, member) in self._tags:
                    self._read(device, member, metric, is_usable(whole), payload.timestamp)

    def _read(self, device: str, name: str, metric: Any, usable: bool, sent: int) -> None:
        reading = Reading(value_of(metric, self._born.get(device, {}).get(name, 0))) if usable else UNKNOWN
        for tag in self._tags[device, name]:
            if not metric.is_historical:
                self.values[tag] = UNKNOWN if device in self._dead else reading
            elif 0 < (stamp := metric.timestamp or sent) <= _LAST_MILLISECOND:
                moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=stamp)
                self.past.append(reading.line(tag, moment.isoformat()))

    def faults(self) -> dict[str, str | None]:
        """By device that has tags, why some of them cannot be read, if so."""
        wanted = defaultdict(list)
        for device, name in self._tags:
            wanted[device].append(name)
        return {device: self._fault(device, names) for device, names in wanted.items()}

    def _fault(self, device: str, names: list[str]) -> str | None:
        if device in self._dead:
            return "it has died; check the edge node's link to it"
        if device not in self._born:
            return (
                None if self.doubt else f"it has had no birth; the node has {listing(sorted(self._born)[1:])}"
            )
        absent = [name for name in names if name not in self._born[device]]
        return (
            f"it has no metric {listing(absent)}, but {listing(list(self._born[device]))}" if absent else None
        )

    @property
    def is_complete(self) -> bool:
        """Whether the birth of every device that has tags is known."""
        return all(device in self._born for device, _ in self._tags)


def _birth_number(payload: Any) -> int | None:
    numbers = (metric.long_value or metric.int_value for metric in payload.metrics if metric.name == "bdSeq")
    return next(numbers, None)
