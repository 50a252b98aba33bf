"""The example as its own process, between a real OPC UA server and a real service."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from asyncua import ua
from asyncua.sync import Server, ThreadLoop

from tests.harness import Running, free_port, until

BRIDGE = Path(__file__).parents[2] / "examples" / "opcua_bridge.py"


@contextmanager
def plant(address, reading=20.0):
    with ThreadLoop() as loop:
        server = Server(tloop=loop)
        server.set_endpoint(address)
        add = server.nodes.objects.add_variable
        nodes = {name: add(f"ns=1;s={name}", name, reading) for name in ("a", "b", "y")}
        nodes["y"].set_writable()
        with server:
            yield nodes


@contextmanager
def bridge(address, service, log):
    """Gives the sensor that the bridge feeds. It always predicts 2.5."""
    sensor = service.sensor()
    sensor.post("history", [{"time": 1772438400 + 60 * i, "a": i, "b": 40 - i, "y": 2.5} for i in range(40)])
    sensor.settle()
    options = ["--tag", "a=ns=1;s=a", "--tag", "b=ns=1;s=b", "--write", "y=ns=1;s=y", "--every", "0.2"]
    command = [sys.executable, BRIDGE, address, service.url, sensor.name, *options]
    with log.open("w") as output, subprocess.Popen(command, env=service.env, stderr=output) as process:
        try:
            yield sensor
        finally:
            process.terminate()


@pytest.fixture
def address():
    return f"opc.tcp://127.0.0.1:{free_port()}"


def written(nodes):
    reading = nodes["y"].read_data_value(raise_on_bad_status=False)
    return None if reading.StatusCode.is_bad() else reading.Value.Value


def bridged_rows(sensor):
    return [row["tags"] for row in sensor.get("rows", limit=10_000)["rows"][40:]]


def test_rows_wait_while_the_service_is_down(address, tmp_path):
    log = tmp_path / "bridge.log"
    with plant(address) as nodes, Running(tmp_path / "home") as service:
        with bridge(address, service, log) as sensor:
            until(lambda: written(nodes) == 2.5, what="a prediction")
            service.stop()
            until(lambda: written(nodes) is None, what="the prediction to turn Bad")
            nodes["b"].write_value(ua.DataValue(5.0, ua.StatusCode(ua.StatusCodes.BadSensorFailure)))
            nodes["a"].write_value(21.0)
            failures = log.read_text().count("waiting")
            until(lambda: log.read_text().count("waiting") > failures + 5, what="rows to gather")
            nodes["b"].write_value(22.0)
            nodes["a"].write_value(22.0)
            service.start()
            until(lambda: written(nodes) == 2.5, what="predictions to resume")
        stored = bridged_rows(sensor)
    assert stored[0] == {"a": 20, "b": 20} and stored[-1] == {"a": 22, "b": 22}
    assert {"a": 21, "b": None} in stored


def test_the_bridge_outlasts_restarts_of_the_opc_ua_server(address, service, tmp_path):
    log = tmp_path / "bridge.log"

    def miss_the_server():
        before = log.read_text().count("no connection")
        until(lambda: log.read_text().count("no connection") > before + 1, what="failed attempts to connect")

    with bridge(address, service, log) as sensor:
        for reading in (20.0, 21.0, 22.0):
            miss_the_server()
            with plant(address, reading) as nodes:
                until(lambda: written(nodes) == 2.5, what="a prediction")
    assert {(row["a"], row["b"]) for row in bridged_rows(sensor)} == {(20, 20), (21, 21), (22, 22)}
