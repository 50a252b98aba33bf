"""Tables that could be misread without anyone noticing."""

from datetime import UTC, datetime

import numpy as np
import pytest

from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.ingest import Clock, read
from tests.tables.ingest.tables import iso, labels, load, rejected, tags


def table(text):
    """Lines are separated by ` / `, and @08:00 is that time on one day."""
    return text.replace(" / ", "\n").replace("@", "2026-03-02T")


def standing(upload):
    return [value for value in labels(upload) if value is not None]


@pytest.mark.parametrize(
    "word", ["retracted", "Rejected", "CANCELLED", "void", "Entered in error", "storniert"]
)
@pytest.mark.parametrize(
    "text",
    [
        "time,analyte,result,status / @08:00,y,52.1,verified / @09:00,y,12.0,{}",
        "time,tag,value,Result Status / @08:00,y,52.1,verified / @09:00,y,12.0,{}",
        "time,y,status / @08:00,52.1,approved / @09:00,12.0,{}",
        "time,y,y status / @08:00,52.1,approved / @09:00,12.0,{}",
    ],
)
def test_a_retracted_result_is_a_withdrawal(text, word):
    assert labels(load(table(text.format(word)), expect="labels")) == [52.1, None]


def test_a_retest_outlives_the_retraction_of_the_first_test():
    text = "time,analyte,result,status / @08:00,y,52.1,verified / @08:00,y,12.0,rejected"
    assert labels(load(table(text), expect="labels")) == [52.1]


def test_an_unknown_status_is_named_and_can_be_declared():
    text = table("time,analyte,result,status / @08:00,y,52.1,fail / @09:00,y,12.0,Z9")
    assert "Z9" in load(text, expect="labels").notes[0]
    assert standing(load(text, expect="labels", retracted=["z9"])) == [52.1]


@pytest.mark.parametrize(
    "text",
    [
        "time,analyte,result,sample point / @08:00,y,52.1,Product / @09:00,y,12.0,Feed",
        "time,Location,y / @08:00,Product,52.1 / @08:00,Feed,12.0",
    ],
)
def test_several_sample_points_need_a_choice(text):
    with pytest.raises(BadInput, match=r"Product.*Feed.*sample_points"):
        load(table(text), expect="labels")
    upload = load(table(text), expect="labels", sample_points={"y": "product"})
    assert (labels(upload), upload.rejected) == ([52.1], ())


def test_another_sample_point_in_a_later_table_is_noticed():
    first = load(table("time,analyte,result,point / @08:00,y,52.1,Product"), expect="labels")
    with pytest.raises(BadInput, match="sample_points"):
        load(table("time,analyte,result,point / @09:00,y,12,Feed"), first, expect="labels")


def test_a_sample_has_one_time():
    text = "sample id,time,analyte,result / S1,@08:00,y,52.1 / S2,@10:00,y,50 / S1,@08:30,y,52.1"
    upload = load(table(text), expect="labels")
    assert (iso(upload.results["y"].times), rejected(upload)) == (
        ["2026-03-02T10:00:00", "2026-03-02T08:30:00"],
        [1],
    )


@pytest.mark.parametrize(
    ("header", "good", "bad", "settings"),
    [
        ("TI1,TI1 Quality", "Good", "Bad", {}),
        ("TI1,TI1_status", "OK", "Comm Fail", {}),
        ("TI1,TI1.Q", "Good", "Uncertain_LastUsable", {}),
        ("TI1,Quality (TI1)", "Good", "Bad", {}),
        ("TI1,TI1 (quality)", "192", "0", {"quality": "opc-da"}),
        ("TI1,Quality", "Good", "Bad", {}),
    ],
)
def test_a_quality_beside_a_tag(header, good, bad, settings):
    first = load(table(f"time,{header} / @08:00,81.5,{good} / @08:01,0.0,{bad}"), **settings)
    assert (tags(first), first.bad_cells) == ({"TI1": [81.5, None]}, {"TI1": {"bad quality": 1}})
    assert tags(load(table(f"time,{header} / @08:02,0.0,{bad}"), first, "rows", **settings)) == {
        "TI1": [None]
    }


def test_a_quality_after_each_tag():
    text = "time,A,Quality,B,Quality / @08:00,1,Good,2,Bad / @08:01,3,Bad,4,Good"
    assert tags(load(table(text))) == {"A": [1, None], "B": [None, 4]}


def test_what_only_sounds_like_a_quality_stays_a_tag():
    text = "time,pump,pump status,steam,steam quality / @08:00,1.5,On,3,0.97 / @08:01,0,Off,4,0.95"
    assert list(tags(load(table(text)))) == ["pump", "pump status", "steam", "steam quality"]


def test_a_status_in_long_data_is_a_quality():
    assert tags(load(table("time,tag,value,status / @08:00,A,1,Good / @08:01,A,0,Bad"))) == {"A": [1, None]}


def poll(minute, fields):
    return f"plant {','.join(f'{name}=1.5' for name in fields)} {(1772438400 + 60 * minute) * 10**9}"


