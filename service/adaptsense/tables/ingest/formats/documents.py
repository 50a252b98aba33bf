"""JSON: rows as objects, MLflow's frames, PI Web API items and Telegraf's metrics."""

import json
import marshal
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from json.decoder import JSONArray, JSONObject  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from adaptsense.domain.names import TIMES, bare, name_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.formats.metrics import open_metrics
from adaptsense.tables.ingest.formats.pi import open_pi
from adaptsense.tables.ingest.limits import (
    MAX_DOCUMENT_CELLS,
    MAX_JSON_CONTAINERS,
    MAX_NESTING,
    enforce,
    enforce_name,
    enforce_shape,
)
from adaptsense.tables.ingest.table import Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import parse, text_of
from adaptsense.tables.ingest.values.dates import looks_like_date
from adaptsense.tables.ingest.values.quality_codes import is_good_in_opc_ua

_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_LARGE_CHARACTERS = 1 << 20
_LIST_OF_ROWS = re.compile(r"\[\s*[{\[]")
_SPACE = re.compile(r"\s*")
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_ROW_LISTS = ("rows", "dataframe_records", "instances", "inputs")
_SHAPES = 'Send {"rows": [{"tag": 1.5, …}]}, or the JSON of MLflow, Telegraf or PI Web API.'


def open_json(parsing: Parsing, text: str) -> RawTable:
    documents = _documents(text)
    document = documents[0] if len(documents) == 1 else documents
    if isinstance(document, dict):
        for key in _ROW_LISTS:
            if isinstance(document.get(key), list):
                return _records(document[key])
        if isinstance(document.get("inputs"), dict):
            return _columns(document["inputs"])
        if "dataframe_split" in document or ("columns" in document and "data" in document):
            return _split(parsing, document.get("dataframe_split", document))
        if isinstance(document.get("metrics"), list):
            return open_metrics(parsing, "Telegraf JSON", document["metrics"])
        if isinstance(document.get("Items"), list):
            return open_pi(parsing, [document] if "Name" in document else document["Items"])
        if document and all(isinstance(value, dict) and "Items" in value for value in document.values()):
            return open_pi(parsing, [{"Name": name, **stream} for name, stream in document.items()])
        if "fields" not in document and all(isinstance(value, list | dict) for value in document.values()):
            raise BadInput(f"The JSON holds no table. {_SHAPES}")
        document = [document]
    first: Any = document[0] if document and isinstance(document[0], dict) else {}
    if isinstance(first.get("fields"), dict):
        return open_metrics(parsing, "Telegraf JSON", document)
    return open_pi(parsing, document) if isinstance(first.get("Items"), list) else _records(document)


class _Packed(list[Any]):
    """A list that keeps its items marshalled. As Python objects they would take eight times the memory."""

    def __iter__(self) -> Iterator[Any]:
        return map(marshal.loads, super().__iter__())

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _Packed(found) if isinstance(at, slice) else marshal.loads(found)


def _scan_packed(text: str, position: int) -> tuple[bytes, int]:
    value, end = _scan(text, position)
    return marshal.dumps(value), end


def _scan_large(text: str, position: int) -> tuple[Any, int]:
    """As `_scan`, but a list's rows one at a time. That also lets other threads run in between."""
    if text.startswith("{", position):
        return JSONObject((text, position + 1), True, _scan_large, None, None)
    if _LIST_OF_ROWS.match(text, position):
        rows, end = JSONArray((text, position + 1), _scan_packed)
        return _Packed(rows), end
    return _scan(text, position)


