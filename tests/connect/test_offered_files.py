"""The files that the Connect page offers run, with only addresses and nodes filled in."""

import sqlite3
import time
from contextlib import closing

from tests.connect.parts import Broker, Connector, Plant, iso
from tests.connect.test_mqtt import device
from tests.harness import until


def execute(file, script):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def feeds(service, folder, kind, addresses, meanwhile=lambda: None):
    """A sensor with a row a second gets rows from that kind of source, and a corrected result from a LIMS."""
    start, sensor = int(time.time()) - 600, service.sensor()
    sensor.post("history", [{"time": start + i, "a": i % 7, "b": i % 5, "y": 2 + i % 3} for i in range(40)])
    sensor.settle()
    execute(
        folder / "lims.db",
        "create table results (sample_time, analyte, value, changed);"
        f"insert into results values ('{iso(start)}', 'y', 2.25, '{iso(start + 60)}')",
    )
    text = service.http.get(f"{sensor.path}/connector", params={"kind": kind}).text
    for placeholder, address in {"postgresql://reader@lims/lims": "sqlite:///lims.db", **addresses}.items():
        assert placeholder in text
        text = text.replace(placeholder, address)
    connector = Connector(folder, service, "")
    connector.file.write_text(text)

    def new_rows():
        meanwhile()
        return sensor.get("rows", raw=True, **{"from": iso(start + 40)})["rows"]

    with connector:
        until(lambda: {"a": 3, "b": 4} in [row["tags"] for row in new_rows()], 40, "a row")
        until(lambda: sensor.get("labels")["labels"][0]["value"] == 2.25, 20, "the result")


def test_the_file_for_sql(service, tmp_path):
    rows = f"create table readings (time, a, b); insert into readings values ('{iso(time.time())}', 3, 4)"
    execute(tmp_path / "plant.db", rows)
    feeds(service, tmp_path, "sql", {"postgresql://reader@historian/plant": "sqlite:///plant.db"})


def test_the_file_for_mqtt(service, tmp_path):
    with Broker(tmp_path) as broker, device(broker) as plant:

        def publish():
            plant.publish("plant/a", "3")
            plant.publish("plant/b", "4")

        feeds(service, tmp_path, "mqtt", {"mqtts://broker:8883": f"mqtt://127.0.0.1:{broker.port}"}, publish)


def test_the_file_for_opc_ua(service, tmp_path):
    with Plant(tmp_path / "plant") as plant:
        plant.tell(set={"a": 3, "b": 4}, count=False)
        addresses = {"opc.tcp://plc:4840": plant.url, "nsu=urn:plant;": "ns=1;"}
        addresses['# server_certificate = "server.der"'] = f'server_certificate = "{plant.certificate}"'

        def trust_the_connector():
            for file in (plant.folder / "pki/rejected").iterdir():
                file.rename(plant.folder / "pki/trusted/certs" / file.name)

        feeds(service, tmp_path, "opcua", addresses, trust_the_connector)
