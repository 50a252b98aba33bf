"""One history gives the same rows, labels and errors in every shape."""

import gzip

import pytest

from tests.tables.ingest.shapes import BAD, SETTINGS, SHAPES, arff, clean_csv, history, line_protocol
from tests.tables.ingest.tables import iso, labels, load, tags

ROWS = history()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_gives_the_history(shape):
    upload = load(shape(ROWS), **SETTINGS)
    times = iso(upload.rows.times)
    read = {
        time: dict(zip(tags(upload), cells, strict=True))
        for time, *cells in zip(times, *tags(upload).values(), strict=True)
    }
    assert read == {
        f"{time:%Y-%m-%dT%H:%M:%S}": {k: None if v == BAD else v for k, v in cells.items() if k != "y"}
        for time, cells in ROWS
    }
    assert [(tag.name, tag.categories) for tag in upload.schema.columns] == [
        ("FI102", None),
        ("Mode", ("Manual", "Auto")),
        ("TI101", None),
    ]
    labelled = dict(zip([times[row] for row in upload.results["y"].at], labels(upload), strict=True))
    assert labelled == {f"{time:%Y-%m-%dT%H:%M:%S}": cells["y"] for time, cells in ROWS if "y" in cells}
    assert not upload.rejected


@pytest.mark.parametrize("shape", SHAPES)
def test_a_second_reading_changes_nothing(shape):
    first = load(shape(ROWS), **SETTINGS)
    second = load(shape(ROWS), first, **SETTINGS)
    assert second.schema is first.schema
    assert tags(second) == tags(first)


@pytest.mark.parametrize("end", [b"\r", b"\r\n"])
@pytest.mark.parametrize("data", [clean_csv(ROWS), arff(ROWS), gzip.decompress(line_protocol(ROWS))], ids=len)
def test_line_ends(data, end):
    assert tags(load(data.replace(b"\n", end))) == tags(load(clean_csv(ROWS)))


def test_every_shape_stores_the_same_rows_and_errors(service):
    def outcome(shape):
        sensor = service.sensor(**SETTINGS, strategies=["last-value", "sable-0"], min_rows=5)
        sensor.post("history", shape(ROWS[:90]))
        sensor.post("batches", shape(ROWS[90:105]))
        sensor.post("batches", shape(ROWS[105:]))
        return sensor

    def stored(sensor):
        errors = sensor.settle()["strategies"]
        results = [(label["time"], label["value"]) for label in sensor.get("labels")["labels"]]
        return sensor.get("rows")["rows"], results, {name: lane["mae"] for name, lane in errors.items()}

    sensors = {shape.__name__: outcome(shape) for shape in SHAPES}
    rows, results, errors = expected = stored(sensors[clean_csv.__name__])
    assert (len(rows), len(results)) == (120, 40)
    assert errors["sable-0"]["y"] > 0 and errors["last-value"]["y"] > 0
    for name, sensor in sensors.items():
        assert stored(sensor) == expected, name
