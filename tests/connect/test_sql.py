"""The connector between a lab's or historian's database and a real service."""

from datetime import datetime, timedelta

import pytest
from sqlalchemy import NullPool, create_engine, text

from tests.connect.databases import Lims
from tests.connect.parts import START, Connector, iso, live_rows, trained
from tests.harness import sqlite_only, until


def sampled(hour):
    return iso(START + 3600 * hour)


def moment(second):
    return iso(START + 3600 * 39 + 60 + second)


@pytest.fixture
def lims(tmp_path, database_url):
    """Runs a statement. Its `url` is the one for the connector's file."""
    own = (database_url or f"sqlite:///{tmp_path}/lims.db").replace("postgresql:", "postgresql+psycopg:")
    engine = create_engine(own, poolclass=NullPool)

    def run(statement, **values):
        with engine.begin() as connection:
            connection.execute(text(statement), values)

    run.url = database_url or "sqlite:///lims.db"
    return run


def source(lims, sensor, send, table, cursor, more=""):
    return f"""[[source]]
kind = "sql"
sensors = ["{sensor.name}"]
send = "{send}"
every = "0.2s"
url = "{lims.url}"
query = "select * from {table} where :since is null or {cursor} >= :since"
cursor = "{cursor}"
{more}
"""


def test_corrections_and_results_that_share_the_cursor(lims, service, tmp_path):
    sensor = trained(service)
    lims("create table results (sampled timestamptz, analyte text, value numeric, changed timestamp)")

    def report(hour, value, changed):
        lims(f"insert into results values ('{sampled(hour)}', 'y', {value}, '2026-01-0{changed} 08:00:00')")

    def shows(*values):
        until(
            lambda: (
                [label["value"] for label in sensor.get("labels")["labels"]][: len(values)] == list(values)
            ),
            30,
        )

    report(0, 2.52, 2)
    report(0, 2.51, 1)  # an older entry for the same sample
    with Connector(tmp_path, service, source(lims, sensor, "labels", "results", "changed")) as connector:
        assert "it also works with :since" in connector.run("--check")[1]
        shows(2.52, 2.5)
        report(1, 2.48, 2)
        shows(2.52, 2.48)
        connector.kill()
        lims("update results set value = 2.49, changed = '2026-01-03 08:00:00' where value = 2.48")
        connector.start()
        shows(2.52, 2.49)
        assert "another connector is using" in connector.run()[1]
    assert sensor.get()["batches"] == 3


def test_rows_are_corrected_and_a_refused_table_blocks_nothing(postgres, service, tmp_path):
    sensor, url = trained(service), postgres.new_database()
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)

    def lims(statement):
        with engine.begin() as connection:
            connection.execute(text(statement))

    def add(number, time=None):
        lims(f"insert into readings values ('{time or moment(number)}', {number}, 1, {number})")

    lims.url = url
    lims("create table readings (taken text, a float8, b float8, serial int)")
    add(0)
    with Connector(
        tmp_path, service, source(lims, sensor, "rows", "readings", "serial", "corrections = true")
    ) as connector:
        until(lambda: live_rows(sensor), 30)
        add(1, "3/2/26 08:00")
        connector.says("a table was refused")
        lims("alter table readings rename to away")
        connector.says("does not exist")
        lims("alter table away rename to readings")
        add(2)
        until(lambda: len(live_rows(sensor)) == 2, 30)
        lims("update readings set b = 6, serial = 3 where serial = 0")
        until(lambda: live_rows(sensor)[0]["tags"]["b"] == 6, 30)
    assert [row["tags"] for row in live_rows(sensor)] == [{"a": 0, "b": 6}, {"a": 2, "b": 1}]
    (file,) = (connector.state / "refused").iterdir()
    assert sensor.post("predict", file.read_bytes(), day_order="dmy")["predictions"][0]["time"].startswith(
        "2026-02-03"
    )


def test_a_full_buffer_leaves_rows_in_the_database(lims, service, tmp_path):
    sensor = trained(service)
    lims("create table readings (ts timestamptz, a float8, b float8)")
    for number in range(30):
        lims(f"insert into readings values ('{moment(number)}', {number}, 1)")
    file = "buffer_mb = 0.001\n" + source(lims, sensor, "rows", "readings", "ts").replace(
        ':since"', ':since order by ts limit 3"'
    )
    with Connector(tmp_path, service, file, ADAPTSENSE_API_KEY="not-yet-valid") as connector:
        connector.says("it is full")
        connector.says("401")
        assert "not-yet-valid" not in connector.log.read_text()
    with Connector(tmp_path, service, file):
        until(lambda: len(live_rows(sensor)) == 30, 40)
    assert [row["tags"]["a"] for row in live_rows(sensor)] == list(range(30))


@sqlite_only
def test_long_rows_are_corrected_in_every_tag(lims, service, tmp_path):
    sensor = trained(service)
    lims("create table readings (time text, tag text, value float8, serial int)")
    lims(f"insert into readings values ('{moment(0)}', 'a', 1, 0), ('{moment(0)}', 'b', 2, 0)")
    file = source(lims, sensor, "rows", "readings", "serial", "corrections = true")
    with Connector(tmp_path, service, file):
        until(lambda: live_rows(sensor), 30)
        lims("update readings set value = value + 5, serial = 1")
        until(lambda: live_rows(sensor)[0]["tags"]["a"] == 6, 30)
    assert [row["tags"] for row in live_rows(sensor)] == [{"a": 6, "b": 7}]


def test_a_reading_that_becomes_null_is_removed(postgres, mariadb, service, tmp_path):
    """The wide tables have local times, which a correction must read in the source's zone too."""
    urls = f"sqlite:///{tmp_path}/lims.db", postgres.new_database(), mariadb.new_database()
    databases, long = {trained(service): Lims(url) for url in urls}, trained(service)
    local = f"{datetime.fromisoformat(moment(0)) + timedelta(hours=2):%Y-%m-%d %H:%M:%S}"
    file = ""
    for sensor, lims in databases.items():
        lims(f"create table wide (time {lims.time}, a float8, b float8, quality text, n int)")
        lims(f"insert into wide values ('{local}', 1, 2, null, 0)")
        file += source(lims, sensor, "rows", "wide", "n", 'corrections = true\noptions = {zone = "+02:00"}')
    lims("create table tall (time text, tag text, value float8, n int)")
    lims(f"insert into tall values ('{moment(0)}', 'a', 1, 0), ('{moment(0)}', 'b', 2, 0)")
    file += source(lims, long, "rows", "tall", "n", "corrections = true")

    def show(sensors, **tags):
        until(lambda: all([row["tags"] for row in live_rows(each)] == [tags] for each in sensors), 30, tags)

    with Connector(tmp_path, service, file):
        show([*databases, long], a=1, b=2)
        lims("update tall set value = null, n = 1 where tag = 'b'")
        show([long], a=1, b=None)
        for change, tags in (("b = null", {"a": 1, "b": None}), ("a = null, b = 7", {"a": None, "b": 7})):
            for each in databases.values():
                each(f"update wide set {change}, n = n + 1")
            show(databases, **tags)