@pytest.mark.parametrize("together", [1, 3, 9])
def test_a_polled_tag_that_drops_out_is_missed_at_the_third_poll(together):
    polls, upload, seen = [poll(minute, "abc" if minute < 4 else "ab") for minute in range(9)], None, []
    for first in range(0, 9, together):
        upload = load("\n".join(polls[first : first + together]), upload, "rows")
        seen += tags(upload)["c"]
    assert seen == [1.5] * 6 + [None] * 3


def test_tags_that_report_by_exception_are_still_held():
    lines = [
        poll(0, "abc"),
        *(poll(minute, "a") for minute in range(1, 9)),
        *(poll(m, "b") for m in range(9, 30)),
    ]
    assert tags(load("\n".join(lines)))["a"][-1] == 1.5


def stream(name, path, *items):
    values = [{"Timestamp": f"2026-03-02T{time}:00Z", "Value": value} for time, value in items]
    return {"Name": name, "Path": path, "Items": values}


def test_pi_attributes_of_one_name_stay_apart_in_any_later_reply():
    one, two = (stream("Temperature", rf"\\AF\Plant\R{n}|Temperature", ("08:00", n)) for n in (1, 2))
    both = load({"Items": [one, two]})
    assert tags(both) == {r"Plant\R1|Temperature": [1], r"Plant\R2|Temperature": [2]}
    assert len(load({"Items": [two]}, both).schema.columns) == 2
    assert tags(load({"Items": [one, two]}, load({"Items": [one]}))) == {
        "Temperature": [1],
        r"Plant\R2|Temperature": [2],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "path,value,quality,timestamp / [p]R1/T,1,Good,@08:00 / [p]R2/T,2,Good,@08:00",
            ["[p]R1/T", "[p]R2/T"],
        ),
        ("time,asset,name,value / @08:00,R1,T,1 / @08:01,R2,T,2", ["R1.T", "R2.T"]),
        ("time,train,name,value / @08:00,R1,T,1 / @08:00,R2,T,2", ["R1.T", "R2.T"]),
        ("time,shift,name,value / @08:00,early,T,1 / @16:00,late,T,2", ["T"]),
        (
            "r,n=1 T=1 1772438400000000000 / r,n=2 T=2 1772438401000000000 / r,n=1 T=1 1772438460000000000",
            ["r.1.T", "r.2.T"],
        ),
    ],
)
def test_a_tag_for_each_series(text, expected):
    first = load(table(text))
    assert list(tags(first)) == expected
    lines = text.split(" / ")
    assert list(tags(load(table(" / ".join(lines[:2])), first))) == expected


def test_present_values_are_one_row():
    times = ["2026-02-01T00:00:00Z", "2026-03-02T07:59:58Z", "2026-03-02T08:00:00Z"]
    items = [{"Name": f"t{n}", "Value": {"Timestamp": time, "Value": n}} for n, time in enumerate(times)]
    upload = load({"Items": items}, expect="rows")
    assert (iso(upload.rows.times), tags(upload)) == (
        ["2026-03-02T08:00:00"],
        {"t0": [0], "t1": [1], "t2": [2]},
    )


def test_a_cut_off_reply_is_named():
    items = [(f"{minute // 60:02}:{minute % 60:02}", 1) for minute in range(1000)]
    notes = load({"Items": [stream("a", "", *items), stream("b", "", *items[::7])]}).notes
    assert ["maxCount" in note for note in notes] == [True]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date;Time", "25/03/2026;08.30.00"),
        ("Date;Time", "25.03.2026;08.30"),
        ("Date;Time", "20260325;083000"),
        ("Date;Time", "20260325;830"),
        ("Date;Time", "20260325;08:30"),
        ("Date;Time", "25032026;0830"),
        ("Date;Time", "46106;0,354166667"),
        ("Datum;Uhrzeit", "25.03.2026;8h30"),
        ("Date;Time;AM/PM", "3/25/2026;8:30;AM"),
        ("Date;Hour;Minute", "2026-03-25;8;30"),
        ("Year;Month;Day;Hour;Minute", "2026;3;25;8;30"),
        ("Year;Month;Day;Time", "2026;Mar;25;08:30"),
        ("Time", "20260325 083000"),
        ("Time", "20260325_0830"),
        ("Time", "20260325 08:30"),
        ("Time", "20260325083000000"),
        ("Time", "25032026083000"),
        ("Time", "2026-03-25 083000"),
        ("Time", "2026-03-25-08.30.00.000000"),
        ("Time", "2026-03-25_08-30-00"),
        ("Time", "25MAR2026:08:30:00"),
        ("Time", "08:30 25/03/2026"),
        ("Time", "2026年3月25日 8:30"),
    ],
)
def test_times_in_other_spellings(header, cells):
    upload = load(f"{header};feed\n{cells};1,5")
    assert (iso(upload.rows.times), tags(upload)) == (["2026-03-25T08:30:00"], {"feed": [1.5]})


def test_a_short_year_without_marks_needs_a_day_order():
    with pytest.raises(BadInput, match="day_order"):
        load("time,feed\n260325083000,1")
    assert iso(load("time,feed\n260325083000,1", day_order="ymd").rows.times) == ["2026-03-25T08:30:00"]


