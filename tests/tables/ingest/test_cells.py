import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.values.cells import is_marker
from tests.tables.ingest.tables import labels, load, rejected, tags

BLANKS = ["", " ", "NaN", "null", "?", "-nan"]
FAULTS = [
    *(
        "1.#QNAN",
        "inf",
        "-Infinity",
        "1e999",
        "#VALUE!",
        "#N/A",
        "#DIV/0!",
        "Bad Input",
        "I/O Timeout",
        "Shutdown",
    ),
    *("Calc Failed", "No Data", "Pt Created", "[-11059] No Good Data For Calculation"),
]


@pytest.mark.parametrize("cell", [*BLANKS, *FAULTS, "1_000", "0x10", "1.2.3", "12 apples", "about 3"])
def test_a_cell_without_a_number_is_missing(cell):
    for table in (f"a,b\n1.5,1\n{cell},2\n2.5,3", [{"a": 1.5}, {"a": cell}, {"a": 2.5}]):
        upload = load(table)
        assert tags(upload)["a"] == [1.5, None, 2.5]
        assert sum(upload.bad_cells.get("a", {}).values()) == (cell not in BLANKS)


@pytest.mark.parametrize("cell", [None, [1], {"Value": 253}, 10**400, float("inf")])
def test_an_odd_json_value_is_missing(cell):
    assert tags(load([{"a": 1.5}, {"a": cell}]))["a"] == [1.5, None]


@pytest.mark.parametrize("cell", [*FAULTS, "", "Probe Unplugged"])
def test_a_first_row_of_faults_does_not_settle_a_tag(cell):
    first = load([{"a": cell, "b": cell}], expect="rows")
    assert len(first.rows) == 1
    assert tags(load("a,b\n1.5,2.5\n3,4", first)).items() >= {"a": [1.5, 3], "b": [2.5, 4]}.items()


@pytest.mark.parametrize("declared", [-9999, "-9999", "-9999.0"])
def test_a_sentinel_is_missing_however_it_is_spelled(declared):
    upload = load("a;b\n-9999;1,5\n-9999,00;2\n-9,999E+03;3\n-9.999;4\n7;5", missing=[declared])
    assert tags(upload)["a"] == [None] * 4 + [7]
    assert sum(upload.bad_cells["a"].values()) == 4


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("a;b\n12,5;1\n3;2", [12.5, 3]),
        ("a;b\n12.5;1\n3;2", [12.5, 3]),
        ('a,b\n"12,5",1\n3,2', [12.5, 3]),
        ("a;b\n1.234;0,5\n987;2", [1234, 987]),
        ("a;b\n1.234,5;1\n1\N{NO-BREAK SPACE}234,5;2", [1234.5, 1234.5]),
        ('a,b\n"1,234",0.5\n"1,234,567.5",2', [1234, 1234567.5]),
        ("a;b\n1,234;1\n2,500;2", [1.234, 2.5]),
        ("a;b\n1.234;1\n2.500;2", [1.234, 2.5]),
        ("a;b;c\n1,234;1.5;2.5\n1,25;2.5;3.5", [1.234, 1.25]),
        ("a,b\n\N{MINUS SIGN}1.5,1\n(2.5),2\n3.5-,3", [-1.5, -2.5, -3.5]),
        ("a,b\n81.5 °C,1\n82 °C,2\n180 °F,3", [81.5, 82, None]),
        ("a,b\nTRUE,1\nfalse,2", [1, 0]),
    ],
)
def test_spellings_of_numbers(table, expected):
    assert tags(load(table))["a"] == expected


@pytest.mark.parametrize("table", ['a,b\n"1,234",1\n5,2', "a;b\n1.234;1\n987;2", "a\tb\n1,234\t1\n5\t2"])
def test_an_ambiguous_number_names_the_setting(table):
    with pytest.raises(BadInput, match="`decimal`") as caught:
        load(table)
    assert (caught.value.row, caught.value.column) == (1, "a")
    assert {tags(load(table, decimal=mark))["a"][0] for mark in ".,"} == {1.234, 1234}


def test_one_mistyped_cell_does_not_change_the_decimal_mark():
    assert tags(load("a;b\n" + "1.234;2.345\n" * 40 + "1.234;2,5"))["a"] == [1.234] * 41


@given(st.lists(st.floats(allow_nan=False).filter(lambda x: not is_marker(abs(x))), min_size=1, max_size=8))
def test_floats_survive_exactly(numbers):
    csv = "a;b\n" + "".join(f"{number!r};0.5\n" for number in numbers)
    for table in (csv, csv.replace(".", ","), [{"a": number} for number in numbers]):
        assert tags(load(table))["a"] == numbers


def test_lab_results_keep_their_qualifiers():
    table = "id,y\n1,<0.1\n2,>500\n3,11.4 H\n4,BDL\n5,\n6,Withdrawn\n7,#N/A"
    upload = load(table, expect="labels")
    assert upload.results["y"].ids == ["1", "2", "3", "6"]
    assert labels(upload) == [0.1, 500, 11.4, None]
    assert upload.results["y"].qualifiers == {0: "<", 1: ">", 2: "H"}
    assert rejected(upload) == [4] and "`declared`" in upload.rejected[0].reason
    declared = load(table, expect="labels", declared={"bdl": 0.05})
    assert (labels(declared)[3], declared.results["y"].qualifiers[3]) == (0.05, "BDL")


def test_states_are_text_whatever_their_letter_case():
    upload = load("a,y\n1,Good\n2,bad\n3,GOOD\n4,Bad Input\n5,None")
    assert labels(upload) == ["Good", "bad", "Good", "None"]
    assert labels(load("id,y\n1,good\n2,3.0", upload, "labels")) == ["Good", "3"]


def test_an_implausible_tag_is_missing_but_such_a_label_stays():
    upload = load("a,y\n1,5\n900,900", plausible={"A": (0, 10), "y": (0, 10)})
    assert (tags(upload)["a"], labels(upload)) == ([1, None], [5, 900])
