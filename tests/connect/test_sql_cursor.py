"""Whatever rows SQLite, PostgreSQL and MariaDB have are read once, or the connector says why not."""

import hashlib
import json
import logging
import re
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import make_url, text

from adaptsense.connect.config import Config
from adaptsense.connect.sources import Finding, Hub, identity
from adaptsense.connect.sql import SqlLink, database, link
from adaptsense.domain.problems import BadInput
from tests.connect.databases import Lims
from tests.harness import until

MANUAL = (Path(__file__).parents[2] / "docs" / "connector.md").read_text()
ALL = "select * from readings where :since is null or ts >= :since"
NOON = datetime(2025, 1, 15, 12)
AUTUMN = datetime(2025, 10, 26)  # in Berlin, 02:00 came at midnight UTC and again an hour later


def only(*kinds):
    return pytest.mark.parametrize("lims", kinds, indirect=True)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def lims(request, tmp_path):
    if request.param == "sqlite":
        return Lims(f"sqlite:///{tmp_path}/lims.db")
    return Lims(request.getfixturevalue(request.param).new_database())


@pytest.fixture(autouse=True)
def whole_log(caplog):
    caplog.set_level(logging.INFO, "adaptsense.connect")


class Reader:
    """A source, and the sink that it fills. Marks pass through JSON, as in the spool."""

    def __init__(self, url, query=ALL, cursor="ts", sensors=("s",), **more):
        source = {"kind": "sql", "sensors": sensors, "url": url, "query": query, "cursor": cursor, **more}
        config = Config.model_validate({"service": "http://127.0.0.1:1", "source": [source]})
        self.link = SqlLink(config.source[0], Hub(config, Path(), Path()))
        self.marks, self.tables, self.full = {}, [], set()

    def mark(self, source):
        return json.loads(self.marks.get(source, "null"))

    def put(self, sensors, tables, marks, due=0):
        if tables and self.full >= set(sensors):
            return list(sensors)
        self.tables += tables
        self.marks |= {key: json.dumps(mark) for key, mark in marks.items()}
        return []

    def poll(self):
        """The readings of `a` that it sends."""
        self.tables = []
        self.link.read_past(self, timedelta())
        return [row["a"] for table in self.tables for row in table.rows]

    def faults(self):
        return " ".join(each.text for each in self.link.check() if isinstance(each, Finding) and not each.ok)


def readings(lims, kind=None):
    """Makes the table. Returns a function that adds rows of a cursor's value and a reading."""
    lims(f"create table readings (ts {kind or lims.time}, a integer)")

    def add(*rows):
        values = (f"({'null' if ts is None else repr(str(ts))}, {a})" for ts, a in rows)
        lims(f"insert into readings values {', '.join(values)}")

    return add


def minute(number):
    return NOON + timedelta(minutes=number)


@pytest.mark.parametrize("limit", ["", " order by ts limit 2"])
def test_a_row_in_the_future_hides_no_other(lims, limit, caplog):
    add, reader = readings(lims), Reader(lims.url, ALL + limit)
    add((minute(0), 0), ("2072-01-01 00:00:00", 72), ("2073-01-01 00:00:00", 73))
    assert reader.poll() == [0, 72, 73]
    add((minute(1), 1), (minute(2), 2), (minute(3), 3))
    assert reader.poll() == [1, 2, 3]
    assert reader.poll() == []
    assert "2073-01-01 00:00:00, which is in the future" in caplog.text
    assert "in the future" in reader.faults()
    lims("delete from readings where a > 70")
    add((minute(4), 4))
    assert reader.poll() == [4]
    assert "the cursor: works again" in caplog.text
    assert reader.faults() == ""


@pytest.mark.parametrize("spelling", ["local", "seconds", "milliseconds"])
def test_so_does_none_that_is_only_hours_ahead(lims, spelling):
    def at(hours):
        moment = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=hours)
        if spelling == "local":
            return (moment - timedelta(hours=8)).replace(tzinfo=None)
        return int(moment.timestamp()) * (1 if spelling == "seconds" else 1000)

    add = readings(lims, None if spelling == "local" else "bigint")
    reader = Reader(lims.url, options={"zone": "-08:00"})
    add((at(-2), 0), (at(3), 9))
    assert reader.poll() == [0, 9]
    add((at(-1), 1))
    assert reader.poll() == [1]


def test_a_mistyped_serial_number_is_forgotten_with_its_row(lims):
    add, reader = readings(lims, "integer"), Reader(lims.url)
    add((1, 1), (2, 2), (99999, 9))
    assert reader.poll() == [1, 2, 9]
    add((3, 3))
    lims("delete from readings where a = 9")
    assert reader.poll() == [3]


