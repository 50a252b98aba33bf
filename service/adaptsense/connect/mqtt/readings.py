"""A tag's reading, and the line of long data that carries it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from adaptsense.connect.sources import BAD

Line = dict[str, Any]


class Reading(NamedTuple):
    value: Any
    quality: Any = None
    time: Any = None  # its own, as its message spells it

    def line(self, name: str, time: Any) -> Line:
        return {"time": time, "name": name, "value": self.value, "quality": self.quality}


UNKNOWN = Reading(BAD)


def repeated(held: Mapping[str, Reading], time: str) -> list[Line]:
    """The lines that say that these readings still stand. None if all are unknown: an outage stays a gap."""
    if all(reading.value == BAD for reading in held.values()):
        return []
    return [reading.line(name, time) for name, reading in held.items()]
