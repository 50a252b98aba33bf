"""The list of lab results: its pages from the newest back, and what it calls unused."""

import pytest


def at(minute):
    return f"2026-03-02T{minute // 60:02}:{minute % 60:02}:00Z"


@pytest.fixture
def sensor(each_service):
    limits = {"a": [1, 2], "b": [1, 2]}
    sensor = each_service.sensor(targets=["a", "b"], task="classify", limits=limits, running="x > 0")
    sensor.post("history", [{"time": at(10 * row), "id": f"r{row}", "x": row} for row in range(8)], more=True)
    sensor.post("history", [{"time": at(10 * row), "a": row, "b": row} for row in range(6)])
    return sensor


def test_pages_lead_back_through_equal_and_absent_times(sensor):
    sensor.post("labels", [{"id": f"later{number}", "a": 1, "b": 1} for number in range(2)])
    pages = [sensor.get("labels", newest=True, limit=3)]
    while pages[-1]["next"]:
        pages.append(sensor.get("labels", newest=True, limit=3, after=pages[-1]["next"]))
    listed = [label for page in pages[::-1] for label in page["labels"]]
    assert len(listed) == 16
    assert listed == sensor.get("labels")["labels"]


def test_a_result_that_makes_no_label_says_why(sensor):
    sensor.post("labels", [{"time": at(minute), "a": 1.5} for minute in (12, 25, 60)])
    sensor.change(exclude=[{"from": at(20), "to": at(21)}])
    unused = {label["time"]: label["unused"] for label in sensor.get("labels", target="a")["labels"]}
    assert {time: reason for time, reason in unused.items() if reason} == {
        at(0): "not running",
        at(10): "superseded",
        at(20): "excluded",
        at(25): "excluded",
        at(60): "incomplete",
    }
