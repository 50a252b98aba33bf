"""Schemathesis on the OpenAPI document: no request gets a 5xx."""

import json

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from tests.plants import as_rows, drifting


@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gets_a_server_error(each_service, mode):
    document = each_service.http.get("/openapi.json").json()
    operations = [result.ok() for result in schemathesis.openapi.from_dict(document).get_all_operations()]
    sensor = each_service.sensor()
    sensor.post("history", as_rows(drifting(), 0, 50))
    sensor.settle()
    statuses = set()
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        if "{" not in operation.path and operation.method == "get" and not list(operation.query):
            continue

        @settings(max_examples=8, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def attempt(case):
            if "name" in (case.path_parameters or {}):
                case.path_parameters["name"] = sensor.name
            if case.path == "/v1/keys/{id}":
                case.path_parameters["id"] = 10**6
            response = case.call(
                base_url=each_service.url, headers={"Authorization": f"Bearer {each_service.key}"}
            )
            statuses.add(response.status_code)
            case.validate_response(response, checks=[not_a_server_error])

        attempt()
    assert {200, 422} <= statuses


def test_every_reply_has_a_model_and_fits_it(service):
    document = service.http.get("/openapi.json").json()
    sensor = service.sensor(strategies=["batch-smac", "auto"], search={"trials": 2}, limits={"y": [0, 1]})
    table = {"json": {"rows": as_rows(drifting(), 0, 80)}}
    sensor.call("POST", "history", **table)
    sensor.settle()
    sensor.predict([*as_rows(drifting(), 80, 120), {"id": "r0", "x1": 9}])
    sensor.post("labels", as_rows(drifting(), 80, 120))
    sensor.settle()
    options = {
        "create_sensor": {"json": {"name": f"{sensor.name}-2", "targets": ["y"]}},
        "onboard": {
            "data": {"sensor": json.dumps({"name": "any", "targets": ["y"]})},
            "files": {"files": json.dumps(table["json"]).encode()},
            "params": {"dry_run": True},
        },
        "create_key": {"json": {"name": "a"}},
        "change_sensor": {"json": {"missing": [-1]}, "params": {"dry_run": True}},
        "accept_label": {"json": {"id": "r1"}},
        "get_difference": {"params": {"from": 90, "to": 100}},
        "get_trends": {"params": {"sensor": sensor.name}},
        "get_tag_trends": {"params": {"tag": "x1"}},
        "post_forecast": {"json": {"horizon": 3, "moves": {"x1": 0.1}}},
        "pin_version": {"json": {"version": 1}},
        "report_health": {"json": {"name": "plant"}},
        "delete_rows": {"params": {"id": "r119", "dry_run": True}},
        "get_pipeline": {"params": {"strategy": "batch-smac"}},
    }
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if path.endswith(("/approve", "/reject")):  # they need a second key; see test_approval.py
                continue
            if "204" in operation["responses"] or path.endswith(("/metrics", "/connector", "/report")):
                continue
            url = path.format(name=sensor.name, number=1, connector="a")
            sent = options.get(operation["operationId"], table if "requestBody" in operation else {})
            reply = service.http.request(method, url, **sent)
            assert reply.is_success, reply.text
            model = operation["responses"][str(reply.status_code)]["content"]["application/json"]["schema"]
            assert model.keys() & {"$ref", "anyOf", "additionalProperties"}, path
            jsonschema_rs.validate({**model, "components": document["components"]}, reply.json())
