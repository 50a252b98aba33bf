"""Lab results: late, sparse, out of order, resent, corrected, withdrawn, or ahead of their row."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.plants import as_rows, drifting

START = datetime(2026, 3, 1, tzinfo=UTC)


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def rows(first, last):
    return [{"time": at(minute), "a": minute % 17, "b": minute % 5} for minute in range(first, last)]


def results(*pairs):
    return [{"time": at(minute), "y": value} for minute, value in pairs]


@pytest.fixture
def sensor(each_service):
    """Ten minutes of history whose last label is 1, then live rows up to minute 19."""
    sensor = each_service.sensor(time="time", plausible={"y": [0, 100]})
    sensor.post("history", [row | {"y": 1} for row in rows(0, 10)])
    sensor.settle()
    sensor.predict(rows(10, 20))
    return sensor


def mae(sensor):
    errors = sensor.settle()
    lane = errors["strategies"]["last-value"]
    assert (errors["served"]["rows"], errors["served"]["mae"]) == (lane["rows"], lane["mae"])
    return lane["rows"], lane["mae"] and lane["mae"]["y"]


def latest(sensor):
    sensor.settle()
    return sensor.predict(rows(999, 1000), dry_run=True)[0]["values"]["y"]


def test_a_late_label_is_scored_by_the_version_that_its_row_saw(sensor):
    sensor.post("labels", results((15, 5)))
    sensor.post("labels", results((12, 3)))
    assert mae(sensor) == (2, (4 + 2) / 2)
    assert latest(sensor) == 5


def test_a_resend_changes_nothing(sensor):
    assert sensor.post("labels", results((12.5, 3), (15, 5)))["batch"] == 1
    before = sensor.settle()
    receipt = sensor.post("labels", results((15, 5), (12.5, 3)))
    assert (receipt["batch"], receipt["labels"]["unchanged"]) == (None, 2)
    assert sensor.settle() == before


def test_a_correction_rescores_its_batch_and_stays_on_record(sensor):
    sensor.post("labels", results((15, 50)))
    sensor.post("labels", results((12, 2)))
    cursor = sensor.settle()["cursor"]
    assert sensor.post("labels", results((15, 5)))["labels"]["corrected"] == 1
    assert mae(sensor) == (2, (4 + 1) / 2)
    assert latest(sensor) == 5
    changed = sensor.get("errors", since=cursor)["strategies"]["last-value"]["batches"]
    assert [(batch["batch"], batch["mae"]) for batch in changed] == [(1, {"y": 4}), (3, None)]
    record = sensor.get("labels", revisions=True, **{"from": at(15)})["labels"]
    assert [(label["value"], label["status"]) for label in record] == [(50, "replaced"), (5, "matched")]


def test_a_correction_by_id_revises_a_label_sent_by_time(sensor):
    sensor.post("labels", results((15.5, 50)))
    (label,) = sensor.get("labels", **{"from": at(15)})["labels"]
    sensor.post("labels", [{"id": label["id"], "y": 5}])
    assert mae(sensor) == (1, 4)


def test_a_correction_beside_a_newer_label_keeps_the_newer_one_last(sensor):
    sensor.post("labels", results((12, 5)))
    sensor.post("labels", results((12, 7), (15, 5)))
    assert latest(sensor) == 5


def test_a_withdrawal_leaves_the_errors_and_the_model(sensor):
    sensor.post("labels", results((12, 3), (15, 50)))
    assert sensor.post("labels", results((15, "withdrawn")))["labels"]["withdrawn"] == 1
    assert mae(sensor) == (1, 2)
    assert latest(sensor) == 3


def test_a_label_ahead_of_its_row_waits_for_it(sensor):
    assert sensor.post("labels", results((22, 4)))["batch"] is None
    assert [label["value"] for label in sensor.get("labels", waiting=True)["labels"]] == [4]
    sensor.predict(rows(20, 22))
    assert sensor.get()["waiting"] == 1
    assert sensor.predict(rows(22, 23))[0]["values"] == {"y": 1}
    assert sensor.get()["waiting"] == 0
    assert mae(sensor) == (1, 3)


def test_a_label_waits_for_its_row_id(each_service):
    sensor = each_service.sensor()
    sensor.post("history", [{"id": "a", "x": 1, "y": 1}])
    sensor.settle()
    assert sensor.post("labels", [{"id": "b", "y": 9}])["labels"]["waiting"] == 1
    sensor.post("labels", [{"id": "b", "y": 4}])
    sensor.predict([{"id": "b", "x": 2}])
    assert mae(sensor) == (1, 3)


def test_a_sample_from_a_gap_in_the_rows_is_not_matched(sensor):
    sensor.predict(rows(100, 110))
    assert sensor.post("labels", results((60, 4)))["labels"]["waiting"] == 1


def test_an_implausible_value_is_stored_but_never_learnt(sensor):
    sensor.post("labels", results((12, 3), (15, 5000)))
    assert (mae(sensor), latest(sensor)) == ((1, 2), 3)
    assert sensor.get("labels")["labels"][-1]["value"] == 5000


def test_a_backfill_is_scored_by_what_was_known_at_the_time(each_service):
    sensor = each_service.sensor(time="time", label_delay="5min")
    sensor.post("history", [row | {"y": 1} for row in rows(0, 10)])
    sensor.post(
        "batches", [row | {"y": 2} for row in rows(10, 20)]
    )  # minutes 10 to 14 precede the history's end
    sensor.post("batches", [row | {"y": 4} for row in rows(20, 30)])  # and 20 to 24 that of batch 1
    batches = sensor.settle()["strategies"]["last-value"]["batches"]
    assert [(batch["rows"], batch["mae"]["y"]) for batch in batches] == [(5, 1), (10, (3 + 2) / 2)]


@pytest.mark.parametrize("name", ["sable-xv-rc", "auto", "cumulative"])
def test_corrected_labels_leave_no_trace_in_a_model(service, name):
    dataset, answers = drifting(), []
    for wrong in ((), (50, 130, 170)):
        sensor = service.sensor(strategies=[name], search={"trials": 1})
        table = [row | {"y": 9.0} if key in wrong else row for key, row in enumerate(as_rows(dataset))]
        sensor.post("history", table[:120])
        for start in range(120, 240, 40):
            sensor.post("batches", table[start : start + 40])
        for key in wrong:
            sensor.post("labels", as_rows(dataset, key, key + 1, tags=False))
        assert sensor.settle()["strategies"][name]["failures"] == []
        answers.append(sensor.predict([{"x1": 1, "x2": 0, "x3": 0, "x4": 1}], dry_run=True)[0]["values"]["y"])
    assert answers[1] == pytest.approx(answers[0], abs=0.02 if name == "auto" else 1e-9)


def test_two_weeks_of_minute_rows_with_a_slow_lab_that_resends(service):
    rng = np.random.default_rng(0)
    day, sensor = 1440, service.sensor(time="time")
    sensor.post("history", [row | ({"y": 50.0} if row["time"] == at(60) else {}) for row in rows(0, 180)])
    known, predicted, corrections = {60: 50.0}, {}, 0
    for sample in range(480, 15 * day, 480):
        sensor.settle()
        sensor.predict(rows(sample - 300, sample + 180))  # the result comes three hours after its sample
        predicted[sample] = known[max(known)]
        known[sample] = round(rng.normal(50, 5), 2)
        sensor.post("labels", results((sample + 0.4, known[sample])))
        if sample % day == 0:
            if sample % (7 * day) == 0:
                corrections += 2
                known[sample] += 1.5
                known[sample - 5 * day] -= 2.5
            sensor.post("labels", results(*((minute + 0.4, known[minute]) for minute in predicted)))
    count, error = mae(sensor)
    assert count == len(predicted) == 44
    assert error == pytest.approx(np.mean([abs(predicted[minute] - known[minute]) for minute in predicted]))
    assert len(sensor.get("labels", revisions=True)["labels"]) == 1 + 44 + corrections