def autumn(text, utc, expect):
    now = int(datetime.fromisoformat(f"2026-10-25T{utc}").replace(tzinfo=UTC).timestamp()) * 10**6
    settings = SensorSettings(targets=["y"], zone="Europe/Berlin")
    return read(text.encode(), settings, Schema(), expect=expect, clock=Clock(now))


def test_a_lone_time_in_the_repeated_hour():
    sample, row = "time,y\n2026-10-25 02:30,5", "time,x\n2026-10-25 02:30,5"
    assert iso(autumn(sample, "00:50", "labels").results["y"].times) == ["2026-10-25T00:30:00"]
    late = autumn(sample, "01:45", "labels")
    assert (late.results, "offset" in late.rejected[0].reason) == ({}, True)
    assert iso(autumn(row, "00:31", "rows").rows.times) == ["2026-10-25T00:30:00"]
    assert iso(autumn(row, "01:31", "rows").rows.times) == ["2026-10-25T01:30:00"]


@pytest.mark.parametrize(
    "text",
    [
        "x;y / 1;97.15 / 2;9.733.333.333 / 3;96.8",
        "x;y / 1;97,15 / 2;9.733.333.333 / 3;96,8",
        "x;y / 1;97,15 / 2;97.333 / 3;96,8",
    ],
)
def test_a_mangled_number_is_rejected(text):
    upload = load(table(text))
    assert (labels(upload), rejected(upload)) == ([97.15, 96.8], [2])


@pytest.mark.parametrize("text", ["x,y / 1,66.412", '"x","y" / 1.5,66.412', "x;y / 1.25;66.412"])
def test_the_table_overrules_the_setting_decimal(text):
    assert labels(load(table(text), decimal=",")) == [66.412]


@pytest.mark.parametrize(
    ("text", "settings", "cure"),
    [
        ('"x","y" / 1,66.412', {"decimal": ","}, "decimal"),
        ("time,x / 03/04/2026,1 / 03/25/2026,2", {"day_order": "dmy"}, "day_order"),
        ("D-2/3/26,81.5,?,?,97.1 / D-3/3/26,82.5,6.3,1.2,97.4", {}, "no header"),
        ("@08:00,y,81.5,Good / @08:01,y,82.5,Good", {}, "no header"),
    ],
)
def test_what_cannot_be_read_as_told_is_refused(text, settings, cure):
    with pytest.raises(BadInput, match=cure):
        load(table(text), **settings)


@pytest.mark.parametrize(
    "marker", ["-3.4028235e38", "3.4E+38", "1.7976931348623157e308", "9.96921e36", "-2147483648"]
)
def test_a_number_types_end_is_no_reading(marker):
    upload = load(table(f"x,y / 80.5,1 / {marker},{marker}"))
    assert (tags(upload), labels(upload), sum(upload.bad_cells["x"].values())) == (
        {"x": [80.5, None]},
        [1],
        1,
    )


def test_ip21_keeps_what_is_good_and_modified():
    text = "name,ip_trend_time,ip_trend_value,ip_trend_qlevel / a,@08:00,1,4 / a,@08:01,2,5"
    assert tags(load(table(text), quality="ip21")) == {"a": [1, None]}


@pytest.mark.parametrize(
    ("index", "timed"), [("2026-03-02T08:00:00", True), (1772438400000, True), (0, False)]
)
def test_a_frames_index_may_be_its_time(index, timed):
    upload = load({"dataframe_split": {"index": [index], "columns": ["x"], "data": [[1.5]]}})
    assert np.array_equal(upload.rows.times, [1772438400 * 10**6] if timed else None)
    assert tags(upload) == {"x": [1.5]}


@pytest.mark.parametrize(("header", "stands", "gone"), [("valid", "true", "false"), ("Deleted", "0", "1")])
def test_a_status_may_be_yes_or_no(header, stands, gone):
    text = f"time,analyte,result,{header} / @08:00,y,52.1,{stands} / @09:00,y,12,{gone}"
    assert labels(load(table(text), expect="labels")) == [52.1, None]


def test_a_mangled_number_proves_no_decimal_mark():
    with pytest.raises(BadInput, match="decimal"):
        load(table("x;y / 1;97.150 / 2;9.733.333.333 / 3;96.800"))
    assert rejected(load(table("x,y / 1,9.733.333.333 / 2,97"))) == [1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,hour,min / 2026-03-02,8,3.5", {"min": [3.5]}),
        ("time,state,y / @08:00,run,1.5 / @09:00,run,2.5", {"state": ["run", "run"]}),
        (
            "probe,1100,1102 / a,0.5,0.6 / a,0.5,0.7",
            {"1100": [0.5, 0.5], "1102": [0.6, 0.7], "probe": ["a", "a"]},
        ),
        ("time,TI1,TI1_Good / @08:01,0.0,false / @08:02,81,true", {"TI1": [None, 81]}),
    ],
)
def test_columns_that_could_be_taken_for_others(text, expected):
    assert tags(load(table(text))) == expected
