"""Errors follow the lab's results, and stand beside the last lab value's on the same ones."""

import pytest

from adaptsense.service.queries import errors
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
