"""The connector between Eclipse Tahu's Sparkplug B edge node, mosquitto and a real service."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from adaptsense.connect import config
from adaptsense.connect.mqtt.edge_node import EdgeNode
from adaptsense.connect.mqtt.payloads import Payload, decoded
from adaptsense.connect.mqtt.readings import UNKNOWN
from adaptsense.connect.running import links_of
from adaptsense.connect.sources import Finding, Hub
from adaptsense.domain.problems import BadInput
from tests.connect.parts import NODE, Broker, Connector, Process, live_rows, need, trained
from tests.harness import until

TAGS = '{a = "Temp", b = "Offset", c = {device = "", metric = "Pump/Speed"}}'


class Edge(Process):
    """`said` has its events."""

    def __init__(self, broker):
        if not (NODE / "node_modules/sparkplug-client").exists():
            pytest.skip("sparkplug-client is not installed; run `npm install` in tests/connect/node")
        self.command, self.said = [need("node"), NODE / "edge.js", str(broker.port)], []

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        threading.Thread(target=self.said.extend, args=[map(str.strip, self.process.stdout)]).start()
        until(lambda: "connected" in self.said, 30, "the edge node")
        return self

    def tell(self, **commands):
        print(json.dumps(commands), file=self.process.stdin, flush=True)

    def be_born(self, a, aliases=(1, 2)):
        device = [metric(aliases[0], a, name="Temp"), metric(aliases[1], -4, name="Offset", type="Int16")]
        self.tell(births={"node": [pump(5, name="Pump")], "device": device})


def metric(alias, value, **more):
    return {"alias": alias, "value": value, "type": "Double", **more}


def pump(speed, **more):
    members = [{"name": "Speed", "type": "Float", "value": speed}]
    return metric(9, {"isDefinition": False, "templateRef": "P", "metrics": members}, type="Template", **more)


def quality(code):
    return {"Quality": {"type": "Int32", "value": code}}


def source(broker, sensor, more=""):
    return f"""[[source]]
        kind = "sparkplug"
        url = "mqtt://127.0.0.1:{broker.port}"
        sensors = ["{sensor.name}"]
        every = "0.2s"
        node = "Plant/Edge"
        device = "PLC"
        tags = {TAGS}
        {more}"""


def shows(sensor, a, b, c):
    wanted = {"a": a, "b": b, "c": c}
    until(lambda: [row["tags"] for row in live_rows(sensor)[-1:]] == [wanted], 20, wanted)


def test_values_stand_from_a_birth_until_a_change_a_gap_or_a_death(service, tmp_path):
    sensor = trained(service, "abc", hold="0.5s")
    with (
        Broker(tmp_path) as broker,
        Edge(broker) as edge,
        Connector(tmp_path, service, source(broker, sensor)) as connector,
    ):
        connector.says("set `rebirth = true`")
        edge.be_born(3)
        shows(sensor, 3, -4, 5)
        connector.says("the edge node: works again")
        until(lambda: len(live_rows(sensor)) > 5, 20)
        shows(sensor, 3, -4, 5)
        for number in range(300):  # the sequence starts again after 255
            edge.tell(device=[metric(1, number)])
        edge.tell(node=[pump(6)])
        shows(sensor, 299, -4, 6)
        edge.tell(device=[metric(1, 0, properties=quality(500)), metric(2, None, type="Int16")])
        shows(sensor, None, None, 6)

        past = metric(1, 55, isHistorical=True, timestamp=round(1000 * time.time()) - 600_000)
        edge.tell(device=[metric(1, 8, properties=quality(192)), metric(2, -9, type="Int16"), past])
        shows(sensor, 8, -9, 6)
        assert [place for place, row in enumerate(live_rows(sensor)) if row["tags"]["a"] == 55] == [0]
        edge.tell(unplug=True)
        shows(sensor, None, None, 6)
        connector.says("the device PLC: it has died")

        edge.be_born(10, aliases=(2, 1))
        edge.tell(device=[metric(2, 11)])
        shows(sensor, 11, -4, 5)
        edge.tell(skip=1, device=[metric(2, 12)])
        shows(sensor, None, None, None)
        edge.be_born(13)
        shows(sensor, 13, -4, 5)
        edge.kill()
        shows(sensor, None, None, None)
    assert "asked" not in edge.said


def test_a_rebirth_is_asked_for_at_the_start_and_after_a_gap(service, tmp_path):
    sensor = trained(service, "abc")
    with Broker(tmp_path) as broker, Edge(broker) as edge:
        edge.be_born(3)
        with Connector(tmp_path, service, source(broker, sensor, "rebirth = true")):
            shows(sensor, 3, -4, 5)
            edge.tell(device=[metric(1, 7)])
            shows(sensor, 7, -4, 5)
            edge.tell(skip=2, device=[metric(1, 8)])
            until(lambda: edge.said.count("asked") == 2, 20)
            shows(sensor, 3, -4, 5)
            broker.kill()
            shows(sensor, None, None, None)


def test_a_check_names_a_wrong_metric_and_asks_for_nothing(tmp_path):
    with Broker(tmp_path) as broker, Edge(broker) as edge, ThreadPoolExecutor() as pool:
        text = source(broker, SimpleNamespace(name="s"), "rebirth = true").replace("Temp", "Tmp")
        (tmp_path / "plant.toml").write_text(f'service = "http://127.0.0.1:{broker.port}"\n{text}')
        (link,) = links_of(Hub(config.load(tmp_path / "plant.toml"), tmp_path, tmp_path))
        found = pool.submit(list, link.check())
        until(lambda: edge.be_born(3) or found.done(), 20)
    assert Finding(False, "the device PLC: it has no metric 'Tmp', but 'Temp', 'Offset'") in found.result()
    assert Finding(True, "b = -4") in found.result() and "asked" not in edge.said


def born():
    node = EdgeNode({"a": ("", "A")})
    metrics = [{"name": "bdSeq", "long_value": 7}, {"name": "A", "alias": 0, "datatype": 3, "int_value": 1}]
    node.take("NBIRTH", "", Payload(seq=254, metrics=metrics))
    return node


def test_swapped_messages_are_put_in_order_and_take_their_type_from_the_birth():
    node = born()
    node.take("NDATA", "", Payload(seq=0, metrics=[{"alias": 0, "int_value": 2**32 - 3}]))
    node.take("NDATA", "", Payload(seq=255, metrics=[{"alias": 0, "int_value": 2}]))
    assert (node.values["a"].value, node.doubt) == (-3, None)


def test_only_the_death_of_the_present_birth_counts():
    node = born()
    for number, dead in ((6, False), (7, True)):
        node.take("NDEATH", "", Payload(metrics=[{"name": "bdSeq", "long_value": number}]))
        assert (node.values["a"] == UNKNOWN) == dead


@pytest.mark.parametrize("data", [b'{"value": 1}', Payload(uuid="SPBV1.0_COMPRESSED", body=b"xx")])
def test_another_payload_is_named(data):
    with pytest.raises(BadInput, match="no Sparkplug B"):
        decoded(data if isinstance(data, bytes) else data.SerializeToString())
