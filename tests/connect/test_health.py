"""What is wrong at the connector shows in the service."""

import sqlite3
from contextlib import closing

from adaptsense.domain.connector_health import ConnectorHealth
from adaptsense.domain.data import SECOND
from adaptsense.server.alerts.incidents import advance
from adaptsense.server.intake import connectors
from adaptsense.server.queries import overview
from adaptsense.storage.database import now
from tests.connect.parts import Connector, trained
from tests.harness import until
from tests.server.conftest import site  # noqa: F401


def findings(summary):
    return [each for each in summary["verdict"]["findings"] if each["topic"] == "connector"]


def test_a_trouble_at_a_source_is_in_the_verdict_until_it_ends(service, tmp_path):
    sensor = trained(service)
    with closing(sqlite3.connect(tmp_path / "lims.db", isolation_level=None)) as lims:
        lims.execute("create table other (a)")
        source = f"""[[source]]
kind = "sql"
sensors = ["{sensor.name}"]
send = "labels"
every = "0.2s"
url = "sqlite:///lims.db"
query = "select * from results where :since is null or time >= :since"
cursor = "time"
"""
        with Connector(tmp_path, service, source) as connector:
            until(lambda: findings(sensor.get()), 30, "the trouble")
            assert "no such table: results" in findings(sensor.get())[0]["text"]
            lims.execute("create table results (time, y)")
            until(lambda: not findings(sensor.get()), 60, "the trouble's end")

            aside = connector.state / "refused" / f"{sensor.name}.labels.abc.json"
            aside.write_text("[]")
            until(lambda: findings(sensor.get()), 30, "the table that is set aside")
            assert findings(sensor.get())[0]["title"] == "Refused data is set aside"
            aside.unlink()
            connector.kill()
            connector.start()
            until(lambda: not findings(sensor.get()), 30, "the report after a restart")
    assert len(sensor.get()["connectors"]) == 1


def test_a_silent_connector_is_an_incident_until_it_is_forgotten(site, monkeypatch):  # noqa: F811
    site.fill(["last-value"])

    def summary():
        return overview.describe(site.service, site.name)

    connectors.report(site.service, site.name, "a", ConnectorHealth(name="a", waiting=9, behind=3600))
    assert [each["title"] for each in findings(summary())] == ["A connector is behind"]
    monkeypatch.setattr(connectors, "now", lambda: now() - 600 * SECOND)
    connectors.report(site.service, site.name, "a", ConnectorHealth(name="a"))
    incidents, told = {}, []
    for minute in range(1, 30):
        incidents, messages = advance(site.name, summary()["verdict"], incidents, minute, 10)
        told += [message["title"] for message in messages]
    assert told.count("plant: A connector is silent") == 1
    connectors.forget(site.service, "test", site.name, "a")
    assert (summary()["connectors"], findings(summary())) == ([], [])


def test_reports_are_bounded(service):
    sensor = service.sensor()
    for number in range(connectors.MOST_CONNECTORS + 1):
        sensor.call("PUT", f"connectors/{number}", json={"name": "plant"})
    assert {each["id"] for each in sensor.get()["connectors"]} == {str(each) for each in range(1, 11)}
    assert service.http.put(f"{sensor.path}/connectors/1", json={"name": "x" * 701}).status_code == 422
    assert service.http.delete(f"{sensor.path}/connectors/0").status_code == 404
