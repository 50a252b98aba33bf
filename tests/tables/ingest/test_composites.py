"""A sample whose start is given is a composite, or is rejected."""

import pytest

from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.ingest import Clock, read
from adaptsense.tables.ingest.values.times import NO_TIME
from tests.tables.ingest.tables import iso, rejected

SHAPES = {
    "wide": ("sample start,sample end,y", "{},{},{}"),
    "long": ("sample start,sample end,analyte,result", "{},{},y,{}"),
    "beside readings": ("sample start,time,a,y", "{},{},4,{}"),
}
NOW = Clock(1_800_000_000 * 10**6)


def load(header, *lines, targets=("y",), expect="labels"):
    settings = SensorSettings(targets=targets, zone="Europe/Berlin")
    return read("\n".join([header, *lines]).encode(), settings, Schema(), expect=expect, clock=NOW)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "start",
    ["2026-10-25 02:30", "2026-03-29 02:30", "2026-10-32 02:30", "2062-10-24 02:30"],
    ids=["repeated", "skipped", "mistyped", "far ahead"],
)
def test_a_start_that_is_no_single_moment_rejects_its_result_alone(shape, start):
    header, line = SHAPES[shape]
    samples = [
        ("2026-10-23 08:00", "2026-10-23 16:00", 1),
        ("2026-10-24 08:00", "2026-10-24 16:00", 2),
        (start, "2026-10-25 10:00", 3),
        ("", "2026-10-25 18:00", 4),
        ("n/a", "2026-10-25 20:00", 5),
    ]
    with_rows = shape == "beside readings"
    upload = load(header, *(line.format(*each) for each in samples), expect="both" if with_rows else "labels")
    assert rejected(upload) == [3] and start in upload.rejected[0].reason
    assert upload.results["y"].values.tolist() == [1, 2, 4, 5]
    assert (upload.results["y"].began != NO_TIME).tolist() == [True, True, False, False]
    assert len(upload.rows) == 5 * with_rows


def test_a_start_whose_day_and_month_may_be_swapped_makes_no_spot_sample():
    upload = load("sample start,sample end,y", "12/03/2026 20:00,13/03/2026 04:00,1")
    assert rejected(upload) == [1] and not upload.results


def test_two_analytes_of_one_sample_do_not_pass_for_both_passes_of_the_hour():
    lines = [f"2026-10-25 02:30,2026-10-25 10:00,{name},1" for name in "yz"]
    assert rejected(load(SHAPES["long"][0], *lines, targets=["y", "z"])) == [1, 2]


def test_an_offset_or_the_tables_order_settles_the_pass():
    header = SHAPES["wide"][0]
    given = load(header, "2026-10-25T02:30+01:00,2026-10-25 10:00,1")
    assert iso(given.results["y"].began) == ["2026-10-25T01:30:00"]
    starts = ["02:10", "02:40", "02:10", "02:40"]
    in_turn = load(header, *(f"2026-10-25 {at},2026-10-25 1{n}:00,{n}" for n, at in enumerate(starts)))
    assert [at[11:16] for at in iso(in_turn.results["y"].began)] == ["00:10", "00:40", "01:10", "01:40"]


def test_a_composite_after_many_spot_samples():
    spots = [f",2026-10-23 08:{minute:02},{minute}" for minute in range(40)]
    upload = load(SHAPES["wide"][0], *spots, "2026-10-24 08:00,2026-10-24 16:00,2")
    assert len(upload.results["y"]) == 41 and iso(upload.results["y"].began[-1:]) == ["2026-10-24T06:00:00"]
