"""Telegraf's metrics, as line protocol or JSON."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from adaptsense.domain.names import name_key
from adaptsense.tables.ingest.columns.names import known_keys
from adaptsense.tables.ingest.limits import MAX_DOCUMENT_CELLS, MAX_NAME_CHARACTERS, MAX_ROWS, enforce
from adaptsense.tables.ingest.table import EVENT_COLUMNS, Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import text_of

_ABOUT_THE_SOURCE = ("host", "quality", "datatype")
_CLIP = MAX_NAME_CHARACTERS + 1  # still too long for a name, so that its reading is rejected
_SHAPE = re.compile(r"(?:[^\s\\]|\\.)+ +(?:[^\s,=\\]|\\.)+=\S.* \d+")


def _parse(line: str) -> dict[str, Any] | Unusable:
    try:
        point = parse_line(line)
    except (LineFormatError, ValueError, OverflowError) as error:
        return Unusable(f"The line is no line protocol: {error}")
    return {**point, "name": point["measurement"], "timestamp": point["time"]}


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]


def is_line_protocol(head: str) -> bool:
    """Whether most of the first lines are points. A broken one among them is only a rejected row."""
    lines = _lines(head)[:5] if "=" in head else []
    points = sum(bool(_SHAPE.fullmatch(line)) or not isinstance(_parse(line), Unusable) for line in lines)
    return points > 0 and 2 * points >= len(lines)


def open_line_protocol(parsing: Parsing, text: str) -> RawTable:
    enforce(text.count("\n"), MAX_ROWS, "rows")
    enforce(text.count("="), MAX_DOCUMENT_CELLS, "cells")
    return open_metrics(parsing, "line protocol", map(_parse, _lines(text)))


def open_metrics(parsing: Parsing, form: str, metrics: Iterable[Any]) -> RawTable:
    """Each field is a tag. One that several series have side by side is named after its series too."""
    known = known_keys(parsing)
    rows: list[Any] = []
    lines: list[int] = []
    owners: dict[tuple[str, str], str] = {}
    shared: set[str] = set()
    turns: defaultdict[str, list[str]] = defaultdict(list)  # by field, the series of each reading
    for line, metric in enumerate(metrics, 1):
        if not isinstance(metric, dict) or not isinstance(metric.get("fields"), dict):
            rows.append(metric if isinstance(metric, Unusable) else Unusable("A metric needs `fields`."))
            lines.append(line)
            continue
        labels = metric["tags"] if isinstance(metric.get("tags"), dict) else {}
        time, measurement = text_of(metric.get("timestamp"))[:_CLIP], text_of(metric.get("name"))
        fields = {text_of(key)[:_CLIP]: value for key, value in metric["fields"].items()}
        quality = fields.pop("Quality", labels.get("Quality")) if "quality" not in known else None
        fields.pop("DataType", None)
        fields |= {key: value for key, value in labels.items() if name_key(key[:_CLIP]) in known - {"id"}}
        about = [
            v for k, v in sorted(labels.items()) if k.lower() not in _ABOUT_THE_SOURCE and k not in fields
        ]
        series = ".".join([measurement, *map(text_of, about)])[:_CLIP]
        for field, value in fields.items():
            if field == "value" and field not in known:
                field = text_of(labels.get("name") or labels.get("tag")) or measurement
            if owners.setdefault((field, time), series) != series and field not in labels:
                shared.add(field)
            if field not in labels:
                turns[field].append(series)
            rows.append([time, field, value, quality, series])
            lines.append(line)
        enforce(len(rows), MAX_ROWS, "readings")

    # Series that take turns are side by side too. A label that changes now and then, such as a batch, is not.
    for field, own in turns.items():
        switches = sum(one != other for one, other in pairwise(own))
        if switches >= max(len(set(own)), len(own) / 4) or len({each.partition(".")[0] for each in own}) > 1:
            shared.add(field)

    def named(row: Row) -> Row:
        time, field, value, quality, series = row
        full = f"{series}.{field[:_CLIP]}"
        return time, full if field in shared or name_key(full) in known else field, value, quality, None

    events = [row if isinstance(row, Unusable) else named(row) for row in rows]
    return RawTable(form, EVENT_COLUMNS, lambda: events, decimal=".", events=True, polled=True, lines=lines)