def _documents(text: str) -> list[Any]:
    """One JSON value, or several, one after another."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        _enforce_nesting(text)
    enforce(text.count(","), MAX_DOCUMENT_CELLS, "cells")
    try:
        first, more = next(_values(text, _scan_large if len(text) > _LARGE_CHARACTERS else _scan))
        return _Packed(value for value, _ in _values(text, _scan_packed)) if more else [first]
    except json.JSONDecodeError as error:
        raise BadInput(
            f"The JSON is malformed at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from None
    except ValueError:
        raise BadInput("The JSON holds a number with thousands of digits.") from None


def _values(text: str, scan: Callable[[str, int], tuple[Any, int]]) -> Iterator[tuple[Any, bool]]:
    """Each value, and whether another follows."""
    position = _SPACE.match(text).end()  # type: ignore[union-attr]
    while position < len(text):
        if text[position] not in "{[":
            raise json.JSONDecodeError("Extra data", text, position)
        try:
            value, position = scan(text, position)
        except StopIteration as stop:
            raise json.JSONDecodeError("Expecting value", text, stop.value) from None
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        yield value, position < len(text)


def _enforce_nesting(text: str) -> None:
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    marks = np.frombuffer(unescaped.encode().translate(None, _NO_MARKS).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]  # those outside of strings
    opens = (brackets == ord("{")) | (brackets == ord("["))
    enforce(int(opens.sum()), MAX_JSON_CONTAINERS, "JSON objects and lists")
    depth = np.cumsum(np.where(opens[: 2 * MAX_JSON_CONTAINERS], 1, -1)).max(initial=0)
    enforce(int(depth), MAX_NESTING, "levels of nesting", _SHAPES)


@lru_cache(maxsize=4096)
def _name(key: str) -> str:
    return text_of(enforce_name(key))


def _records(records: list[Any]) -> RawTable:
    table = _as_table(records)
    qualities = _status_columns(tuple(table.names))
    if not qualities:
        return table

    def with_words(row: Row) -> Row:
        return [_status(cell) if column in qualities else cell for column, cell in enumerate(row)]

    return replace(
        table, rows=lambda: (r if isinstance(r, Unusable) else with_words(r) for r in table.rows())
    )


@lru_cache(maxsize=64)
def _status_columns(names: tuple[str, ...]) -> frozenset[int]:
    endings = "statuscode", "status", "quality"
    return frozenset(column for column, name in enumerate(names) if bare(name).endswith(endings))


def _status(cell: Any) -> Any:
    """An OPC UA status that is an object, as from Node-RED, as a word."""
    if not isinstance(cell, dict):
        return cell
    parts = {bare(key): value for key, value in cell.items()}
    code, name = parts.get("value", parts.get("code")), parts.get("name", parts.get("symbol"))
    if isinstance(name, str):
        return name
    number = parse(text_of(code)).number
    return cell if np.isnan(number) else "Good" if is_good_in_opc_ua(int(number)) else "Bad"


def _as_table(records: list[Any]) -> RawTable:
    if len(records) == 1 and isinstance(records[0], dict):
        enforce_shape(1, len(records[0]))
        row = list(records[0].values())
        return RawTable("JSON rows", list(map(_name, records[0])), lambda: (row,))
    if records and not any(isinstance(record, dict) for record in records):
        raise BadInput(f"Columns match by name, so each row must be an object. {_SHAPES}", row=1)
    spellings = dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)
    enforce_shape(len(records), len(spellings))
    columns: dict[str, tuple[int, str]] = {}
    places = {
        key: columns.setdefault(name_key(_name(key)), (len(columns), _name(key)))[0] for key in spellings
    }

    def rows() -> Iterator[Row | Unusable]:
        for record in records:
            if not isinstance(record, dict):
                yield Unusable("A row must be an object of names and values.")
            elif len(places) == len(columns):
                yield list(map(record.get, places))
            else:
                cells = {places[key]: value for key, value in record.items()}
                twice = Unusable("The row names a column twice, apart from letter case and spaces.")
                yield twice if len(cells) < len(record) else list(map(cells.get, range(len(columns))))

    return RawTable("JSON rows", [name for _, name in columns.values()], rows)


def _split(parsing: Parsing, frame: Any) -> RawTable:
    if not isinstance(frame, dict) or not all(
        isinstance(frame.get(key), list) for key in ("columns", "data")
    ):
        raise BadInput("Columns match by name, so `dataframe_split` needs the lists `columns` and `data`.")
    width = len(frame["columns"])
    enforce_shape(len(frame["data"]), width)
    misfit = Unusable(f"The row must be a list of {width} cells, one for each of `columns`.")
    data = frame["data"]

    def rows() -> Iterator[Row | Unusable]:
        return (row if isinstance(row, list) and len(row) == width else misfit for row in data)

    names, index = [_name(text_of(name)) for name in frame["columns"]], frame.get("index")
    time = parsing.settings.time or "timestamp"
    timed = any(bare(name) in TIMES or name_key(name) == name_key(time) for name in names)
    if not timed and isinstance(index, list) and any(map(_is_time, index[:30])):
        if len(index) != len(data):
            raise BadInput("`index` must have one time for each row of `data`.")
        return RawTable(
            "JSON frame",
            [*names, time],
            lambda: (
                row if isinstance(row, Unusable) else [*row, at]
                for row, at in zip(rows(), index, strict=True)
            ),
        )
    return RawTable("JSON frame", names, rows)


def _is_time(cell: Any) -> bool:
    """An index that only counts the rows is none."""
    return looks_like_date(text_of(cell)) or (type(cell) in (int, float) and cell >= 10**9)


def _columns(columns: dict[str, Any]) -> RawTable:
    lists = [cells if isinstance(cells, list) else [cells] for cells in columns.values()]
    if len(set(map(len, lists))) > 1:
        raise BadInput("The lists in `inputs` must be equally long.")
    enforce_shape(0, len(lists))
    return RawTable("JSON frame", list(map(_name, columns)), lambda: zip(*lists, strict=True))
