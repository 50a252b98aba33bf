"""Long data whose time has been used before, as after a clock was set back."""

import pytest


def lines(*readings):
    return "\n".join(["time,tag,value", *(f"2026-03-02T08:{at}Z,{tag},{x}" for at, tag, x in readings)])


def stored(sensor):
    return [list(row["tags"].values()) for row in sensor.get("rows", raw=True)["rows"]]


def polled(service, **settings):
    sensor = service.sensor(**settings)
    sensor.post("history", lines(("00:00", "a", 0), ("00:00", "b", 0), ("00:00", "y", 1)))
    sensor.settle()
    for minute in range(1, 6):
        sensor.predict(lines((f"0{minute}:00", "a", minute), (f"0{minute}:00", "b", minute)))
    return sensor


@pytest.mark.parametrize("call", ["predict", "batches"])
@pytest.mark.parametrize(
    ("settings", "at"),
    [({}, "02:00"), ({}, "05:00"), ({"interval": "1min"}, "01:40"), ({"interval": "1min"}, "05:00")],
)
def test_it_replaces_no_reading(each_service, call, settings, at):
    sensor = polled(each_service, **settings)
    before = stored(sensor), sensor.get("predictions")
    reply = sensor.post(call, lines((at, "a", 77), (at, "b", 88)))
    assert ["already stored with other values" in each["reason"] for each in reply["rejected"]] == [True]
    sensor.post(call, lines((at, "a", "Bad Input")))
    assert (stored(sensor), sensor.get("predictions")) == before
    sensor.predict(lines(("05:30", "b", 6)))
    assert stored(sensor)[-1] == [5, 6]  # nor is the rejected reading carried forward


def test_late_and_resent_readings_still_fill_gaps(service):
    sensor = polled(service, on_change=True)
    sensor.predict(lines(("06:00", "a", 6), ("07:00", "a", "Bad Input"), ("08:00", "a", 8)))
    late = lines(("02:00", "a", 2), ("06:00", "b", 66), ("07:00", "a", 7))
    assert sensor.post("predict", late)["rejected"] == []
    assert stored(sensor)[6:8] == [[6, 66], [7, 5]]


@pytest.mark.parametrize("ahead", [[], [("50:00", "a", 9)]], ids=["in order", "after a time too far ahead"])
def test_a_later_reading_replaces_an_earlier_one_on_its_grid_time(service, ahead):
    sensor = polled(service, interval="1min")
    for reading in [*ahead, ("05:10", "a", 6), ("05:40", "a", 7)]:
        assert sensor.post("predict", lines(reading))["rejected"] == []
    assert stored(sensor)[6] == [7, 5]
