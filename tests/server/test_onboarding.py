"""Creating a sensor from files, and what real labs and clients send afterwards."""

import json
import socket
from urllib.parse import urlsplit

import pandas as pd
import pytest

from tests.harness import Sensor

ROWS = "time,feed\n" + "".join(f"2026-03-02T{hour:02}:00,{hour}.5\n" for hour in range(12))
LAB = "time;y\n02.03.2026 02:30;9,995\n02.03.2026 04:00;7,5\n"


def onboard(service, name, files, options=(), **query):
    sensor = json.dumps({"name": name, "targets": ["y"], "strategies": ["last-value"]})
    data, parts = (
        {"sensor": sensor, "options": json.dumps(options)},
        [("files", file) for file in files.items()],
    )
    return service.http.post("/v1/onboard", data=data, files=parts, params=query)


def values(sensor):
    return {
        label["time"][11:16]: label["value"] for label in sensor.get("labels")["labels"] if label["value"]
    }


def test_all_is_stored_or_nothing(each_service):
    name = "whole"
    broken = onboard(each_service, name, {"rows.csv": ROWS, "lab.csv": "time,other\n2026-03-02T02:00,1"})
    assert (broken.status_code, broken.json()["detail"][:8]) == (422, "lab.csv:")
    assert onboard(each_service, name, {"rows.csv": ROWS}).status_code == 422  # it has no label
    assert each_service.http.get(f"/v1/sensors/{name}").status_code == 404
    made = onboard(
        each_service, name, {"rows.csv": ROWS, "lab.csv": LAB}, [{}, {"zone": "+01:00", "decimal": ","}]
    )
    assert made.status_code == 201
    sensor = Sensor(each_service, name)
    sensor.post("labels", "time;y\n2026-03-02T09:00;9.995", decimal=".")
    assert values(sensor) == {"01:30": 9.995, "03:00": 7.5, "08:00": 9.995}


def test_a_body_that_is_cut_off_leaves_no_sensor(service):
    sensor = json.dumps({"name": "cut", "targets": ["y"]})
    request = service.http.build_request(
        "POST", "/v1/onboard", data={"sensor": sensor}, files={"files": ("a.csv", ROWS)}
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    address = urlsplit(service.url)
    with socket.create_connection((address.hostname, address.port)) as link:
        link.sendall(f"POST /v1/onboard HTTP/1.1\r\n{head}\r\n".encode() + request.read()[:-90])
        link.shutdown(socket.SHUT_WR)
        link.recv(100)
    assert service.http.get("/v1/sensors/cut").status_code == 404


def test_a_dry_run_joins_periods_and_says_why_results_found_no_row(service):
    later = "time,feed\n" + "".join(f"2026-03-05T{hour:02}:00,1.5\n" for hour in range(5))
    days = ["01T00:00", "02T03:00", "02T03:10", "04T00:00", "05T01:00", "09T00:00"]
    lab = "time,y\n" + "".join(f"2026-03-{day},{n}\n" for n, day in enumerate(days))
    outlook = onboard(service, "dry", {"a": ROWS, "b": later, "lab": lab}, dry_run=True).json()
    assert (outlook["rows"], outlook["targets"]["y"]["used"]) == (17, 2)
    assert outlook["targets"]["y"]["unused"] == {
        "from before the first row": 1,
        "in a gap between rows": 1,
        "from after the last row": 1,
        "on one row with a later result": 1,
    }
    assert service.http.get("/v1/sensors/dry").status_code == 404


@pytest.fixture
def sensor(each_service):
    sensor = each_service.sensor()
    sensor.post("history", ROWS, more=True)
    sensor.post("history", "time,y\n2026-03-02T00:00,5")
    return sensor


def lims(sensor, *lines):
    text = "sample id,time,analyte,result,status\n" + "\n".join(lines).replace("@", "2026-03-02T")
    receipt = sensor.post("labels", text)
    assert receipt["rejected"] == []
    return {kind: count for kind, count in receipt["labels"].items() if count}


def test_a_sample_moves_and_is_retracted(sensor):
    assert lims(sensor, "S1,@02:00,y,52.1,verified", "S2,@03:00,y,12,retracted") == {"new": 1}
    assert lims(sensor, "S1,@04:00,y,52.1,verified") == {"corrected": 1}
    assert lims(sensor, "S1,@04:00,y,52.1,verified") == {"unchanged": 1}
    assert values(sensor) == {"00:00": 5, "04:00": 52.1}
    assert lims(sensor, "S1,@04:00,y,52.1,retracted") == {"withdrawn": 1}
    sensor.settle()
    assert (values(sensor), sensor.predict([{"feed": 1}], dry_run=True)[0]["values"]) == (
        {"00:00": 5},
        {"y": 5},
    )


def test_a_number_that_the_lab_uses_every_day_moves_nothing(sensor):
    sensor.post("labels", "sample no,time,y\n1,2026-03-01T06:00,50")
    sensor.post("labels", "sample no,time,y\n1,2026-03-02T06:00,51")
    assert sorted(label["value"] for label in sensor.get("labels")["labels"]) == [5, 50, 51]


def test_a_result_matches_by_the_spacing_around_it(service):
    sensor = service.sensor()
    clocks = ["00:00", "01:00", "02:00", "02:20", "02:40", "03:00"]
    sensor.post("history", [{"time": f"2026-03-02T{clock}", "feed": 1} for clock in clocks], more=True)
    assert sensor.post("history", [{"time": "2026-03-02T00:30", "y": 5}])["labels"]["new"] == 1


@pytest.mark.parametrize("each_service", ["service"], indirect=True)
def test_mlflows_own_client(sensor, each_service, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", each_service.key)
    from mlflow.deployments import get_deploy_client

    sensor.settle()
    frame = pd.DataFrame({"feed": [1.5]}, index=pd.to_datetime(["2026-03-02T12:00"]))
    inputs = {"dataframe_split": json.loads(frame.to_json(orient="split", date_format="iso"))}
    for _ in range(2):
        reply = get_deploy_client(each_service.url).predict(endpoint=sensor.name, inputs=inputs)
        assert reply["predictions"] == [5]
    assert [each["time"] for each in sensor.get("predictions")["predictions"]] == ["2026-03-02T12:00:00Z"]


def test_a_key_needs_its_sensor_and_messages_are_plain(service):
    assert service.http.post("/v1/keys", json={"name": "a", "sensor": "nosuch"}).status_code == 404
    refused = service.http.post("/v1/sensors", json={"name": "a", "targets": ["y"], "zone": "Mars"})
    assert refused.json()["detail"].startswith("zone: 'Mars' is neither")


def test_the_docs_examples_are_accepted(service):
    document = service.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert service.http.post("/v1/sensors", json=schemas["NewSensor"]["examples"][0]).status_code == 201
    assert service.http.post("/v1/keys", json=schemas["NewKey"]["examples"][0]).status_code == 201
    for call in ("history", "predict", "labels", "batches"):
        path = f"/v1/sensors/{{name}}/{call}"
        example = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert service.http.post(path.format(name="column"), json=example).is_success
    service.http.delete("/v1/sensors/column")


def test_a_file_that_is_said_to_be_the_labs_makes_no_rows(service):
    files = {"rows.csv": ROWS, "lab.csv": "time,feed,y\n2026-03-02T02:05,20,1\n2026-03-02T04:05,21,2"}
    made = onboard(service, "said", files, [{}, {"lab": True}]).json()
    assert [(file["rows"], file["labels"]["new"]) for file in made["files"]] == [(12, 0), (0, 2)]
