"""Schemathesis on the OpenAPI document: no request gets a 5xx."""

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
