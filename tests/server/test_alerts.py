"""Alerts, through a real mail server; and the rules for Prometheus."""

import re
import subprocess
import time
from email import message_from_bytes, policy
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.server.alerts.incidents import advance
from tests.conftest import ROOT
from tests.connect.parts import need
from tests.harness import Running, free_port, until


def verdict(**levels):
    findings = [
        {"topic": topic, "level": level, "title": topic, "text": ""} for topic, level in levels.items()
    ]
    return {"title": "", "text": "", "findings": findings}


def titles(verdicts):
    """One verdict a minute, with a calm spell of ten."""
    incidents, told = {}, []
    for minute, each in enumerate(verdicts, 1):
        incidents, messages = advance("s", each, incidents, minute, 10)
        told += [message["title"] for message in messages]
    return told


@given(st.lists(st.integers(0, 9), min_size=1, max_size=20))
def test_a_flapping_state_is_one_incident(calms):
    run = [
        each
        for calm in calms
        for each in (verdict(value="bad"), *[verdict()] * calm, verdict(value="caution"))
    ]
    assert titles([*run, *[verdict()] * 30]) == ["s: value", "s: Recovered"]


def test_one_doubtful_row_is_no_incident_and_a_lasting_remark_hides_no_other():
    assert titles([verdict(value="caution"), *[verdict()] * 30]) == []
    pinned, silent = [verdict(model="caution")] * 20, [verdict(model="caution", rows="caution")] * 5
    assert titles(pinned + silent + pinned) == ["s: model", "s: rows", "s: Partly recovered"]


def test_one_mail_an_incident_with_several_processes_and_across_a_restart(tmp_path, postgres):
    mails, port = [], free_port()

    async def take(_server, _session, envelope):
        mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def subjects():
        return [mail["Subject"].partition(": ")[2] for mail in mails]

    (tmp_path / "alerts").write_text(
        f"# shift\r\nmailto://127.0.0.1:{port}?from=a@plant.test&to=shift@plant.test\r\n"
    )
    server = Controller(SimpleNamespace(handle_DATA=take), "127.0.0.1", port)
    dead = f"json://127.0.0.1:{free_port()}/s3cret-token"
    variables = {"ADAPTSENSE_ALERTS_FILE": str(tmp_path / "alerts"), "ADAPTSENSE_ALERTS": dead}
    with Running(
        tmp_path / "home", postgres.new_database(), ADAPTSENSE_ALERTS_CALM="2s", **variables
    ) as service:
        service.spawn("worker")
        until(lambda: service.http.get("/v1/sensors").json()["workers"] == 2, 60)
        sensor, now = service.sensor(critical=["<b>a"]), int(time.time())
        sensor.post(
            "history", [{"time": now - 600 * i, "<b>a": i % 7, "y": 5 + i % 13 / 10} for i in range(1, 60)]
        )
        sensor.settle()
        sensor.predict([{"time": now, "<b>a": "Bad"}])
        until(
            lambda: "(mailto) did not take" in service.log.read_text(), 30
        )  # the mail server is not there yet
        server.start()
        try:
            until(lambda: mails, 30)
            service.stop()
            service.start()
            service.spawn("worker")
            sensor.predict([{"time": now + 1, "<b>a": 3}])
            until(lambda: len(mails) == 2, 30)
            sensor.post("labels", [{"time": now + 1, "y": 520}])
            until(lambda: len(mails) == 3, 30)
            tried = service.run("test-alerts")
        finally:
            server.stop()
    assert subjects() == ["Do not use the latest value", "Recovered", "A lab result is held", "A test"]
    assert "<b>a is missing" in mails[0].get_content() and mails[0].get_content_type() == "text/plain"
    assert tried.returncode == 2 and "alert address 1 (json)" in tried.stderr
    assert "s3cret-token" not in service.log.read_text() + tried.stderr


def test_the_prometheus_rules(service):
    rules = ROOT / "examples/prometheus-rules.yml"
    done = subprocess.run(
        [need("promtool"), "test", "rules", ROOT / "tests/server/rules_test.yml"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    metrics = service.http.get("/metrics").text
    assert all(f"# TYPE {name} " in metrics for name in re.findall(r"adaptsense_\w+", rules.read_text()))
