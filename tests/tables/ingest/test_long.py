import pytest

from adaptsense.domain.problems import BadInput
from tests.tables.ingest.tables import iso, labels, load, rejected, tags


def events(*rows, header="DateTime,TagName,Value"):
    return "\n".join([header, *(f"2026-03-02 {row}" for row in rows)])


def test_values_are_held_up_to_an_age_and_across_requests():
    first = load(
        events("08:00,a,1", "08:01,b,2", "08:02,a,Bad Input", "08:03,b,3", "08:03,y,9"), hold="10min"
    )
    assert tags(first) == {"a": [1, 1, None, None], "b": [None, 2, 2, 3]}
    assert first.rows.partial and first.results["y"].at.tolist() == [3]
    second = load(events("08:10,a,4", "08:13,a,5", "08:14,a,6"), first, hold="10min")
    assert tags(second) == {"a": [4, 5, 6], "b": [3, 3, None]} and not second.results


def test_an_older_table_gets_no_later_value():
    first = load(events("08:00,a,1", "08:00,b,2"))
    assert tags(load(events("07:59,a,0"), first)) == {"a": [0], "b": [None]}


def test_a_target_makes_no_row():
    upload = load(events("08:00,a,1", "08:02,y,9", "08:05,a,2"))
    assert (len(upload.rows), iso(upload.results["y"].times)) == (2, ["2026-03-02T08:02:00"])


def test_an_interval_puts_rows_on_a_grid():
    upload = load(events("08:00:10,a,1", "08:00:50,a,2", "08:01:00,b,3", "08:01:01,a,4"), interval="1min")
    assert iso(upload.rows.times) == ["2026-03-02T08:01:00", "2026-03-02T08:02:00"]
    assert tags(upload) == {"a": [2, 4], "b": [3, 3]}


def test_repeated_readings():
    upload = load(events("08:00,a,1", "08:00,A,1", "08:00,a,2", "08:00,,3"))
    assert (tags(upload), rejected(upload)) == ({"a": [1]}, [3, 4])


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("opc-da", [None, 2, None, 4]), ("ip21", [1, None, None, 4]), ("opc-ua", [1, 2, None, 4])],
)
def test_quality_codes_need_a_convention(convention, expected):
    rows = ("08:00,a,1,0", "08:01,a,2,192", "08:02,a,3,0x80000000", "08:03,a,4,Good")
    table = events(*rows, header="time,tag,value,quality")
    assert tags(load(table, quality=convention))["a"] == expected
    with pytest.raises(BadInput, match="`quality`"):
        load(table)


def test_a_pi_state_code_is_no_reading():
    state = {"Name": "Pt Created", "Value": 253, "IsSystem": True}
    items = [
        {"Timestamp": "2026-03-02T08:00:00Z", "Value": state, "Good": False},
        {"Timestamp": "2026-03-02T08:01:00Z", "Value": 81.5, "Good": True},
        {"Timestamp": "2026-03-02T08:02:00Z", "Value": 99.5, "Good": False},
    ]
    upload = load({"Items": [{"Name": "TI101", "Items": items}]})
    assert tags(upload) == {"TI101": [None, 81.5, None]}
    assert upload.bad_cells == {"TI101": {"Pt Created": 1, "bad quality": 1}}


def test_lims():
    table = """Sample ID;Reported;Sample Time;Analyte;Unit;Result
        S1;02.03.2026 12:00;02.03.2026 08:00;Y;%;<0,1
        S1;02.03.2026 12:00;02.03.2026 08:00;Ash;%;3
        S2;02.03.2026 20:00;02.03.2026 16:00;Y;%;11,4 H
        S2;03.03.2026 09:00;02.03.2026 16:00;Y;%;11,2
        S3;03.03.2026 04:00;03.03.2026 00:00;Y;ppm;900
        S4;03.03.2026 12:00;03.03.2026 08:00;Y;%;withdrawn"""
    for upload in (load(table, expect="labels"), load(table), load(table, load("time,a\n2026-03-02,1"))):
        assert iso(upload.results["y"].times) == [
            "2026-03-02T08:00:00",
            "2026-03-02T16:00:00",
            "2026-03-03T08:00:00",
        ]
        assert (labels(upload), upload.results["y"].qualifiers) == ([0.1, 11.2, None], {0: "<"})
        assert (rejected(upload), len(upload.rows), upload.schema.units["y"]) == ([3, 5], 0, "%")
        assert labels(upload, "Ash") == [3]


def test_another_analyte_in_a_historian_is_no_tag():
    rows = [f"08:{i:02},a,{i}" for i in range(30)]
    rows += [f"08:{i:02}:30,{name},{i}" for i in (0, 10, 20) for name in ("y", "ash")]
    upload = load(events(*rows))
    assert (list(tags(upload)), len(upload.rows), labels(upload)) == (["a"], 30, [0, 10, 20])


def test_named_long_columns():
    table = events("08:00,a,1", header="when,Messstelle,Messwert")
    assert tags(load(table, long={"name": "Messstelle", "value": "Messwert"})) == {"a": [1]}


def test_line_protocol():
    upload = load(
        'opcua,id=ns\\=2;s\\=A a=1.5,Quality="It succeeded. StatusGood (0x0)" 1772438400000000000\n'
        'opcua,id=ns\\=2;s\\=B b=7i,Quality="StatusBadSensorFailure (0x808C0000)" 1772438400000000000\n'
        "broken line\n"
        "level value=3,pump\\ on=true 1772438400000000000\n"
        "tank,n=1 t=1 1772438400000000000\ntank,n=2 t=2 1772438400000000000\n"
        "opcua a=2\n"
    )
    assert tags(upload) == {"a": [1.5], "level": [3], "pump on": [1], "tank.1.t": [1], "tank.2.t": [2]}
    assert rejected(upload) == [3, 7]
    assert tags(load("tank,n=2 t=5 1772438460000000000", upload))["tank.2.t"] == [5]


def test_telegraf_is_never_refused_for_other_metrics():
    first = load("time,a\n2026-03-02,1")
    upload = load("cpu idle=99 1772438400000000000", first, "rows")
    assert (len(upload.rows), len(upload.rejected), upload.schema) == (0, 1, first.schema)