def test_marks_of_release_0_2_0_go_on(lims):
    add, reader = readings(lims), Reader(lims.url)
    add((minute(0), 0), (minute(1), 1), (minute(1), 2), (minute(2), 3))
    url = make_url(lims.url)._replace(username=None)
    key = identity(f"{url} (rows)", ALL, "ts", "s")
    since = str(minute(1)) if lims.kind == "sqlite" else minute(1)
    seen = [hashlib.blake2b(repr((since, 1)).encode(), digest_size=8).hexdigest() + "1"]
    reader.marks[key] = json.dumps({"since": [type(since).__name__, str(since)], "seen": seen})
    assert reader.poll() == [2, 3]
    reader.marks[key] = json.dumps({"since": [type(since).__name__, "2072-01-01 00:00:00"], "seen": []})
    assert reader.poll() == [0, 1, 2, 3]


@pytest.mark.parametrize("limit", [" order by ts limit 3", " limit 3 -- limit 9", " order by ts, a limit 1;"])
def test_a_limit_loses_no_row(lims, limit):
    add, reader = readings(lims), Reader(lims.url, ALL + limit)
    add((minute(5), 50), *((minute(1), a) for a in range(10)), (minute(7), 70), (minute(0), -1))
    assert sorted(reader.poll()) == [-1, *range(10), 50, 70]
    add(*((minute(7), a) for a in range(71, 80)))
    assert sorted(reader.poll()) == list(range(71, 80))
    assert reader.poll() == []
    assert reader.faults() == ""


def test_a_limit_that_cannot_be_raised_is_reported(lims, caplog):
    add, reader = readings(lims), Reader(lims.url, f"select * from ({ALL} order by ts, a limit 3) page")
    add((minute(0), 0), *((minute(1), a) for a in range(1, 6)), (minute(2), 6))
    assert reader.poll() + reader.poll() == [0, 1, 2, 3]
    assert "never gets past ts = 2025-01-15 12:01:00" in caplog.text
    assert "never gets past" in reader.faults()
    lims("delete from readings where a in (1, 2, 3)")
    assert reader.poll() == [4, 5, 6]
    assert "the cursor: works again" in caplog.text


@only("sqlite")
def test_a_sensor_that_was_full_catches_up_alone(lims):
    add, reader = readings(lims), Reader(lims.url, f"{ALL} order by ts limit 2", sensors=["s", "t"])
    add(*((minute(a), a) for a in range(5)))
    reader.full = {"t"}
    assert reader.poll() == [0, 1, 2, 3, 4]
    reader.full = set()
    assert reader.poll() == [0, 1, 2, 3, 4]
    assert reader.poll() == []


def night(spelling):
    """Rows ten minutes apart, from 01:30 to 04:20 in Berlin."""
    for number in range(-3, 21):
        offset = 2 if number < 6 else 1
        local = AUTUMN + timedelta(minutes=10 * number, hours=offset)
        yield (f"{local}+0{offset}:00" if spelling == "offset" else local), number


@pytest.mark.parametrize(
    ("lims", "limit", "polls"),
    [
        ("sqlite", "", range(1, 25)),
        ("sqlite", " order by ts, a limit 3", [7, 11, 24]),
        ("postgres", " order by ts, a limit 3", [24]),
        ("postgres", "", [9, 10, 12, 24]),
        ("mariadb", "", [6, 24]),
    ],
    indirect=["lims"],
)
def test_both_passes_of_a_local_autumn_hour_get_their_times(lims, limit, polls, service):
    add, rows = readings(lims), list(night("local"))
    reader, sensor = Reader(lims.url, ALL + limit), service.sensor(zone="Europe/Berlin")
    for start, end in zip([0, *polls], polls, strict=False):
        add(*rows[start:end])
        reader.poll()
        for table in reader.tables:
            assert sensor.post("history", table.rows, more=True)["rejected"] == []
    stored = [(datetime.fromisoformat(row["time"]), row["tags"]["a"]) for row in sensor.get("rows")["rows"]]
    assert stored == [(AUTUMN.replace(tzinfo=UTC) + timedelta(minutes=10 * a), a) for _, a in rows]


@only("sqlite", "postgres")
@pytest.mark.parametrize("at_once", [1, 24])
def test_times_with_offsets_pass_the_autumn_hour(lims, at_once):
    if lims.kind == "postgresql":
        lims(f"alter database {lims.engine.url.database} set timezone = 'Europe/Berlin'")
    add = readings(lims, "text" if lims.kind == "sqlite" else "timestamptz")
    reader, rows, sent = Reader(lims.url, f"{ALL} order by ts limit 2"), list(night("offset")), []
    for start in range(0, len(rows), at_once):
        add(*rows[start : start + at_once])
        sent += reader.poll()
    assert sorted(sent) == [a for _, a in rows]


def manuals_queries(kind):
    """Those of its files, and those of its block of SQL that are for any database or for this kind."""
    name = {"sqlite": "SQLite", "postgresql": "PostgreSQL", "mariadb": "MariaDB"}[kind]
    block = "".join(re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL))
    named = re.findall(r"-- (.*)\n((?:[^-\n].*\n)+)", block)
    return re.findall(r'^query = "(.*)"', MANUAL, re.MULTILINE) + [
        query for title, query in named if name in title or "any database" in title
    ]


