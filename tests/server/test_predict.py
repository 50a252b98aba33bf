"""Predicting: order, resends, quality, and never waiting."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import until
from tests.plants import LIMITS, as_rows, drifting

PLANT = drifting()


@pytest.fixture
def sensor(each_service):
    sensor = each_service.sensor(strategies=["sable-2"], limits=LIMITS)
    sensor.post("history", as_rows(PLANT, 0, 120))
    sensor.settle()
    return sensor


def live(start, stop):
    return as_rows(PLANT, start, stop, targets=False)


def test_a_prediction_names_its_row_and_version(sensor):
    first, second = sensor.predict(live(120, 122)[::-1])
    assert (first["id"], second["id"]) == ("r121", "r120")
    assert (first["strategy"], first["version"], first["quality"], first["reasons"]) == (
        "sable-2",
        1,
        "good",
        [],
    )
    y = first["values"]["y"]
    assert first["state"] == ("low" if y < -0.6 else "high" if y > 0.9 else "normal")
    assert sensor.get("predictions")["predictions"] == [first, second]


def test_columns_match_by_name(sensor):
    (row,) = live(120, 121)
    shuffled = {name.upper(): row[name] for name in reversed(row)}
    assert sensor.predict([shuffled], dry_run=True) == sensor.predict([row], dry_run=True)
    assert sensor.get()["rows"] == 120


def test_a_resent_row_gets_its_first_answer(sensor):
    first = sensor.predict(live(120, 130))
    sensor.post("batches", as_rows(PLANT, 130, 170))
    sensor.settle()
    assert sensor.predict(live(120, 130)) == first
    assert sensor.get()["rows"] == 170


def test_every_row_of_the_table_gets_an_answer(sensor):
    (row,) = live(120, 121)
    first, twin, clash = sensor.predict([row, row, row | {"x1": 5}])
    assert first == twin
    assert clash["quality"] == "bad"


def test_a_reused_id_is_rejected_and_changes_nothing(sensor):
    reply = sensor.post("predict", [live(5, 6)[0] | {"x1": 7}, *live(120, 121)])
    assert [prediction["quality"] for prediction in reply["predictions"]] == ["bad", "good"]
    assert [
        (rejection["row"], "already stored" in rejection["reason"]) for rejection in reply["rejected"]
    ] == [(1, True)]
    assert sensor.get("rows")["rows"][5]["tags"]["x1"] == PLANT.rows.x[5, 0]
    assert sensor.get("tags")["rejected"][0]["call"] == "predict"


def test_rows_without_identity_append_unless_the_request_has_a_key(sensor):
    table = {"rows": [{"x1": 1, "x2": 2, "x3": 0, "x4": 0}]}
    ids = [sensor.call("POST", "predict", json=table)["predictions"][0]["id"] for _ in range(2)]
    keyed = [sensor.call("POST", "predict", json=table, headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert len(set(ids)) == 2
    assert keyed[0] == keyed[1]
    assert sensor.get()["rows"] == 123
    reused = sensor.service.http.post(
        f"{sensor.path}/predict", json={"rows": [{"x1": 2}]}, headers={"Idempotency-Key": "k"}
    )
    assert reused.status_code == 409
    assert sensor.post("labels", [{"id": ids[0], "y": 1}])["batch"] == 1


def test_quality_names_the_tags(sensor):
    def verdict(rows):
        last = sensor.predict(rows)[-1]
        return last["quality"], last["reasons"]

    def estimated(tag, fault):
        return "uncertain", [f"{tag} is {fault}", "an estimate stands in for each lost reading"]

    assert verdict([live(120, 121)[0] | {"x2": "Bad Input"}]) == estimated("x2", "missing")
    assert verdict([live(121, 122)[0] | {"x2": 500}]) == estimated("x2", "far outside the training range")
    assert verdict([row | {"x1": 0.5} for row in live(122, 140)])[1][-2:] == estimated("x1", "frozen")[1]
    assert sensor.get("tags")["tags"][0]["faults"] == ["frozen"]
    assert verdict([{"x4": 0.1}])[1][0] == "too few tags are usable"
    assert verdict([live(140, 141)[0] | {"brand_new": 4}]) == ("good", [])
    assert sensor.get("tags")["tags"][1]["bad_cells"] == {"Bad Input": 1}


def test_a_new_tag_is_learnt_from_later_batches(each_service):
    names = ["sable-xv-rc", "auto", "batch"]
    sensor = each_service.sensor(strategies=names, search={"trials": 1})
    sensor.post("history", as_rows(PLANT, 0, 120))
    for start in range(120, 240, 40):
        sensor.post(
            "batches", [row | {"x5": row["x1"] * 2, "x4": None} for row in as_rows(PLANT, start, start + 40)]
        )
    lanes = sensor.settle()["strategies"]
    assert [(lanes[name]["rows"], lanes[name]["failures"]) for name in names] == [(120, [])] * 3
    assert sensor.get()["tags"] == ["x1", "x2", "x3", "x4", "x5"]


def test_a_stopped_plant_is_bad_and_not_learnt(each_service):
    sensor = each_service.sensor(running="feed > 5")
    sensor.post("history", [{"id": "a", "feed": 9, "y": 1}, {"id": "b", "feed": 0, "y": 99}])
    sensor.settle()
    running, stopped = sensor.predict([{"feed": 8}, {"feed": 1}])
    assert (running["quality"], running["values"]) == ("good", {"y": 1})
    assert (stopped["quality"], stopped["reasons"][0]) == ("bad", "the plant is not running")


def test_before_the_history_rows_are_stored_and_batches_queue(each_service):
    sensor = each_service.sensor()
    (early,) = sensor.predict([{"id": "early", "x": 1}])
    assert (early["values"], early["quality"], sensor.get()["ready"]) == (None, "bad", False)
    assert sensor.post("labels", [{"id": "early", "y": 5}])["batch"] == 1
    sensor.post("history", [{"id": "old", "x": 2}], more=True)
    assert sensor.get()["pending"] == 2
    sensor.post("history", [{"id": "old", "y": 3}])
    errors = sensor.settle()
    assert (errors["strategies"]["last-value"]["mae"], errors["served"]["rows"]) == ({"y": 2}, 0)


def test_mlflow_clients_get_their_reply(sensor):
    rows = live(120, 123)
    expected = [prediction["values"]["y"] for prediction in sensor.predict(rows, dry_run=True)]
    frame = {"columns": ["x1", "x2", "x3", "x4"], "data": PLANT.rows.x[120:123].tolist()}
    assert sensor.call("POST", "invocations", json={"dataframe_split": frame}) == {"predictions": expected}


def test_eight_clients_get_one_clients_answers_while_a_search_runs(service):
    search = {
        "initial_seconds": 2,
        "batch_seconds": 3600,
        "space": "paper",
    }  # without lags, rows may come in any order
    sensor = service.sensor(
        strategies=["baseline", "cumulative-smac", "last-value"],
        task="classify",
        limits=LIMITS,
        search=search,
    )
    sensor.post("history", as_rows(PLANT, 0, 120))
    sensor.settle()
    sensor.post("batches", as_rows(PLANT, 120, 160))
    until(lambda: (newest := sensor.get("searches")["searches"][0])["batch"] == 1 and newest["trials"])
    until(lambda: sensor.get()["lanes"]["last-value"]["pending"] == 0, what="the cheap lane")
    alone = [sensor.predict([row], dry_run=True) for row in live(160, 240)]
    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(lambda row: sensor.predict([row]), live(160, 240)))
    assert [(p["state"], p["probabilities"]) for (p,) in together] == [
        (p["state"], p["probabilities"]) for (p,) in alone
    ]
    assert len({p["state"] for (p,) in together}) > 1

    for start in (160, 200):  # two more batches arrive during the search, so the first of them gets none
        sensor.post("labels", as_rows(PLANT, start, start + 40, tags=False))
    assert sensor.get()["lanes"]["cumulative-smac"]["pending"] == 3
    sensor.change(search={"batch_seconds": 1})
    assert sensor.call("POST", "searches/cancel") == {"cancelled": 1}
    batches = sensor.settle()["strategies"]["cumulative-smac"]["batches"]
    assert [(batch["rows"], batch["skipped_search"]) for batch in batches] == [
        (40, False),
        (40, True),
        (40, False),
    ]
