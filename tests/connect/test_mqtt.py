"""The connector between mosquitto and a real service."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import trustme
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.connect.parts import Broker, Connector, live_rows, need, trained
from tests.harness import until


@contextmanager
def device(broker):
    """A client that publishes, and collects what comes on `out` as its `heard`."""
    client = Client(CallbackAPIVersion.VERSION2)
    client.heard = []
    client.on_connect = lambda *_: client.subscribe("out")
    client.on_message = lambda _c, _d, message: client.heard.append(json.loads(message.payload))
    client.reconnect_delay_set(0.2, 0.5)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    until(client.is_connected, 10)
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def source(broker, sensor, more, scheme="mqtt"):
    head = f'[[source]]\nkind = "mqtt"\nurl = "{scheme}://127.0.0.1:{broker.port}"\n'
    return f'{head}sensors = ["{sensor.name}"]\nevery = "0.3s"\n{more}\n'


def test_plain_and_json_values_become_rows_and_the_will_says_bad(service, tmp_path):
    sensor = trained(service, "abc")
    tags = 'tags = {a = "plant/a", b = "plant/b", c = {topic = "plant/c", field = "data.c"}}'
    with Broker(tmp_path) as broker, device(broker) as plant:
        plant.publish("plant/a", "99", retain=True)
        text = source(broker, sensor, f'{tags}\nwrite = [{{topic = "out", stale = "1s"}}]')

        def quality(wanted, b="Good"):
            plant.publish("plant/a", " 3.0\r\n")
            plant.publish("plant/b", json.dumps({"value": 4, "quality": b}))
            plant.publish("plant/c", '{"data": {"c": 5}}')
            time.sleep(0.1)
            return plant.heard[-1]["quality"] == wanted

        with Connector(tmp_path, service, text) as connector:
            until(lambda: len(plant.heard) >= 3, 30)
            assert not live_rows(sensor) and {message["value"] for message in plant.heard} == {None}
            for payload in (b"\xff\xfe", b'{"value": ', b"[" * 100_000, b'{"other": 1}'):
                plant.publish("plant/b", payload)
            connector.says("plant/b: its message has no field for b")
            until(lambda: quality("good"), 20)
            assert plant.heard[-1]["value"] == 2.5
            until(lambda: live_rows(sensor)[-1]["tags"] == {"a": 3.0, "b": 4, "c": 5} or quality(None), 20)
            until(lambda: quality(None, "Bad") or live_rows(sensor)[-1]["tags"]["b"] is None, 20)
            until(lambda: plant.heard[-1]["quality"] == "bad", 20)  # as the plant falls silent
            assert plant.heard[-1]["value"] is None and plant.heard[-1]["heartbeat"]
            until(lambda: quality("good"), 20)
        until(lambda: plant.heard[-1]["reason"] == "the connector is not running", 10)
        with device(broker) as late:
            assert until(lambda: late.heard, 10)[0]["quality"] == "bad"
    assert all(row["tags"]["a"] != 99 for row in live_rows(sensor))


def test_timed_messages_outlast_the_connector_and_the_broker(service, tmp_path):
    sensor, numbers, start = trained(service), count(), int(time.time()) - 1000
    with Broker(tmp_path) as broker, device(broker) as plant:

        def publish(many):
            for _ in range(many):
                number = next(numbers)
                message = json.dumps({"ts": 1000 * (start + number), "a": number, "b": 1})
                plant.publish("row", message, qos=1).wait_for_publish(10)

        with Connector(
            tmp_path, service, source(broker, sensor, 'time = "ts"\ntags = {a = "row", b = "row"}')
        ) as connector:
            probe = json.dumps({"ts": 1000 * (start - 1), "a": -1, "b": 1})
            until(lambda: plant.publish("row", probe) and live_rows(sensor), 30)
            publish(50)
            connector.kill()
            publish(50)
            connector.start()
            until(lambda: len(live_rows(sensor)) == 101, 30)
            broker.kill()
            until(lambda: not plant.is_connected(), 10)
            broker.start()
            until(plant.is_connected, 10)
            publish(50)
            until(lambda: len(live_rows(sensor)) >= 151, 30)
    assert [row["tags"]["a"] for row in live_rows(sensor)] == list(range(-1, 150))


def test_tls_and_a_password(service, tmp_path):
    sensor, authority = trained(service, "a"), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "broker.pem")
    subprocess.run(
        [need("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "op", "s3cret-word"], check=True
    )
    lines = [f"{key} {tmp_path}/broker.pem" for key in ("certfile", "keyfile")] + [
        f"password_file {tmp_path}/users"
    ]
    with Broker(tmp_path, *lines) as broker:

        def check(more, password):
            text = source(
                broker, sensor, f'{more}\nuser = "op"\npassword = "${{WORD}}"\ntags = {{a = "a"}}', "mqtts"
            )
            said = Connector(tmp_path, service, text, WORD=password).run("--check")[1]
            assert password not in said
            return said

        assert "certificate verify failed" in check("", "s3cret-word")
        assert "Not authorized" in check('ca = "ca.pem"', "wrong-word")
        said = check('ca = "ca.pem"', "s3cret-word")
        assert "ok     connected" in said and "FAULT  a: no message in 3 s" in said
