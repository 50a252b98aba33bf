"""Single tables that were read by a silent guess, or refused for their form."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from adaptsense.domain.problems import BadInput, TooLarge
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.library import inputs
from tests.tables.ingest.tables import iso, labels, load, rejected, tags


def table(text):
    return text.replace(" / ", "\n").replace("@", "2026-03-02T")


@pytest.mark.parametrize(
    "text",
    [
        ",result,table,_time,_measurement,flow,temp / ,_r,0,@08:00Z,r1,1.5,80 / ,_r,0,@08:01Z,r1,2.5,81",
        ",result,table,_time,_measurement,flow,temp / ,,0,@08:00Z,r1,1.5,80 / ,,0,@08:01Z,r1,2.5,81",
        "time,name,value,flow,temp / @08:00,Ann,7,1.5,80 / @08:01,Ann,8,2.5,81",
        "time,name,value,flow,temp / @08:00,Ann,7,1.5,80 / @08:01,Bob,8,2.5,81",
        "name,value,flow,temp / a,7,1.5,80 / a,8,2.5,81",
    ],
)
def test_a_wide_table_may_have_a_name_and_a_value(text):
    assert tags(load(table(text))).items() >= {"flow": [1.5, 2.5], "temp": [80, 81]}.items()


def test_long_data_with_further_numbers_stays_long_and_says_so():
    text = table("time,name,value,max / @08:00,a,1,1.5 / @08:00,b,2,2.5 / @08:01,a,3,3.5 / @08:01,b,4,4.5")
    assert tags(load(text)) == {"a": [1, 3], "b": [2, 4]}
    assert "'max' is no tag" in load(text).notes[0]
    assert tags(load(text.replace(":00,b", ":02,b"), tags=["max"]))["max"][0] == 1.5


@pytest.mark.parametrize("suffix", ["K", "k", "Mil", "M"])
def test_a_scaled_number_is_missing_and_counted(suffix):
    upload = load(f"flow,y\n1.20 {suffix},1\n1.31 {suffix},2\n990,3")
    assert (tags(upload)["flow"], sum(upload.bad_cells["flow"].values())) == ([None, None, 990], 2)
    assert tags(load(f"flow\n1.20 {suffix}", upload, "rows"))["flow"] == [None]


def test_a_unit_in_cells_lasts_and_kelvin_can_be_declared():
    assert tags(load("p\n990 W", load("p,y\n1.2 kW,1\n1.3 kW,2"), "rows")) == {"p": [None]}
    upload = load("t,y\n300.5 K,1.5 K\n301 K,2 K", units={"t": "K", "y": "K"})
    assert (tags(upload), labels(upload)) == ({"t": [300.5, 301]}, [1.5, 2])


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"value": 0}, {"value": 2156658688}),
        ({"value": "0"}, {"value": 2156658688.0}),
        ({"name": "Good"}, {"value": 2**30, "name": "Uncertain"}),
    ],
)
def test_node_reds_status_counts(good, bad):
    times = [
        {"serverTimestamp": "2026-03-02T09:00Z", "sourceTimestamp": f"2026-03-02T08:0{n}Z"} for n in "01"
    ]
    own = list(zip((good, bad), times, strict=True))
    upload = load([{"topic": "TI1", "payload": 82.5, "statusCode": code, **at} for code, at in own])
    assert (tags(upload), iso(upload.rows.times)[0]) == ({"TI1": [82.5, None]}, "2026-03-02T08:00:00")
    wide = [{"TI1": 82.5, "statusCode": code, "time": at["sourceTimestamp"]} for code, at in own]
    assert tags(load(wide)) == {"TI1": [82.5, None]}


@pytest.mark.parametrize("first", ["Sample ID,", "Probe,", ""])
def test_wavenumbers_name_columns(first):
    rows = "".join(f"\n{f'S{n},' if first else ''}0.{n}1,0.{n}2" for n in (1, 2))
    assert tags(load(f"{first}7398.337,7406.051{rows}"))["7406.051"] == [0.12, 0.22]
    with pytest.raises(BadInput, match="no header"):
        load(f"{'S0,' if first else ''}0.01,0.02{rows}")


@pytest.mark.parametrize(
    "text",
    [
        "time,analyte,qualifier,result / @08:00,y,,0.4 / @09:00,y,<,0.1",
        "time,analyte,result,unit,operator / @08:00,y,0.4,%,= / @09:00,y,0.1,%,<",
        "time,,y / @08:00,,0.4 / @09:00,<,0.1",
        "time,y,z,y sign / @08:00,0.4,1, / @09:00,0.1,2,<",
    ],
)
def test_a_sign_in_its_own_column_is_kept(text):
    upload = load(table(text), expect="labels")
    assert (labels(upload), upload.results["y"].qualifiers) == ([0.4, 0.1], {1: "<"})


@pytest.mark.parametrize("time", ["1970-01-01T00:00:05Z", "1900-01-01T00:00Z", "2000-01-01T00:00Z"])
def test_a_time_of_a_reset_clock_is_rejected(time):
    assert rejected(load(table(f"time,a / @08:00Z,1 / {time},2 / @08:02Z,3"))) == [2]


@pytest.mark.parametrize(
    "text",
    [
        "@attribute m {u,v}\n@data\n'2026-03-02 08:00',1.5,u,\n'2026-03-02 09:00',2.5,v,,",
        "@attribute m\n  {u, % the first\n v}\n@data\n'2026-03-02 08:00',1.5,u\n'2026-03-02 09:00' 2.5 v %",
    ],
)
def test_arff_as_weka_reads_it(text):
    head = "@relation r\n@attribute time date\n@attribute a numeric\n"
    assert tags(load(head + text)) == {"a": [1.5, 2.5], "m": ["u", "v"]}


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [("dd/MM/yyyy HH:mm", "02/03/2026 08:00"), ("MM/dd/yy h a", "03/02/26 8 AM"), ("yyddMM'T'H", "260203T8")],
)
def test_arffs_date_format_is_used(pattern, cell):
    text = f'@relation r\n@attribute t date "{pattern}"\n@attribute a real\n@data\n"{cell}",1'
    assert iso(load(text).rows.times) == ["2026-03-02T08:00:00"]


TIMES = pd.date_range("2026-03-02 09:00", periods=2, freq="h", tz="Europe/Berlin")
FRAME = pd.DataFrame({"a": [1.234, np.nan], "m": ["u", "v"], "y": [3.0, 4.0]}, TIMES)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def old_workbook():
    book = xlwt.Workbook()
    sheet, dated = book.add_sheet("data"), xlwt.easyxf(num_format_str="dd/mm/yyyy hh:mm")
    rows = [
        ["time", "a", "m", "y"],
        [datetime(2026, 3, 2, 8), 1.234, "u", 3],
        [datetime(2026, 3, 2, 9), "", "v", 4],
    ]
    for (row, column), cell in np.ndenumerate(np.array(rows, object)):
        sheet.write(row, column, cell, *[dated] * isinstance(cell, datetime))
    return saved(book.save)


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(FRAME.to_parquet),
        lambda: saved(pl.from_pandas(FRAME.reset_index(names="time")).write_parquet),
        old_workbook,
        lambda: pl.from_pandas(FRAME.reset_index(names="time")),
        lambda: pl.from_pandas(FRAME.reset_index(names="time")).lazy(),
        lambda: pa.table(FRAME),
        lambda: FRAME.set_axis(TIMES.astype(pd.ArrowDtype(pa.timestamp("ns", "Europe/Berlin")))),
        lambda: FRAME.set_axis(TIMES.tz_convert(None).astype(pd.ArrowDtype(pa.timestamp("s")))),
        lambda: FRAME.set_axis(TIMES.astype(object)),
        lambda: FRAME.reset_index(names="time").convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_other_forms_of_one_table(make, tmp_path):
    if isinstance(data := make(), bytes):
        (tmp_path / "file").write_bytes(data)
        data = tmp_path / "file"
    upload, _ = inputs.read(data, SensorSettings(targets=["y"]))
    np.testing.assert_equal(upload.rows.x, [[1.234, 0], [np.nan, 1]])
    assert (iso(upload.rows.times), labels(upload)) == (
        ["2026-03-02T08:00:00", "2026-03-02T09:00:00"],
        [3, 4],
    )


def test_durations_are_seconds():
    ages, settings = pd.to_timedelta(["90s", "2 days"]), SensorSettings(targets=["y"])
    assert inputs.read(FRAME.assign(a=ages), settings)[0].rows.x[:, 0].tolist() == [90, 172_800]
    assert inputs.read(FRAME.set_axis(ages), settings)[0].rows.times.tolist() == [90e6, 172_800e6]


@pytest.mark.parametrize(
    "column",
    [np.zeros(4_000_000), pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 100_000])],
)
def test_a_small_parquet_file_cannot_become_huge(column):
    with pytest.raises(TooLarge, match="decompressed"):
        load(saved(lambda file: pq.write_table(pa.table({"a": column}), file, compression="zstd")))


@pytest.mark.parametrize("make", [old_workbook, lambda: saved(FRAME.to_parquet)])
def test_a_damaged_file_gets_a_message(make):
    with pytest.raises(BadInput, match=r"Parquet|workbook"):
        load(make()[:700])
