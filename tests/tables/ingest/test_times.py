from datetime import UTC, datetime, timedelta
from itertools import combinations, pairwise
from zoneinfo import ZoneInfo

import pytest

from adaptsense.domain.problems import BadInput
from tests.tables.ingest.tables import iso, load, rejected, tags

BERLIN = {"zone": "Europe/Berlin"}


def table(*stamps):
    return "time;a\n" + "".join(f"{stamp};{i}\n" for i, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "stamp",
    [
        *(
            "2026-03-13T08:00:00Z",
            "2026-03-13 09:00+01:00",
            "2026-03-13T13:30:00+0530",
            "2026-03-13 09:00:00.0000000",
        ),
        *(
            "1773388800",
            "1773388800000",
            "1773388800000000",
            "1773388800000000000",
            "1773388800.0",
            "1.7733888E+09",
        ),
        *(
            "13-Mar-26 09:00:00",
            "13.03.2026 09:00",
            "3/13/2026 9:00 AM",
            "13/03/2026 09:00",
            "2026/03/13 9:00",
        ),
        *(
            "Mar 13, 2026 9:00:00 AM",
            "Friday, 13 March 2026 09:00",
            "2026-03-13 08:00:00 UTC",
            "20260313090000",
        ),
        *("46094.375", "46094,375"),
    ],
)
def test_spellings(stamp):
    assert iso(load(table(stamp), **BERLIN).rows.times) == ["2026-03-13T08:00:00"]


def test_noon_midnight_and_a_fixed_zone():
    upload = load(table("3/13/2026 12:00 AM", "3/13/2026 12:30 PM", "3/13/2026 24:00"), zone="-05:00")
    assert iso(upload.rows.times) == ["2026-03-13T05:00:00", "2026-03-13T17:30:00", "2026-03-14T05:00:00"]


@pytest.mark.parametrize("time", [None, "Date", "Time"])
def test_date_and_time_in_two_columns(time):
    upload = load("Time,a,Date\n8:00,1,02.03.2026\n23:30:05,2,02.03.2026\n,3,02.03.2026", time=time)
    assert iso(upload.rows.times) == ["2026-03-02T08:00:00", "2026-03-02T23:30:05"]
    assert (tags(upload), rejected(upload)) == ({"a": [1, 2]}, [3])


def test_one_day_order_holds_for_the_column_and_for_later_tables():
    first = load(table("3/2/2026", "13/2/2026"))
    assert iso(first.rows.times)[0] == "2026-02-03T00:00:00"
    assert iso(load(table("1/3/2026"), first).rows.times) == ["2026-03-01T00:00:00"]


@pytest.mark.parametrize("stamps", [["3/2/2026 8:00 AM"], ["13/2/2026", "2/13/2026"], ["26-03-02 08:00"]])
def test_an_unsettled_day_order_names_the_setting(stamps):
    with pytest.raises(BadInput, match="`day_order`") as caught:
        load(table(*stamps))
    assert caught.value.column == "time"


def test_a_declared_day_order():
    assert iso(load(table("3/2/2026"), day_order="mdy").rows.times) == ["2026-03-02T00:00:00"]


def test_rows_with_unreadable_times_are_rejected():
    upload = load(
        table("2026-03-29 01:30", "soon", "", "2026-02-30 01:00", "2026-03-29 02:30", "7"), **BERLIN
    )
    assert (tags(upload), rejected(upload)) == ({"a": [0]}, [2, 3, 4, 5, 6])
    assert rejected(load([{"time": "soon", "a": 1}], upload, "rows")) == [1]


def test_small_numbers_are_seconds_only_in_a_named_column():
    assert load(table(0, 60)).rows.times is None
    first = load(table(0, 60), time="time")
    assert load(table(46_000), first, time="time").rows.times.tolist() == [46_000 * 10**6]


def test_a_time_column_in_an_unknown_spelling_is_no_tag():
    with pytest.raises(BadInput, match="is no time"):
        load(table("2026-03-02 08:00:00 IST"))


def test_two_columns_of_times_need_a_choice():
    text = "begun,end,a\n2026-03-02 08:00,2026-03-02 09:00,1"
    with pytest.raises(BadInput, match="`time`"):
        load(text)
    assert tags(load(text, time="END")) == {"a": [1]}


def autumn(minutes):
    moments = [datetime(2026, 10, 24, 23, tzinfo=UTC) + timedelta(minutes=m) for m in range(0, 240, minutes)]
    clocks = [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M}" for moment in moments]
    return [f"{moment:%Y-%m-%dT%H:%M:%S}" for moment in moments], clocks


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("step", [1, -1])
def test_the_repeated_hour_loses_no_row(minutes, step):
    expected, clocks = autumn(minutes)
    assert iso(load(table(*clocks[::step]), **BERLIN).rows.times) == expected[::step]
    assert sorted(iso(load(table(*sorted(clocks)), **BERLIN).rows.times)) == expected
    long = "time,tag,value\n" + "".join(f"{clock},{tag},1\n" for tag in "ab" for clock in clocks[::step])
    assert iso(load(long, **BERLIN).rows.times) == expected


@pytest.mark.parametrize("minutes", [10, 15, 30, 60])
def test_the_repeated_hour_wherever_requests_are_cut(minutes):
    expected, clocks = autumn(minutes)
    rows = [{"time": clock, "a": i} for i, clock in enumerate(clocks)]
    wrong = []
    for cuts in combinations(range(60 // minutes, 180 // minutes + 1), 2):
        upload, times = None, []
        for start, end in pairwise((0, *cuts, len(rows))):
            upload = load(rows[start:end], upload, "rows", **BERLIN)
            times += iso(upload.rows.times)
        wrong += [cuts] * (times != expected)
    assert wrong == []


@pytest.mark.parametrize(("minutes", "size"), [(10, 1), (10, 4), (10, 5), (30, 1), (60, 1)])
def test_the_repeated_hour_across_requests_and_resends(minutes, size):
    expected, clocks = autumn(minutes)
    rows = [{"time": clock, "a": i} for i, clock in enumerate(clocks)]
    upload = None
    for _ in ("sent", "sent again"):
        times = []
        for start in range(0, len(rows), size):
            upload = load(rows[start : start + size], upload, "rows", **BERLIN)
            times += iso(upload.rows.times)
        assert times == expected
