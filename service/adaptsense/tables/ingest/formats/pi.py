"""The replies of PI Web API."""

from typing import Any

from adaptsense.domain.names import listing
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.series import distinct_names
from adaptsense.tables.ingest.table import EVENT_COLUMNS, Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import text_of

_MAX_COUNT = 1000  # PI's default


def open_pi(parsing: Parsing, streams: list[Any]) -> RawTable:
    if not all(isinstance(stream, dict) and (stream.get("Name") or stream.get("Path")) for stream in streams):
        raise BadInput("PI Web API items need their tag's `Name`. Send the reply of a `streamsets` call.")
    series = list(map(_series, streams))
    names = distinct_names(parsing, series)
    events: list[Row | Unusable] = []
    counts = {}
    for stream, name in zip(streams, map(names.__getitem__, series), strict=True):
        items = stream.get("Items", [stream if "Timestamp" in stream else stream.get("Value")])
        own = [_event(name, stream, item) for item in (items if isinstance(items, list) else [None])]
        events += own
        counts[name] = len(own)
    most = max(counts.values(), default=0)
    if most == _MAX_COUNT or (most >= 100 and most % 100 == 0 and min(counts.values()) < most):
        cut = listing([name for name, count in counts.items() if count == most])
        parsing.note(
            f"PI sent exactly {most:,} values for {cut}, so the reply may be cut off. "
            "Raise `maxCount`, or ask for a shorter period."
        )
    current = not any("Items" in stream for stream in streams)
    return RawTable("PI Web API", EVENT_COLUMNS, lambda: events, events=True, current=current)


def _series(stream: dict[str, Any]) -> tuple[str, str]:
    """Its name and its path."""
    path = text_of(stream.get("Path"))
    return text_of(stream.get("Name")) or path.rpartition("\\")[2], path


def _event(name: str, stream: dict[str, Any], item: Any) -> Row | Unusable:
    if not isinstance(item, dict):
        return Unusable("An item must be an object with `Timestamp` and `Value`.")
    value, good = item.get("Value"), item.get("Good") is not False and not item.get("Questionable")
    if isinstance(value, dict):  # a digital state, whose number is a code and no reading
        good = good and not value.get("IsSystem")
        value = text_of(value.get("Name"))
    unit = item.get("UnitsAbbreviation") or stream.get("UnitsAbbreviation")
    return item.get("Timestamp"), name, value, "good" if good else "bad", unit
