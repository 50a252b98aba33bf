"""Find readings in a message of plain text or JSON."""

import json
import math
import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from adaptsense.connect.mqtt.readings import Reading
from adaptsense.connect.mqtt.session import MAX_MESSAGE_BYTES
from adaptsense.connect.sources import BAD
from adaptsense.domain.names import bare
from adaptsense.domain.problems import BadInput

_VALUES = ("value", "v")
_NAMES = ("id", "name", "tag")  # of an entry in a list
_STATUS = re.compile(r"good|bad|uncertain", re.IGNORECASE)
_MAX_PATH_CHARACTERS = 1000


class _Place(NamedTuple):
    content: Any
    key: str
    around: tuple[dict[str, Any], ...]  # the objects that it lies in, the nearest first


class Message:
    """`time` and `quality` name fields. Each is looked for beside a reading, and then further out."""

    def __init__(self, payload: bytes | bytearray, time: str | None, quality: str | None) -> None:
        self._time, self._quality = time, quality
        self._places: dict[str, list[_Place]] = defaultdict(list)  # by path
        self._entries: dict[str, set[str]] = defaultdict(set)  # by the name of a list's entry, its paths
        self._spellings: dict[int, dict[str, Any]] = {}  # by an object's id, its fields by bare name
        self._index("", _Place(_content(payload), "", ()))

    @property
    def has_entries(self) -> bool:
        """Such a message may bring only the tags that have changed."""
        return bool(self._entries)

    def _index(self, path: str, place: _Place) -> None:
        content, prefix = place.content, f"{path}." if path else ""
        if len(path) > _MAX_PATH_CHARACTERS:
            return
        if isinstance(content, list) and content:
            for number, entry in enumerate(content):
                if not isinstance(entry, dict | list):
                    own = f"{prefix}{number}"
                elif (name := _name(entry)) is not None:
                    self._entries[name].add(own := prefix + name)
                else:  # one of several messages that were sent together
                    own = path
                self._index(own, place._replace(content=entry))
            return
        self._places[path].append(place)
        if isinstance(content, dict):
            for key, inner in content.items():
                self._index(prefix + key, _Place(inner, key, (content, *place.around)))

    def readings(self, name: str, field: str | None, *, alone: bool) -> list[Reading]:
        """Those of one tag. If it is `alone` on its topic, it needs no name in the message."""
        places = self._at(field or name)
        if not places and field is None and alone:
            places = [each for each in self._places.get("", ()) if _has_value(each.content)]
        return [self._reading(place) for place in places]

    def _at(self, path: str) -> list[_Place]:
        if path not in self._places and (paths := sorted(self._entries.get(path, ()))):
            if len(paths) > 1:
                raise BadInput(f"{path} is in several lists; set `field` to {paths[0]} or {paths[1]}")
            path = paths[0]
        return self._places.get(path, [])

    def _reading(self, place: _Place) -> Reading:
        value, key, around = place
        if isinstance(value, dict):
            key = next((key for key in _VALUES if key in value), "")
            around = (value, *around)
            value = value.get(key)
        time = _nearest(around, self._time) if self._time else None
        if self._time and time is None:
            raise BadInput(f"its message has no time in the field {self._time!r}")
        quality = _nearest(around, self._quality) if self._quality else self._usual_quality(around, key)
        if isinstance(quality, bool):
            quality = "Good" if quality else "Bad"
        return Reading(value if _is_plain(value) else BAD, quality, time)

    def _usual_quality(self, around: tuple[dict[str, Any], ...], key: str) -> Any:
        for content in around:
            if id(content) not in self._spellings:
                self._spellings[id(content)] = {bare(name): inner for name, inner in content.items()}
            # A reading is not its own quality.
            fields = ChainMap({bare(key): None}, self._spellings[id(content)])
            if (quality := _quality_among(fields, bare(key))) is not None:
                return quality
        return None


def _quality_among(fields: Mapping[str, Any], key: str) -> Any:
    for name in (f"{key}quality", f"{key}.quality", "quality"):
        if _is_plain(fields.get(name)):
            return fields[name]
    # These names also have other meanings: `q` may be a flow, and `status` a pump's.
    if key in _VALUES and _is_plain(fields.get("q")):
        return fields["q"]
    for name in ("q", "good", "valid"):
        if isinstance(fields.get(name), bool):
            return fields[name]
    for name in ("q", "status", "statuscode"):
        if isinstance(fields.get(name), str) and _STATUS.match(fields[name]):
            return fields[name]
    return None


def _is_plain(content: Any) -> bool:
    return isinstance(content, str | int | float)


def _has_value(content: Any) -> bool:
    return not isinstance(content, dict) or any(key in content for key in _VALUES)


def _name(entry: Any) -> str | None:
    if isinstance(entry, dict):
        return next((str(entry[key]) for key in _NAMES if _is_plain(entry.get(key))), None)
    return None


def _nearest(around: tuple[dict[str, Any], ...], path: str) -> Any:
    for content in around:
        found: Any = content
        for part in [path] if path in content else path.split("."):
            found = found.get(part) if isinstance(found, dict) else None
        if _is_plain(found):
            return found
    return None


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
