"""Input past a limit is refused early, and no input does worse than that."""

import gzip
import io
import json
import tracemalloc
import zipfile
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptsense.domain.problems import BadInput, TooLarge
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.ingest import limits, preview, read
from tests.tables.ingest.shapes import SETTINGS, SHAPES, history
from tests.tables.ingest.tables import body, load, xlsx


def workbook_with(old, new):
    source, buffer = zipfile.ZipFile(io.BytesIO(xlsx(Sheet=[["a"], [1]]))), io.BytesIO()
    with source, zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return buffer.getvalue()


TOO_LARGE = {
    "gzip bomb": lambda: gzip.compress(bytes(limits.MIB)) * 1000,
    "zip bomb": lambda: workbook_with(b"<sheetData>", b"<sheetData>" + b" " * 20 * limits.MIB),
    "far cell": lambda: workbook_with(b'r="A2"', b'r="XFD1048576"'),
    "nesting": lambda: b'{"rows":' + b"[" * 100_000,
    "containers": lambda: b"[" + b"{}," * (limits.MAX_JSON_CONTAINERS + 1),
    "rows": lambda: b"a\n" + b"1\n" * (limits.MAX_ROWS + 100),
    "columns": lambda: ",".join(f"t{i}" for i in range(3000)).encode(),
    "keys": lambda: body([{f"t{i}": 1} for i in range(3000)]),
    "line": lambda: b"a" * 5 * limits.MIB,
    "name": lambda: body([{"a" * 1000: 1}]),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_input_past_a_limit_is_refused_in_little_memory(case):
    data = TOO_LARGE[case]()
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            load(data)
        assert tracemalloc.get_traced_memory()[1] < 32 * limits.MIB
    finally:
        tracemalloc.stop()


def test_long_data_may_not_become_too_many_cells():
    readings = (f"{1772438400 + i},t{i % 2000},1" for i in range(31_000))
    with pytest.raises(TooLarge, match="cells"):
        load("\n".join(["time,tag,value", *readings]))


def test_rejections_past_the_limit_are_counted():
    upload = load("a,b\n" + "1,2\n" * 100 + "1,2,3\n" * 1500)
    assert (len(upload.rejected), upload.rejected[-1].reason) == (1001, "500 more were rejected.")


FUZZED = SensorSettings(targets=["y"], missing=[-9999], running="FI102 > 5", **SETTINGS)
SEEDS = [
    gzip.decompress(data) if data[0] == 0x1F else data for data in (shape(history(7)) for shape in SHAPES)
]
KNOWN = read(SEEDS[0], FUZZED, Schema(), expect="both").schema


def check(data):
    """Any bytes give a sound upload or BadInput."""
    for schema, expect in ((Schema(), "both"), (KNOWN, "both"), (KNOWN, "rows"), (KNOWN, "labels")):
        with suppress(BadInput):
            upload = read(data, FUZZED, schema, expect=expect)
            rows = upload.rows
            assert (
                rows.x.shape == (len(rows.lines), len(upload.schema.columns)) and not np.isinf(rows.x).any()
            )
            keys = rows.ids or (range(len(rows)) if rows.times is None else rows.times.tolist())
            assert len(set(keys)) == len(rows)
            for found in upload.results.values():
                (keys,) = (given for given in (found.at, found.ids, found.times) if given is not None)
                assert len(set(keys)) == len(found) == len(found.lines)
                assert found.at is None or 0 <= found.at.min() <= found.at.max() < len(rows)
            texts = [asdict(upload.schema), rows.ids, upload.notes]
            assert b"\\u0000" not in json.dumps(texts, allow_nan=False, ensure_ascii=False).encode().replace(
                b"\\\\", b""
            )
    for chosen in (None, FUZZED):
        with suppress(BadInput):
            json.dumps(
                preview(data, chosen, Schema(), expect="both"), allow_nan=False, ensure_ascii=False
            ).encode()


NAMES = st.sampled_from(
    ["time", "Date", "id", "y", "Y", "FI102", "Mode", "tag", "value", "quality", "unit", ""]
)
TEXTS = st.text(max_size=6) | st.sampled_from(
    [
        *(
            "",
            "1",
            "1.5",
            "1,234",
            "1.234",
            "-9999",
            "<1",
            "2 %",
            "BDL",
            "withdrawn",
            "Bad Input",
            "y",
            "FI102",
            "true",
        ),
        *(
            "2026-10-25 02:30",
            "3/2/26",
            "13.03.2026",
            "8:00",
            "1772438400",
            "9" * 30,
            "1e308",
            "-1e308",
            "\ud800",
            "\0",
        ),
    ]
)
CELLS = TEXTS | st.none() | st.booleans() | st.floats() | st.integers()
KEYS = (
    NAMES
    | st.sampled_from(["rows", "metrics", "fields", "tags", "timestamp", "name", "inputs", "columns", "data"])
    | st.sampled_from(["Items", "Name", "Value", "Timestamp", "dataframe_split"])
)


@settings(max_examples=100)
@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4) | TEXTS), max_size=4),
)
def test_damaged_files(data, edits):
    for where, length, new in edits:
        start = int(where * len(data))
        data = (
            data[:start]
            + (new if isinstance(new, bytes) else new.encode(errors="ignore"))
            + data[start + length :]
        )
    check(data)


@settings(max_examples=100)
@given(
    st.lists(NAMES, min_size=1, max_size=5, unique=True),
    st.lists(st.lists(CELLS, min_size=5, max_size=5), max_size=6),
)
def test_any_cells(names, rows):
    check(body([dict(zip(names, row, strict=False)) for row in rows]))
    check("\n".join(";".join(map(str, row[: len(names)])) for row in [names, *rows]).encode(errors="ignore"))


@given(
    st.recursive(
        CELLS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
        max_leaves=12,
    )
)
def test_any_json(document):
    check(json.dumps(document).encode())
