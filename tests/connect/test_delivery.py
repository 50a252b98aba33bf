"""Tables that the service, or a proxy in front of it, refuses."""

import json
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import httpx
import pytest

from adaptsense.client import Client
from adaptsense.connect.board import Board
from adaptsense.connect.sending import Sender, SetAside
from adaptsense.connect.spool import Spool, Table
from tests.connect.parts import START, iso, live_rows, need, trained
from tests.harness import KEY, free_port, until

NOW = START + 3600 * 39 + 60


@contextmanager
def nginx(folder, service):
    """With its default limits. Gives its address."""
    url = f"http://127.0.0.1:{free_port()}"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ access_log off;"
        + "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        + f"server {{ listen {url.removeprefix('http://')}; location / {{ proxy_pass {service.url}; }} }} }}"
    )
    process = subprocess.Popen([need("nginx"), "-e", folder / "nginx.log", "-c", folder / "nginx.conf"])

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health/live", trust_env=False).is_success

    try:
        until(answers, 20, "nginx")
        yield url
    finally:
        process.kill()
        process.wait()


class Killed(BaseException):
    pass


class Fragile(httpx.HTTPTransport):
    """Ends its sender after every second reply, before the sender has heard it."""

    replies = 0

    def handle_request(self, request):
        reply = super().handle_request(request)
        self.replies += 1
        if self.replies % 2:
            reply.close()
            raise Killed
        return reply


def deliver(folder, url, sensor, tables, transport=None):
    """Empty a spool of these tables, opening it anew after each kill. Gives the rows of each refused file."""
    with closing(Spool(folder, 1e9)) as spool:
        spool.put([sensor.name], tables, {})
    stop = threading.Event()
    with Client(url, KEY, retries=0, transport=transport) as client:
        while not stop.is_set():
            with closing(Spool(folder, 1e9)) as spool, suppress(Killed):
                spool.next = lambda name, ask=spool.next: ask(name) or stop.set() or 0
                Sender(sensor.name, client, spool, Board(), SetAside(folder / "refused", 1e9)).run(stop)
    return [json.loads(file.read_text())["rows"] for file in folder.glob(f"refused/{sensor.name}.*")]


def test_a_table_too_large_for_nginx_is_stored_once_through_kills(service, tmp_path):
    sensor = service.sensor(tags=["a"])  # its rows have neither time nor id, so only the keys tell a repeat
    sensor.post("history", [{"a": -1, "y": 2.5}] * 40)
    sensor.settle()
    rows = [{"a": number, "remark": "x" * 2500} for number in range(1100)]
    with nginx(tmp_path, service) as url:
        assert deliver(tmp_path, url, sensor, [Table("predict", rows)], Fragile()) == []
    stored = sensor.get("rows", raw=True, limit=10_000)["rows"]
    assert [row["tags"]["a"] for row in stored[40:]] == list(range(1100))


def messages(odd):
    """A hundred of two readings each. `odd` has, by number, what differs in its first."""
    for number in range(100):
        line = {"time": iso(NOW + number), "value": number, "quality": None}
        lines = [line | {"name": "a"} | odd.get(number, {}), line | {"name": "b"}]
        yield Table("predict", lines, shape="long")


@pytest.mark.parametrize(
    "odd",
    [
        {50: {"quality": 192}},
        {0: {"quality": 192}, 7: {"quality": 24}, 99: {"quality": 192}},
        {50: {"time": "02/03/2026 08:00"}},
    ],
    ids=["a code", "several", "a date"],
)
def test_only_the_odd_readings_of_a_backlog_are_set_aside(service, tmp_path, odd):
    sensor = trained(service)
    aside = [line for file in deliver(tmp_path, service.url, sensor, list(messages(odd))) for line in file]
    assert sorted((line["name"], line["value"]) for line in aside) == [("a", number) for number in odd]
    rows = [row["tags"] for row in live_rows(sensor)]
    assert [row["b"] for row in rows] == list(range(100))
    assert all(row["a"] == row["b"] for row in rows if row["b"] not in odd)


def test_only_the_row_on_which_the_service_fails_is_set_aside(service, tmp_path, monkeypatch):
    class Failing(httpx.HTTPTransport):
        def handle_request(self, request):
            return httpx.Response(500) if b"poison" in request.content else super().handle_request(request)

    monkeypatch.setattr("adaptsense.connect.sending._CRASHES", 1)
    sensor, tables = trained(service), list(messages({41: {"value": "poison"}}))
    assert deliver(tmp_path, service.url, sensor, tables, Failing()) == [tables[41].rows[:1]]
    assert [row["tags"]["b"] for row in live_rows(sensor)] == list(range(100))


def test_a_table_that_is_wrong_as_a_whole_stays_one_file(service, tmp_path):
    sensor = trained(service)
    dates = [{"time": f"02/03/2026 08:{minute:02}", "a": 1, "b": 2} for minute in range(60)]
    points = [{"time": iso(NOW), "analyte": "y", "sample point": at, "value": 1} for at in ("top", "foot")]
    aside = deliver(tmp_path, service.url, sensor, [Table("predict", dates), Table("labels", points)])
    assert sorted(aside, key=len) == [points, dates]


def test_the_client_sends_again_after_a_408():
    replies = [httpx.Response(408), httpx.Response(200, json={"scope": "write"})]
    transport = httpx.MockTransport(lambda _: replies.pop(0))
    assert Client("http://127.0.0.1", KEY, first_wait=0, transport=transport).whoami() == {"scope": "write"}
