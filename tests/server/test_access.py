"""Keys, scopes, and the refusal of bad requests."""

import gzip
import json
import re
import socket
from uuid import uuid4

import pytest

from adaptsense.tables.ingest.limits import MAX_BODY_BYTES

TABLE = {"rows": [{"x": 1, "y": 2}]}


def operations(service):
    for path, methods in service.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            if not path.startswith("/health/"):
                yield method.upper(), path


def new_key(service, **fields):
    return service.http.post("/v1/keys", json={"name": f"test {uuid4()}", **fields}).json()


def filled(path, name):
    return re.sub(r"\{\w+\}", "999", path.replace("{name}", name))


def test_every_route_but_health_needs_a_key(each_service):
    routes = [*operations(each_service), ("GET", "/not/a/route"), ("POST", "/health/live")]
    assert len(routes) > 30
    for key in (None, "wrong"):
        with each_service.client(key) as stranger:
            assert {stranger.request(method, filled(path, "s")).status_code for method, path in routes} == {
                401
            }
            assert stranger.get("/health/live").status_code == 200


def test_scopes_nest(each_service):
    def refused(scope):
        with each_service.client(new_key(each_service, scope=scope)["key"]) as client:
            return {
                (method, path.removeprefix("/v1/sensors/{name}"))
                for method, path in operations(each_service)
                if client.request(method, filled(path, "absent"), json={}).status_code == 403
            }

    calls = ("history", "predict", "labels", "labels/accept", "batches", "invocations")
    tables = {("POST", f"/{call}") for call in calls}
    admin_reads = {("GET", "/v1/keys"), ("GET", "/v1/audit")}
    changes = {(m, p.removeprefix("/v1/sensors/{name}")) for m, p in operations(each_service) if m != "GET"}
    assert refused("read") == changes - {("POST", "/v1/inspect"), ("POST", "/forecast")} | admin_reads
    assert refused("write") == refused("read") - tables - {("PUT", "/connectors/{connector}")}
    assert refused("admin") == set()


def test_a_key_for_one_sensor_opens_no_other(each_service):
    mine, other = each_service.sensor(), each_service.sensor()
    with each_service.client(new_key(each_service, scope="admin", sensor=mine.name)["key"]) as client:
        opened = {
            path
            for method, path in operations(each_service)
            if client.request(
                method, filled(path, other.name), params={"name": mine.name}, json={}
            ).status_code
            != 403
        }
        assert opened == {"/v1/sensors", "/v1/overview", "/v1/overview/trends", "/v1/whoami", "/v1/inspect"}
        assert [sensor["name"] for sensor in client.get("/v1/sensors").json()["sensors"]] == [mine.name]
        assert client.post("/v1/sensors", json={"name": "mine", "targets": ["y"]}).status_code == 403
        assert client.post(f"{mine.path}/history", json=TABLE).status_code == 202
        assert client.delete(mine.path).status_code == 204
        assert client.get(mine.path).status_code == 401


def test_a_key_is_stored_hashed_never_logged_and_can_be_revoked(service):
    key = new_key(service)
    with service.client(key["key"]) as client:
        assert client.get("/v1/whoami").json()["scope"] == "read"
        assert client.get(f"/v1/sensors/absent?key={key['key']}").status_code == 404
        assert service.http.delete(f"/v1/keys/{key['id']}").status_code == 204
        assert client.get("/v1/sensors").status_code == 401
    written = [service.log.read_bytes(), *(file.read_bytes() for file in service.home.glob("adaptsense.db*"))]
    written += [service.http.get(path).content for path in ("/v1/keys", "/v1/audit")]
    assert not any(secret.encode() in text for text in written for secret in (key["key"], service.key))
    assert service.home.stat().st_mode & 0o077 == 0
    assert all("level" in json.loads(line) for line in service.log.read_text().splitlines()[1:])


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"targets": ["y"]}, "name"),
        ({"name": "../x", "targets": ["y"]}, "name"),
        ({"name": "bad", "targets": []}, "targets"),
        ({"name": "bad", "targets": ["y"], "limits": {"y": [2, 1]}}, "low first"),
        ({"name": "bad", "targets": ["y"], "strategies": ["magic"]}, "magic"),
        ({"name": "bad", "targets": ["y"], "strategies": ["sable-optimal"]}, "future"),
        ({"name": "bad", "targets": ["y"], "task": "classify", "strategies": ["sable-1"]}, "numbers"),
        ({"name": "bad", "targets": ["y"], "label_delay": "soon"}, "label_delay"),
    ],
)
def test_a_malformed_sensor_is_refused_with_its_cause(each_service, body, named):
    reply = each_service.http.post("/v1/sensors", json=body)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert named in reply.json()["detail"]
    assert each_service.http.get("/v1/sensors/bad").status_code == 404


@pytest.mark.parametrize(
    "body", [b"", b'{"rows": [', b'{"rows": 5}', b"x\n1\n2\n", b"[" * 100_000, b"\x00\xff" * 99]
)
def test_a_malformed_history_stores_nothing(each_service, body):
    sensor = each_service.sensor()
    before = sensor.get()
    assert each_service.http.post(f"{sensor.path}/history", content=body).status_code in (413, 422)
    assert sensor.get() == before


def test_a_complete_history_takes_a_resend_but_nothing_new(each_service):
    sensor, rows = each_service.sensor(), [{"id": "a", "x": 1, "y": 2}]
    assert sensor.post("history", rows, dry_run=True)["preview"]["columns"]
    assert sensor.get()["tags"] is None
    assert [sensor.post("history", rows)["rows"] for _ in range(2)] == [1, 0]
    assert each_service.http.post(f"{sensor.path}/history", json=TABLE).status_code == 409
    assert (
        each_service.http.post("/v1/sensors", json={"name": sensor.name, "targets": ["y"]}).status_code == 409
    )


def test_a_body_past_the_limit_is_refused_before_it_is_sent(service):
    sensor = service.sensor()
    head = (
        f"POST {sensor.path}/history HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {service.key}\r\n"
    )
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    endless = (b" " * 100_000 for _ in range(11))
    assert service.http.post("/v1/sensors", content=endless).status_code == 413
    bomb = gzip.compress(b"0" * (1 << 20)) * ((MAX_BODY_BYTES >> 20) + 1)
    assert service.http.post(f"{sensor.path}/history", content=bomb).status_code == 413


def test_metrics_show_each_sensor(each_service):
    sensor = each_service.sensor()
    sensor.post("history", TABLE["rows"])
    sensor.settle()
    text = each_service.http.get("/metrics").text
    assert f'adaptsense_lane_pending{{sensor="{sensor.name}",strategy="last-value"}} 0.0' in text
    assert 'adaptsense_request_seconds_count{route="/v1/sensors/{name}/history",status="202"}' in text
    assert "adaptsense_workers 1.0" in text
