import pytest

from adaptsense.domain.problems import BadInput
from tests.tables.ingest.tables import iso, labels, load, rejected, tags, xlsx


def opening(value):
    """A test id. Of bytes it takes only the signature: a workbook goes on with the time it was saved,
    and parallel workers must agree on every id."""
    return repr(value[:4] if isinstance(value, bytes) else value[:24])


def minutes(header, rows):
    return f"time,{header}\n" + "".join(
        f"2026-03-02 {8 + i // 60:02}:{i % 60:02},{row}\n" for i, row in enumerate(rows)
    )


@pytest.mark.parametrize(
    "table",
    [
        "a,b,y\n1.5,2,3\n4,5,6",
        "\n\n Y ,A , b\n\n3,1.5,2\n,,\n6,4,5\n,,\n",
        "sep=;\na;b;y\r1,5;2;3\r4;5;6",
        "# Exported: 2026-03-02\n# By: lab, night shift\na,b,y,\n1.5,2,3,\n4,5,6,",
        "Report,\nTarget:,y\nFrom,2026-03-02\n\na,b,y\n1.5,2,3\n4,5,6",
        "a,b,y\nFeed flow,Top pressure,Purity\nt/h,bar,%\n1.5,2,3\n4,5,6",
        "a,b,y (%)\n1.5,2,3\na,b,y (%)\n4,5,6",
        "a|b|y\n1.5|2|3\n4|5|6",
        "a b y\n1.5   2  3\n4 5 6",
        '"a", "b", "y"\n"1.5", "2", "3"\n4, 5, 6',
        ",a,b,y\n0,1.5,2,3\n1,4,5,6",
        '{"a": 1.5, "b": 2, "y": 3}\n{"Y": 6, "B": 5, "A": 4}',
        '[{"a": 1.5, "b": 2, "y": 3}, {"y": "6", "b": 5, "a": 4}]',
        '{"inputs": {"a": [1.5, 4], "b": [2, 5], "y": [3, 6]}}',
        "@relation r\n@attribute a real\n@attribute b integer\n@attribute y real\n"
        "@data\n{0 1.5,1 2,2 3}\n{0 4,1 5,2 6}",
        xlsx(Sheet=[[], [None, "a", "b", "y"], [None, 1.5, "2", 3], [], [None, 4, 5, 6]]),
    ],
    ids=opening,
)
def test_layouts(table):
    upload = load(table)
    assert {name.lower(): cells for name, cells in tags(upload).items()} == {"a": [1.5, 4], "b": [2, 5]}
    assert (labels(upload), rejected(upload)) == ([3, 6], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["Température °C", "µ", "Größe €", "[Plant]Sump/Level 2"])
def test_encodings(encoding, name):
    assert tags(load(f"{name},y\n1,2\n".encode(encoding))) == {name: [1]}


def test_a_declared_encoding():
    assert tags(load("Расход,y\n1,2".encode("cp1251"), encoding="cp1251")) == {"Расход": [1]}


def test_ragged_rows_and_totals_are_rejected():
    upload = load("a,b,y\n1,2,3\n1,5,2,3\n4,6\n7,8,9\nTotal,10,12")
    assert (tags(upload)["a"], rejected(upload), upload.rows.lines.tolist()) == ([1, 7], [2, 3, 5], [1, 4])


def test_one_column_with_decimal_commas_reads_once_its_separator_is_named():
    assert tags(load("sep=;\na\n1,5\n2,25", expect="rows"))["a"] == [1.5, 2.25]


def test_a_file_that_leaves_out_empty_last_cells():
    assert tags(load("a,b,y\n1,2\n3,4\n5,6,7\n8,9"))["a"] == [1, 3, 5, 8]


@pytest.mark.parametrize(
    ("table", "expect", "message"),
    [
        ("", "both", "empty"),
        ("1,2\n3,4", "both", "no header"),
        ("c\n1,5\n2,5", "both", "decimal commas"),
        ("a,A\n1,2", "both", "both named"),
        ('a,b\n1,"2\n3,4\n5,6', "both", "quote"),
        ("c,d\n1,2", "rows", "none of the sensor's tags"),
        ("id,a\n1,2", "labels", "none of the targets"),
        ("y\n1", "labels", "sample time"),
        ('{"rows": [{"a": 1},]}', "rows", "malformed at line 1"),
        ('{"rows": [[1, 2]]}', "rows", "by name"),
        ('{"rows": 5}', "rows", "tags"),
        (b"\x1f\x8b\x08broken", "rows", "gzip"),
        (b"PK\x03\x04broken", "rows", "workbook"),
        ("@relation r\n@attribute a {x}\n@data\n100%,2", "rows", "ARFF"),
        (xlsx(March=[["a"], [1]], April=[["a"], [2]]), "rows", "`sheet`"),
    ],
    ids=opening,
)
def test_an_unreadable_table_names_the_cause(table, expect, message):
    with pytest.raises(BadInput, match=message):
        load(table, load("a,b\n1,2"), expect)


def test_a_sparse_arff_row_leaves_out_zeros_and_first_values():
    head = "@relation r\n@attribute 'a b' real\n@attribute c {1,0," + "x," * 60 + "y z}\n@data\n"
    assert tags(load(head + "{0 2}\n{1 0}")) == {"a b": [2, 0], "c": ["1", "0"]}


