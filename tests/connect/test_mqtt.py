"""The connector between mosquitto and a real service."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from uuid import uuid4

import pytest
import trustme
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from adaptsense.connect.mqtt.messages import Message
from adaptsense.domain.problems import BadInput
from tests.connect.parts import Broker, Connector, live_rows, need, trained
from tests.harness import until


@contextmanager
def device(broker):
    """A client that publishes, and collects what comes on `out` as its `heard`."""
    client = Client(CallbackAPIVersion.VERSION2, f"plant{uuid4().hex[:10]}")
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
            connector.says("no reading has come for 'a', 'b', 'c'")
            assert not live_rows(sensor) and {message["value"] for message in plant.heard} == {None}
            for payload in (b"\xff\xfe", b'{"value": ', b"[" * 100_000, b'{"other": 1}'):
                plant.publish("plant/b", payload)
            connector.says("plant/b: its message has no field for b")
            until(lambda: quality("good"), 20)
            assert plant.heard[-1]["value"] == 2.5
            connector.says("silent tags: works again")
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


def newest(sensor):
    return (live_rows(sensor) or [{"tags": {}}])[-1]["tags"]


def test_each_usual_shape_of_message_gives_its_reading_and_its_quality(service, tmp_path):
    sensor = trained(service, "abcd")
    tags = """[source.tags]
        a = {topic = "nested", field = "TI101.value"}
        b = "short"
        c = {topic = "kepware", field = "Line.PLC.C"}
        d = {topic = "kepware", field = "values.Line.PLC.D"}"""

    def shows(value, good):
        entries = [{"id": f"Line.PLC.{tag}", "v": value, "q": good or tag == "D", "t": 1} for tag in "DEC"]
        plant.publish("nested", json.dumps({"TI101": {"value": value, "quality": "Good" if good else "Bad"}}))
        plant.publish("short", json.dumps({"v": value, "q": good}))
        plant.publish("kepware", json.dumps({"timestamp": 1, "values": entries}))
        return newest(sensor) == dict.fromkeys("abc", value if good else None) | {"d": value}

    # It refuses an empty client id, and no `client_id` is set.
    with (
        Broker(tmp_path, "allow_anonymous true", "allow_zero_length_clientid false") as broker,
        device(broker) as plant,
        Connector(tmp_path, service, source(broker, sensor, tags)),
    ):
        until(lambda: shows(7, True), 30)
        until(lambda: shows(0, False), 20)


@pytest.mark.parametrize(
    ("message", "field", "readings"),
    [
        ('{"x": {"y": {"v": 0}, "Quality": "Bad"}}', "x.y.v", [(0, "Bad")]),
        ('{"a": 0, "a_quality": "Bad", "b_quality": "Good"}', None, [(0, "Bad")]),
        ('{"quality": "Bad", "a": {"value": 1, "quality": "Good"}}', None, [(1, "Good")]),
        ('{"v": 0, "q": 24}', None, [(0, 24)]),
        ('{"value": 0, "status": "BadNoCommunication"}', None, [(0, "BadNoCommunication")]),
        ('{"a": 1, "q": 12.5, "status": "running"}', None, [(1, None)]),
        ('{"quality": 97.5}', "quality", [(97.5, None)]),
        (
            '[{"name": "a", "value": 1}, {"name": "a", "value": 2, "good": false}]',
            None,
            [(1, None), (2, "Bad")],
        ),
        ('[{"a": 1}, {"a": 2}]', None, [(1, None), (2, None)]),
        ('{"values": [{"id": "b", "v": 1}]}', None, []),
        ('{"x": [5, 6]}', "x.1", [(6, None)]),
    ],
)
def test_a_reading_gets_the_quality_that_is_nearest_to_it(message, field, readings):
    found = Message(message.encode(), None, None).readings("a", field, alone=True)
    assert [(reading.value, reading.quality) for reading in found] == readings


def test_an_entry_has_its_own_time_and_one_in_two_lists_is_not_guessed():
    text = b'{"t": 1, "r1": [{"id": "T", "v": 5, "t": 2}], "r2": [{"id": "T", "v": 6}]}'
    message = Message(text, "t", None)
    assert [message.readings("a", f"r{n}.T", alone=True) for n in (1, 2)] == [[(5, None, 2)], [(6, None, 1)]]
    with pytest.raises(BadInput, match="several lists"):
        message.readings("a", "T", alone=True)


@pytest.mark.parametrize("timed", ["", 'time = "t"'], ids=["untimed", "timed"])
def test_a_retained_set_point_stands_until_its_device_is_offline(service, tmp_path, timed):
    sensor = trained(service, hold="1s")
    more = f"""{timed}
        client_id = "plant-7"
        status = "state"
        tags = {{a = {{topic = "a", on_change = true}}, b = "b"}}
        write = [{{topic = "out"}}]"""

    def shows(a, b):
        plant.publish("b", json.dumps({"v": b, "t": round(1000 * time.time())}))
        return newest(sensor) == {"a": a, "b": b}

    with (
        Broker(tmp_path, "allow_anonymous true", "clientid_prefixes plant") as broker,
        device(broker) as plant,
    ):
        plant.publish("a", '{"v": 80, "t": 1700000000}', retain=True)
        with Connector(tmp_path, service, source(broker, sensor, more)) as connector:
            until(lambda: shows(80, 1) and plant.heard, 30)
            later = time.time() + 1.5  # than the service holds a reading
            until(lambda: shows(80, 2) and time.time() > later, 20)
            plant.publish("state", "offline")
            until(lambda: shows(None, 3), 20)
            plant.publish("state", "online")
            until(lambda: shows(80, 4), 20)
            connector.says("the device: works again")
            assert "the link" not in connector.log.read_text()


def test_a_backlog_loses_only_its_odd_message_and_those_dropped_are_counted(service, tmp_path):
    sensor, start = trained(service, "a"), int(time.time()) - 1600
    broker = Broker(tmp_path)
    broker.file.write_text(broker.file.read_text().replace("persistence true", "persistence false"))
    with broker, device(broker) as plant:

        def publish(number):
            odd = {"quality": 192} if number == 300 else {}
            return plant.publish("a", json.dumps({"t": start + number, "a": number} | odd), qos=1)

        text = source(broker, sensor, 'time = "t"\ntags = {a = "a"}')
        with Connector(tmp_path, service, text) as connector:
            until(lambda: plant.publish("a", json.dumps({"t": start - 1, "a": -1})) and live_rows(sensor), 30)
            connector.kill()
            for sent in list(map(publish, range(1500))):
                sent.wait_for_publish(30)
            connector.start()
            connector.says("messages were lost at the broker: it dropped 500;")
            until(lambda: len(live_rows(sensor)) == 1000, 30)
            (file,) = (connector.state / "refused").iterdir()
            assert [line["value"] for line in json.loads(file.read_text())["rows"]] == [300]
            broker.kill()
            broker.start()
            connector.says("it forgot those that it kept")


def test_an_output_can_be_a_forecast_and_goes_stale_with_its_row(service, tmp_path):
    sensor = trained(service, "a")
    with Broker(tmp_path) as broker, device(broker) as plant:
        text = source(
            broker, sensor, 'tags = {a = "a"}\nwrite = [{topic = "out", ahead = "3h", stale = "2s"}]'
        )

        def written():
            plant.publish("a", "3")
            time.sleep(0.1)
            return plant.heard and plant.heard[-1]["value"] == 2.5 and plant.heard[-1]

        with Connector(tmp_path, service, text):
            heard = until(written, 30)
            until(lambda: plant.heard[-1]["quality"] == "bad", 20)
    assert heard["time"] in {row["time"] for row in live_rows(sensor)}
