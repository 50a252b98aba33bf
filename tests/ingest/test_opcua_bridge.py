"""The example as its own process, between a real OPC UA server and a real service."""

import subprocess
import sys
from pathlib import Path

import pytest
from asyncua import ua
from asyncua.sync import Server, ThreadLoop

from tests.harness import Running, free_port, until

BRIDGE = Path(__file__).parents[2] / "examples" / "opcua_bridge.py"


@pytest.fixture
def plant():
    with ThreadLoop() as loop:
        server, address = Server(tloop=loop), f"opc.tcp://127.0.0.1:{free_port()}"
        server.set_endpoint(address)
        add = server.nodes.objects.add_variable
        nodes = {name: add(f"ns=1;s={name}", name, 20.0) for name in ("a", "b", "y")}
        nodes["y"].set_writable()
        with server:
            yield address, nodes


def test_rows_wait_while_the_service_is_down(plant, tmp_path):
    address, nodes = plant

    def written():
        reading = nodes["y"].read_data_value(raise_on_bad_status=False)
        return None if reading.StatusCode.is_bad() else reading.Value.Value

    with Running(tmp_path / "home") as service, (log := tmp_path / "bridge.log").open("w") as output:
        sensor = service.sensor()
        sensor.post(
            "history", [{"time": 1772438400 + 60 * i, "a": i, "b": 40 - i, "y": 2.5} for i in range(40)]
        )
        sensor.settle()
        options = ["--tag", "a=ns=1;s=a", "--tag", "b=ns=1;s=b", "--write", "y=ns=1;s=y", "--every", "0.2"]
        command = [sys.executable, BRIDGE, address, service.url, sensor.name, *options]
        with subprocess.Popen(command, env=service.env, stderr=output) as bridge:
            try:
                until(lambda: written() == 2.5, what="a prediction")
                service.stop()
                until(lambda: written() is None, what="the prediction to turn Bad")
                nodes["b"].write_value(ua.DataValue(5.0, ua.StatusCode(ua.StatusCodes.BadSensorFailure)))
                nodes["a"].write_value(21.0)
                failures = log.read_text().count("waiting")
                until(lambda: log.read_text().count("waiting") > failures + 5, what="rows to gather")
                nodes["b"].write_value(22.0)
                nodes["a"].write_value(22.0)
                service.start()
                until(lambda: written() == 2.5, what="predictions to resume")
            finally:
                bridge.terminate()
        stored = [row["tags"] for row in sensor.get("rows", limit=10_000)["rows"][40:]]
    assert stored[0] == {"a": 20, "b": 20} and stored[-1] == {"a": 22, "b": 22}
    assert {"a": 21, "b": None} in stored