def test_tags_come_and_go():
    first = load("b,a,later\n1,2,")
    assert tags(first) == {"a": [2], "b": [1]}
    assert load([{" B": 3}], first, "rows").schema is first.schema
    assert tags(load([{"later": 5, "b": 3, "y": 1}], first, "rows")) == {"a": [None], "b": [3], "later": [5]}


def test_categories_are_numbered_in_time_order_whole_or_in_pieces():
    header, *rows = minutes("grade", ["B", "b", "A", "7", "C"]).splitlines()
    piece = None
    for row in rows:
        piece = load(f"{header}\n{row}", piece, categorical=["grade"])
    whole = load("\n".join([header, *rows[::-1]]))
    assert whole.schema.columns[0].categories == ("B", "A", "7", "C")
    assert piece.schema.columns == whole.schema.columns


def test_repeated_rows_collapse_and_conflicting_ones_are_rejected():
    upload = load("id,a,y\n1,5,\n2,6,1\n1,5,2\n2,7,3\n,8,4")
    assert (upload.rows.ids, tags(upload)["a"], rejected(upload)) == (["1", "2"], [5, 6], [4, 5])
    assert (upload.results["y"].at.tolist(), labels(upload)) == ([1, 0], [1, 2])
    assert upload.rows.origins.tolist() == [0, 1, 0, -1, -1]
    assert load("a\n5\n5").rows.origins is None


def test_sample_ids_and_other_lab_results_are_no_tags():
    rows = [f"{i},S-{i},{1000 + i},{f'{i / 7},{i / 3}' if i % 5 == 0 else ','}" for i in range(30)]
    upload = load(minutes("a,sample,Batch No,ash,y", rows))
    assert list(tags(upload)) == ["a"]
    assert all(any(repr(name) in note for note in upload.notes) for name in ("sample", "Batch No", "ash"))
    assert load([{"a": 1, "ash": 2, "sample": "S"}], upload, "rows").schema is upload.schema
    assert list(tags(load(minutes("a,sample,n,ash,y", rows), tags=["a", "ash"]))) == ["a", "ash"]


def test_a_lab_result_between_rows_is_a_label_by_time():
    upload = load("time,a,y\n2026-03-02 08:00,1,\n2026-03-02 08:03,,7\n2026-03-02 08:05,2,")
    assert (tags(upload), iso(upload.results["y"].times)) == ({"a": [1, 2]}, ["2026-03-02T08:03:00"])


def test_a_lone_row_is_a_row():
    assert len(load("time,a,y\n2026-03-02 08:00,1,2").rows) == 1
    assert tags(load("a,b\n,\n", load("a,b\n1,2"), "rows")) == {"a": [None], "b": [None]}


def test_each_step_of_a_staircase_is_one_label():
    header, *rows = minutes("a,ash,y", [f"{i},{i // 10 / 3},{1.5 + i // 10}" for i in range(80)]).splitlines()
    first = load("\n".join([header, *rows[:65]]))
    assert (first.results["y"].at.tolist(), list(tags(first))) == (list(range(0, 65, 10)), ["a"])
    second = load("\n".join([header, *rows[65:]]), first)
    assert labels(second) == labels(load("\n".join([header, *rows[65:]]), second)) == [8.5]
    assert len(labels(load("\n".join([header, *rows]), staircase=False))) == 80


@pytest.mark.parametrize("values", [[4.2] * 20, [i // 10 % 3 for i in range(90)], ["low"] * 9 + ["high"] * 9])
def test_repeated_states_are_no_staircase(values):
    assert labels(load(minutes("a,y", [f"{i},{value}" for i, value in enumerate(values)]))) == values


def test_a_staircase_may_come_without_tags():
    first = load(minutes("y", [1.5 + i // 10 for i in range(40)]), expect="labels")
    assert labels(first) == [1.5, 2.5, 3.5, 4.5]
    assert labels(load("time,y\n2026-03-03 08:00,4.5\n2026-03-03 16:00,4.5", first, "labels")) == [4.5, 4.5]


def test_empty_lines_do_not_make_tags_look_like_lab_results():
    assert list(tags(load(minutes("a,y", [f"{i},{i}" if i < 9 else "," for i in range(40)])))) == ["a"]


def test_an_empty_time_or_id_column_is_as_good_as_none():
    rows = load([{"id": None, "time": None, "a": 1}]).rows
    assert (len(rows), rows.ids, rows.times) == (1, None, None)


def test_running():
    table = "feed,mode,a\n6,Auto,1\n4,Auto,2\n6,Manual,3\nBad Input,auto,4"
    upload = load(table, running="Feed > 5 and mode = AUTO", ignore=["mode"])
    assert (upload.seen.running.tolist(), list(tags(upload))) == ([True, False, False, True], ["a", "feed"])
    with pytest.raises(BadInput, match=r"`running`.*'fed' is no tag"):
        load(table, running="fed > 5")


def test_on_change_holds_empty_cells():
    table = minutes("a,b", ["1,2", ",3", "Bad Input,", "4,"])
    assert tags(load(table))["b"] == [2, 3, None, None]
    assert tags(load(table, on_change=True)) == {"a": [1, 1, None, 4], "b": [2, 3, 3, 3]}


def test_many_rows_with_rejections_and_a_left_out_column():
    rows = [f"{1772438400 + i if i % 1000 else 'x'},{i},n{i},{-i}" for i in range(15_000)]
    upload = load("\n".join(["time,a,b,c", *rows]))
    kept = [i for i in range(15_000) if i % 1000]
    assert tags(upload) == {"a": kept, "c": [-i for i in kept]}
