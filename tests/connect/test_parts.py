"""The connector's file, spool and board by themselves."""

import time
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.client import Prediction
from adaptsense.connect import config
from adaptsense.connect.board import Board
from adaptsense.connect.sending import _is_time
from adaptsense.connect.spool import Spool, Table, Waiting
from adaptsense.domain.problems import BadInput
from tests.connect.parts import trained

FILE = """service = "http://127.0.0.1:8000"
[[source]]
kind = "opcua"
sensors = ["reactor"]
url = "opc.tcp://127.0.0.1:4840"
tags = {"Temp °C" = "ns=2;s=TI101"}
write = [{value = "ns=2;s=V", quality = "ns=2;s=Q", heartbeat = "ns=2;s=H"}]
"""


def load(folder, text, encoding="utf-8"):
    (folder / "plant.toml").write_bytes(text.encode(encoding))
    return config.load(folder / "plant.toml")


def test_a_file_from_notepad_is_read_or_its_encoding_is_named(tmp_path):
    assert load(tmp_path, FILE.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, FILE)
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(BadInput, match="saved as UTF-8"):
            load(tmp_path, FILE, encoding)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tags =", "tgas =", "source 1 opcua tgas: there is no such key"),
        ("ns=2;s=TI101", "TI101", "no node id"),
        ("s=V", "s=TI101", "cannot also be read"),
        (', heartbeat = "ns=2;s=H"', "", "heartbeat: Field required"),
        ("opc.tcp://", "opc.tcp://op:s3cret@", "without a user or password"),
        ("kind", 'user = "op"\npassword = "${NOT_SET_HERE}"\nkind', "NOT_SET_HERE is not set"),
        ("kind", 'password = ["s3cret"]\nkind', "password"),
        ('["reactor"]', '["a", "b"]', "must name its `sensor`"),
        ("{value", '{sensor = "other", value', "no source sends its rows"),
        ("kind", 'every = "0s"\nkind', "every"),
        ("kind", f"x = {'[' * 5000}\nkind", "not valid TOML"),
    ],
    ids=range(11),
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message) as error:
        load(tmp_path, FILE.replace(old, new))
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("kind", ["opcua", "mqtt", "sql"])
def test_the_filled_in_file_loads_whatever_the_tags_are_called(service, tmp_path, kind):
    tags = ['a "b" \\ #c', "x'; drop :since", "Füllstand [m³] +"]
    sensor = trained(service, tags)
    text = service.http.get(f"{sensor.path}/connector", params={"kind": kind}).text
    assert "write" not in tomllib.loads(text)["source"][0]
    for key in ("[[source.write]]", "target", "value", "quality", "heartbeat", "topic"):
        text = text.replace(f"# {key}", key)
    loaded = load(tmp_path, text)
    assert (loaded.service, loaded.sensors, loaded.source[0].every) == (
        service.url,
        [sensor.name],
        timedelta(hours=1),
    )
    assert kind == "sql" or (set(loaded.source[0].tags) == set(tags) and len(loaded.writes) == 1)


@pytest.mark.parametrize(
    ("columns", "cursor", "setting", "sent"),
    [
        ("ts a", "ts", None, True),
        ("sampled y changed", "changed", None, False),
        ("taken_at a", "taken_at", None, True),
        ("taken_at y changed", "changed", None, False),
        ("taken_at a changed", "taken_at", "Taken At", True),
        ("id y changed", "changed", None, False),
        ("id time y", "id", None, False),
        ("id a", "id", None, True),
        ("serial a", "serial", None, False),
    ],
)
def test_the_cursor_is_sent_only_where_it_identifies_the_row(columns, cursor, setting, sent):
    row = {name: 1 if name in ("a", "y", "id", "serial") else "2026-03-02 08:00" for name in columns.split()}
    assert _is_time(Table("predict", [row], cursor=cursor), {"time": setting, "id": "id"}) == sent


@given(st.lists(st.sampled_from(["put", "put", "send", "lose the reply", "crash"]), max_size=25))
def test_the_spool_delivers_every_row_once_and_in_order(steps):
    stored, count = {}, 0  # by key, as the service would

    def send(spool, answered):
        if isinstance(waiting := spool.next("s"), Waiting):
            assert stored.setdefault(waiting.key, waiting.table.rows) == waiting.table.rows
            if answered:
                spool.done("s", waiting)
        return waiting

    with TemporaryDirectory() as folder:
        spool = Spool(Path(folder), 1e6)
        for step in steps:
            if step == "put":
                spool.put(["s"], [Table("predict", [{"time": count}], shape="wide")], {"mark": count + 1})
                count = spool.mark("mark")
            elif step == "crash":
                spool.close()
                spool = Spool(Path(folder), 1e6)
            else:
                send(spool, step == "send")
        with closing(spool):
            while send(spool, True):
                pass
            assert spool.sensors() == []
    assert [row["time"] for rows in stored.values() for row in rows] == list(range(count))


def test_the_board_gives_only_a_fresh_and_newest_value():
    def post(age, value, quality="good"):
        fields = dict.fromkeys(("id", "intervals", "state", "probabilities", "version"))
        moment = datetime.now(UTC) - timedelta(seconds=age)
        qualities = {"quality": quality, "qualities": {"y": quality}}
        board.post(
            "s",
            [Prediction(**fields, **qualities, time=moment, values={"y": value}, reasons=[], strategy="")],
            time.time(),
        )
        return board.output("s", None, timedelta(seconds=60)).value

    board = Board()
    assert [post(100, 1), post(30, 2), post(40, 3), post(20, 4, "bad"), post(10, 5), post(-3600, 6)] == [
        None,
        2,
        2,
        None,
        5,
        None,
    ]
