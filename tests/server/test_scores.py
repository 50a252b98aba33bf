"""Errors follow the lab's results, and stand beside the last lab value's on the same ones."""

import pytest
from sqlalchemy import select, update

from adaptsense.server.admin import archives
from adaptsense.server.queries import errors, overview
from adaptsense.storage import tables
from tests.harness import sqlite_only


def at(hour):
    return f"2024-01-{1 + hour // 24:02}T{hour % 24:02}:00:00Z"


def lived(site, hours=range(30, 40), **settings):
    """Each hour's result is its number, so the last lab value is always off by 1."""
    site.create(**settings).send("history", [{"time": at(h), "a": h % 3, "y": h} for h in range(30)])
    return live(site, hours)


def live(site, hours):
    for hour in hours:
        site.work()
        site.send("predict", [{"time": at(hour), "a": hour % 3}])
        if hour != 35:
            result(site, hour, hour)
    site.work()
    return site


def result(site, hour, value):
    site.send("labels", [{"time": at(hour), "y": value}])


def document(site):
    site.work()
    return errors.document(site.service, site.name, None, unless=())[1]


def totals(site):
    """Of the served error and the lane's: how many results, and the sum of their errors."""
    found = document(site)
    own = found["served"], found["strategies"]["last-value"]
    return [(each["rows"], round(each["rows"] * each["mae"]["y"], 6)) for each in own]


PERIOD = {"from": at(32), "to": at(37)}


@pytest.mark.parametrize(
    ("hour", "value", "expected"), [(33, 36, (9, 13)), (33, "WITHDRAWN", (8, 9)), (35, 37, (10, 13))]
)
@pytest.mark.parametrize("bar", [{"exclude": [PERIOD]}, {"exclude": [PERIOD | {"tags": ["y"]}]}])
def test_what_the_lab_says_during_an_exclusion_counts_after_it(site, bar, hour, value, expected):
    lived(site).change(**bar)
    result(site, hour, value)
    site.change(formulas={"double": "2 * a"})
    if value != "WITHDRAWN":
        assert totals(site) == [(9, 10)] * 2
    for _ in range(2):
        site.change(exclude=None)
        assert totals(site) == [expected] * 2
        site.change(**bar)
        assert totals(site) == [expected] * 2


@pytest.mark.parametrize("bar", [{"running": "a > 0"}, {"plausible": {"y": [0, 35.5]}}, {"missing": [36]}])
@sqlite_only
def test_the_same_holds_for_whatever_else_bars_a_result(site, bar):
    lived(site).change(**bar)
    result(site, 36, 37)
    site.change(**dict.fromkeys(bar))
    assert totals(site) == [(9, 11)] * 2


@sqlite_only
def test_a_row_that_is_deleted_during_an_exclusion_leaves_the_errors(site):
    lived(site).change(exclude=[PERIOD], label_tolerance="1min")
    site.delete_rows(start=at(33), end="2024-01-02T09:30:00Z")
    site.change(exclude=None)
    assert totals(site) == [(8, 9)] * 2


def backfilled(site, **settings):
    """The backfill's results leap about, and the live ones rise by 1 an hour."""
    lived(site, (), **settings)
    site.send("batches", [{"time": at(h), "a": 0, "y": 40 - 9 * (h % 2 == 0)} for h in range(30, 40)])
    return live(site, range(40, 52))


def test_the_last_lab_value_is_scored_on_the_served_results(site):
    found = document(backfilled(site))
    served, last = found["served"], found["served"]["last_value"]
    assert (last["rows"], last["mae"]) == (served["rows"], served["mae"]) == (12, {"y": 11 / 12})
    assert found["strategies"]["last-value"]["mae"]["y"] > 2
    sensor = overview.describe(site.service, site.name)
    assert sensor["served"]["last_value"] == sensor["verdict"]["recent"]["last_value"] == last
    result(site, 45, 47)  # the value that was known at hour 46 stays 45
    assert document(site)["served"]["last_value"]["mae"] == {"y": 13 / 12}


@sqlite_only
def test_the_last_lab_value_needs_no_lane_and_no_worker(site):
    lived(site, (), strategies=["auto"], auto={"search": False}, limits={"y": [0, 30.5]})
    for hour in (30, 31, 32):
        site.send("predict", [{"time": at(hour), "a": 0}])
        result(site, hour, hour)
    last = document(site)["served"]["last_value"]
    assert (last["mae"], last["error_rate"]) == ({"y": 1}, 1 / 3)


def test_a_sensor_from_before_the_last_lab_value_was_kept_gets_it(site, tmp_path):
    wanted = document(backfilled(site))["served"]
    with site.service.database.write() as connection:
        for table, key in ((tables.sensors, "id"), (tables.batches, "number")):
            for place, served in connection.execute(select(table.c[key], table.c.served)).all():
                old = served and {name: own for name, own in served.items() if name != "last_value"}
                connection.execute(update(table).where(table.c[key] == place).values(served=old))
    archives.save_sensor(site.service, site.name, tmp_path / "saved")
    archives.import_sensor(site.service, "test", tmp_path / "saved", "copy", models=True)
    assert document(site.named("copy"))["served"] == wanted
    assert document(live(site, [52]))["served"]["last_value"]["rows"] == 13
