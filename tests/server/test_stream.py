"""The stream through the service: several processes, late rows, pins, and a drifting instrument."""

from copy import copy

import numpy as np
import pytest

from adaptsense.server.admin import pinning
from adaptsense.server.context import Service
from adaptsense.server.queries import overview, tag_health
from adaptsense.server.queries.stored_data import Selection
from tests.harness import sqlite_only
from tests.quality.test_stream import plant

START = np.datetime64("2026-01-01T00:00")


def table(x, rows, y=None):
    return [
        {"time": f"{START + row}Z", **{f"x{tag + 1}": value for tag, value in enumerate(x[row].tolist())}}
        | ({"y": y[row]} if y is not None and y[row] == y[row] else {})
        for row in rows
    ]


def started(site, x, y, history):
    site.create(strategies=["auto"], auto={"search": False}).send("history", table(x, range(history), y))
    site.work()
    return site


def other_process(site):
    other = copy(site)
    other.service = Service(site.service.installation, site.service.database, site, site.service.engine)
    return other


def answers(site, x, rows, **flags):
    found = site.send("predict", table(x, rows), **flags)["predictions"]
    return [(round(each["values"]["y"], 9), each["quality"], each["reasons"]) for each in found]


def test_two_processes_that_take_turns_answer_as_one_request_does(site):
    x, y, _ = plant(1140, 10, memory=20)
    x[1010:1100, 0], x[1060:, 1] = x[1010, 0], x[1060:, 1] + 3
    processes = [started(site, x, y, 1000), other_process(site)]
    together = answers(other_process(site), x, range(1000, 1140), dry_run=True)
    assert [answers(processes[row // 3 % 2], x, [row])[0] for row in range(1000, 1140)] == together
    assert together[5][1] == "good" and "x1 is frozen" in together[50][2]


@pytest.mark.parametrize("change", ["late row", "correction"])
@sqlite_only
def test_a_change_to_earlier_rows_reaches_every_process(site, change):
    x, y, _ = plant(1040, 10, memory=200)
    other = other_process(started(site, x, y, 1000))
    x[1010:, 0] += 2
    smooth = x.copy()
    smooth[1010:1020, 0] -= np.linspace(2, 0, 10)
    answers(site, x, [row for row in range(1000, 1030) if change == "correction" or not 1010 <= row < 1020])
    before = answers(site, x, [1030], dry_run=True)
    if change == "correction":
        other.correct(table(smooth, range(1010, 1020)))
    else:
        answers(other, smooth, range(1010, 1020))
    assert before != answers(site, x, [1030]) == answers(other_process(site), x, [1030], dry_run=True)


@sqlite_only
def test_the_lab_settles_a_step_for_a_pinned_version(site):
    x, y, _ = plant(2100, 20, memory=2000)
    x[2010:, 1], y[2010:] = x[2010:, 1] + 0.9, y[2010:] - 0.63
    pinning.pin(started(site, x, y, 2000).service, "test", site.name, None, 1)
    stepped = []
    for first in range(2000, 2100, 20):
        stepped.append(
            "x2 is off by a step that nothing explains" in answers(site, x, range(first, first + 20))[-1][2]
        )
        site.send("labels", [{"time": f"{START + first + 19}Z", "y": y[first + 19]}])
        site.work()
    assert (stepped[0], stepped[-1]) == (True, False)


@sqlite_only
def test_a_drift_is_a_finding_with_its_tag_size_and_start(site):
    x, y, _ = plant(3200, 20, twins=True)
    x[2200:, 0] += np.linspace(0, 1, 1000)
    answers(started(site, x, y, 2000), x, range(2000, 3200))
    (finding,) = [
        f for f in overview.describe(site.service, site.name)["verdict"]["findings"] if f["topic"] == "drift"
    ]
    assert finding["text"].startswith("x1 has drifted since about 2026-01-02T1")
    assert "drifting" in tag_health.tag_health(site.service, site.name)["tags"][0]["faults"]
    trends = tag_health.trends(site.service, site.name, ["x1", "x4"], Selection())["tags"]
    assert (trends["x1"]["drift"]["size"], trends["x4"]["drift"]) == (pytest.approx(1, abs=0.15), None)
