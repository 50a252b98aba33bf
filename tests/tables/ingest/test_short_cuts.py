"""The short cuts for a DataFrame, a remembered header and a large JSON body change no result."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from adaptsense.client.frames import prepared, table_of
from adaptsense.domain.problems import BadInput, TooLarge
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.storage.sensors import Definition
from adaptsense.tables import ingest
from adaptsense.tables.ingest.formats import documents

SETTINGS = SensorSettings(targets=["y"], zone="Europe/Berlin", missing=[-999], plausible={"b": (0, 5)})
EMPTY = Schema()


def outcome(data, settings=SETTINGS, schema=EMPTY, expect="both", **options):
    try:
        return asdict(ingest.read(data, settings, schema, expect=expect, **options))
    except BadInput as error:
        return str(error), error.row, error.column


def odd_frame(random):
    rows = int(random.choice([1, 2, 7, 40]))

    def drawn(*cells, dtype=object):
        return pd.Series([cells[at] for at in random.integers(len(cells), size=rows)], dtype=dtype)

    numbers = random.normal(size=rows)
    columns = {
        "a": numbers,
        "b": drawn(1.234, np.nan, np.inf, -999, 7, 1e30, dtype=float),
        "single": numbers.astype("float32"),
        "count": random.integers(5, size=rows),
        "gappy": drawn(1, 2, None, dtype="Int64"),
        "on": numbers > 0,
        "maybe": drawn(True, False, None, dtype="boolean"),
        "mixed": drawn(1.5, "Bad Input", None, " 2.5", True, "<0.1"),
        "commas": drawn("1,5", "97,333", "2,25"),
        "grade": drawn("A", "B", None, dtype="category"),
        "text": drawn("x", "°C", None, dtype="str"),
        "reported": pd.date_range("2026-01-01", periods=rows, freq="D"),
        "span": pd.to_timedelta(np.arange(rows), "min"),
    }
    chosen = random.choice(list(columns), random.integers(1, 6), replace=False)
    frame = pd.DataFrame(
        {name: columns[name] for name in chosen} | {"y": drawn(0.5, 2.0, np.nan, dtype=float)}
    )
    indexes = [
        None,
        pd.date_range("2025-10-26 01:50", periods=rows, freq="7min", tz="Europe/Berlin"),
        pd.date_range("2026-01-01", periods=rows, freq="1500ms"),
        pd.period_range("2026-01-01", periods=rows, freq="D"),
        pd.Index([f"r{row}" for row in range(rows)]),
        pd.Index(np.arange(rows) + 10.0),
    ]
    index = indexes[random.integers(len(indexes))]
    return (frame, False) if index is None else (frame.set_axis(index), True)


@pytest.mark.parametrize("seed", range(3))
def test_a_frame_is_read_as_its_file(seed):
    random = np.random.default_rng(seed)
    for _ in range(50):
        frame, index = odd_frame(random)
        untouched, (body, options) = frame.copy(), table_of(frame, index=index)
        settings = FileOptions(**options).over(SETTINGS)
        direct = ingest.Frame(*prepared(frame, index=index)[:2])
        np.testing.assert_equal(outcome(direct, settings), outcome(body, settings), err_msg=body.decode())
        pd.testing.assert_frame_equal(frame, untouched)


def test_a_remembered_header_gives_what_a_fresh_reading_gives():
    schema = ingest.read(b"time,a,b,y\n2026-01-01,1,2,3", SETTINGS, EMPTY, expect="both").schema
    memory = Definition(SETTINGS, schema).remembered
    headers = (
        "time,a,b",
        "time,b,a",
        "when,a,a quality",
        "time,a,y",
        "id,a (bar),new",
        "time,tag,value",
        "q,,r",
    )
    cells = "2026-01-02,1,2", "2026-01-03 08:00,Bad Input,9", "7,1,Bad", "2026-01-02,a,-999", ",,1"
    for header in headers:
        for expect in ("rows", "both", "labels"):
            for row in cells:
                arguments = f"{header}\n{row}".encode(), SETTINGS, schema, expect
                np.testing.assert_equal(outcome(*arguments, memory=memory), outcome(*arguments))


ROWS = [{"time": f"2026-01-0{day}", "a": day / 3, "b": 'say "[{\\', "y": None} for day in range(1, 5)]
METRICS = [{"name": "plant", "timestamp": 1767225600 + at, "fields": {"a": at, "b": 1}} for at in range(3)]
STREAM = {"Name": "a", "Items": [{"Timestamp": row["time"], "Value": row["a"]} for row in ROWS]}
SPLIT = {
    "columns": ["a", "y"],
    "data": [[1, 2], [3], [4.5, None]],
    "index": [row["time"] for row in ROWS[:3]],
}


@pytest.mark.parametrize(
    "text",
    [
        *map(json.dumps, ({"rows": [*ROWS, 5]}, ROWS * 20, {"dataframe_split": SPLIT}, {"metrics": METRICS})),
        *map(json.dumps, (STREAM, [STREAM], {"Items": [STREAM]}, {"inputs": {"a": [1, 2], "b": [3, 4]}})),
        '{"rows": [{"a": 1}, ]}',
        '{"rows": [{"a": 1} {"a": 2}]}',
        '{"rows": [{"a": 1}]} and more',
    ],
)
def test_large_json_is_read_as_small_json_is(text, monkeypatch):
    small = outcome(text.encode())
    monkeypatch.setattr(documents, "_LARGE_CHARACTERS", 0)
    np.testing.assert_equal(outcome(text.encode()), small)


def test_only_brackets_outside_of_strings_count_as_nesting():
    row = {"a": 1, "b": '\\"' + "[" * 50 + "\\", "c": "[" * 50}
    assert len(ingest.read(json.dumps([row]).encode(), SETTINGS, EMPTY, expect="rows").rows) == 1
    with pytest.raises(TooLarge, match="nesting"):
        ingest.read(b'[{"a\\\\": "\\"", "": ' + b"[" * 50, SETTINGS, EMPTY, expect="rows")
