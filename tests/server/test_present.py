"""A row that is stamped ahead does not hide the rows that come after it."""

import pytest

from adaptsense.domain.data import SECOND
from adaptsense.domain.times import iso
from adaptsense.server.queries import overview, tag_health
from adaptsense.storage.database import now
from tests.harness import sqlite_only
from tests.server.test_trust import X, Y

STEP = 300 * SECOND


class Plant:
    """Five-minute rows, of which `end` is at the wall clock's time."""

    def __init__(self, site, end):
        self.site, self.zero = site, now() // SECOND * SECOND - end * STEP
        site.create(strategies=["auto"], auto={"search": False})
        site.send("history", [self.row(row) | {"y": Y[row]} for row in range(20, 400)])
        site.work()

    def at(self, row):
        return iso(self.zero + int(row * STEP))

    def row(self, row):
        return {"time": self.at(row), "a": X[row, 0], "b": X[row, 1]}

    def send(self, *rows, **cells):
        for row in rows:
            self.site.send("predict", [self.row(row) | cells])

    def details(self):
        return overview.describe(self.site.service, self.site.name)


@pytest.mark.parametrize("end", [411, 10**5, -(10**2)], ids=["live", "past", "future"])
def test_a_freeze_shows_behind_a_row_that_is_stamped_ahead(site, end):
    plant = Plant(site, end)
    plant.send(400, 424)
    received = plant.details()["row_received"]
    plant.send(*range(401, 412), a=X[400, 0])
    sensor = plant.details()
    assert (sensor["latest"]["time"], sensor["row_received"] > received) == (plant.at(411), True)
    assert "a is frozen" in sensor["verdict"]["text"]
    assert tag_health.tag_health(site.service, site.name)["tags"][0]["faults"] == ["frozen"]
    (what_if,) = site.send("predict", [{"a": X[400, 0], "b": 0}], dry_run=True)["predictions"]
    assert what_if["time"] == plant.at(412)
    assert site.send("labels", [{"time": plant.at(412.2), "y": Y[412]}])["labels"]["waiting"] == 1
    plant.send(*range(412, 427))
    sensor = plant.details()
    assert (sensor["latest"]["time"], sensor["waiting"]) == (plant.at(426), 0)


@sqlite_only
def test_any_number_of_rows_ahead_of_the_wall_clock_do_not_count(site):
    plant = Plant(site, 401)
    site.send("predict", [plant.row(row) for row in range(402, 680)])
    plant.send(401)
    assert plant.details()["latest"]["time"] == plant.at(401)


@pytest.mark.parametrize(("end", "late"), [(410, 402), (10**5, 407), (10**5, 3)])
@sqlite_only
def test_a_late_row_is_not_the_latest(site, end, late):
    plant = Plant(site, end)
    plant.send(400, 406, 408, 409, 410, late)
    assert plant.details()["latest"]["time"] == plant.at(410)