def test_the_manuals_queries(lims):
    queries = manuals_queries(lims.kind)
    assert len(queries) == 3
    for query in queries:
        lims("drop table if exists results")
        lims(f"create table results (changed {lims.time}, a integer)")
        reader = Reader(lims.url, query, "changed")
        assert reader.poll() == []
        lims(f"insert into results values ('{minute(0)}', 0), ('{minute(9)}', 1)")
        assert reader.poll() == [0, 1]
        lims(f"insert into results values ('{minute(7)}', 2), ('{minute(9)}', 3), ('{minute(10)}', 4)")
        assert reader.poll() == ([2, 3, 4] if "minute" in query else [3, 4])
        assert reader.poll() == []
        assert reader.faults() == ""


@only("postgres")
def test_looking_back_further_than_a_limit_reaches(lims):
    add = readings(lims, "timestamptz")
    reader = Reader(lims.url, f"{ALL} - interval '5 minutes' order by ts limit 2")
    add(*((minute(a), a) for a in range(12)))
    assert reader.poll() == list(range(12))
    assert reader.poll() == []


def test_a_query_that_forgets_the_null_is_reported(lims, caplog):
    readings(lims)((minute(0), 0))
    reader = Reader(lims.url, "select * from readings where ts >= :since")
    assert reader.poll() == []
    assert "add `:since is null or`" in caplog.text
    assert "add `:since is null or`" in reader.faults()


def test_a_cursor_that_is_no_time_stops_nothing(lims, monkeypatch):
    monkeypatch.setattr(link, "LOOK_AGAIN_SECONDS", 0)
    odd = {"sqlite": "n/a", "postgresql": "infinity", "mariadb": "0000-00-00 00:00:00"}[lims.kind]
    add, reader = readings(lims), Reader(lims.url, f"{ALL} order by ts is not null, ts limit 2")
    add((odd, -1), (odd, -2), (None, -3), (minute(0), 0))
    assert sorted(reader.poll()) == [-3, -2, -1, 0]
    add((minute(1), 1))
    assert reader.poll() == [1]
    assert [what for what, *_ in reader.link.troubles.lasting()] == ["rows without a cursor"]
    assert "ts is empty or unusable" in reader.faults()
    lims("delete from readings where a < 0")
    assert reader.poll() == []
    assert reader.link.troubles.lasting() == []


def test_a_locked_table_is_named(lims, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.1 if lims.kind == "postgresql" else 0)
    readings(lims)((minute(0), 0))
    reader = Reader(lims.url)
    lock = {
        "sqlite": "begin exclusive",
        "postgresql": "lock readings",
        "mariadb": "lock tables readings write",
    }
    with lims.engine.connect() as holder:
        holder.execute(text(lock[lims.kind]))
        with pytest.raises(BadInput, match="is locked"):
            reader.poll()
    assert reader.poll() == [0]


def endless(lims, select):
    if lims.kind == "sqlite":
        return f"with recursive n(a) as (select 1 union all select a + 1 from n) select {select} from n"
    series = "(select generate_series(1, 10000000000) a) n"
    if lims.kind == "mariadb":
        series = "(select seq a from seq_1_to_10000000000) n"
    return f"select {select} from {series}"


def test_a_slow_query_is_reported_and_then_ended(lims, monkeypatch, caplog):
    monkeypatch.setattr(database, "SLOW_SECONDS", 0.1)
    readings(lims)
    threads = set(threading.enumerate())
    with pytest.raises(BadInput, match="or raise `timeout`"):
        Reader(lims.url, endless(lims, "sum(a % 7) as a"), None, timeout="0.5s").poll()
    assert "no answer for over 0.1 s" in caplog.text
    until(lambda: set(threading.enumerate()) <= threads, 30, "the database to end the query")


def test_a_huge_result_is_refused_before_it_is_loaded(lims, monkeypatch):
    monkeypatch.setattr(database, "MAX_CELLS", 5000)
    readings(lims)
    with pytest.raises(BadInput, match="over 5,000 cells"):
        Reader(lims.url, endless(lims, "a"), None, timeout="30s").poll()


@pytest.mark.parametrize(
    ("scheme", "advice"),
    [
        ("mariadb+mysqldb", "pip install mysqlclient"),
        ("mysql+mysqlconnector", "pip install mysql-connector-python"),
        ("mssql", "pip install pyodbc"),
        ("nosuch", "nosuch:// is unknown"),
    ],
)
def test_a_missing_driver_is_named_as_pip_knows_it(scheme, advice, mariadb):
    with pytest.raises(BadInput, match=advice):
        Reader(f"{scheme}://reader@127.0.0.1:{mariadb.port}/lims").poll()
