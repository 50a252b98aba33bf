"""The connector between node-opcua and a real service."""

import re
import signal
import time
from datetime import datetime
from itertools import pairwise
from shutil import copy

import pytest

from tests.connect.parts import Connector, Plant, live_rows, trained
from tests.harness import Running, until

MANNERS = ("keeps", "drops", "refuses")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Plant(tmp_path_factory.mktemp("plant")) as plant:
        yield plant


@pytest.fixture
def plant(server):
    server.written.clear()
    server.tell(set={"a": 3, "b": 4, "unrecorded": 5}, count=False)
    return server


def source(plant, *sensors, tags=("a", "b"), more='security = "none"'):
    names = ", ".join(f'"{getattr(sensor, "name", sensor)}"' for sensor in sensors)
    nodes = ", ".join(f'{tag} = "ns=1;s={tag}"' for tag in tags)
    return f"""[[source]]
kind = "opcua"
url = "{plant.url}"
sensors = [{names}]
every = "0.2s"
tags = {{{nodes}}}
{more}
"""


def write(manner, value="Float", quality="Int16", heartbeat="SByte", more='stale = "1s"'):
    roles = {"value": value, "quality": quality, "heartbeat": heartbeat}
    lines = [f'{role} = "ns=1;s={manner}.{kind}"' for role, kind in roles.items()]
    return "\n".join(["[[source.write]]", *lines, more, ""])


def beats(plant, node, count=2):
    seen = len(plant.values(node))
    until(lambda: len(plant.values(node)) >= seen + count, 30, "heartbeats")


@pytest.mark.parametrize("subscribe", ["false", "true"])
def test_a_bad_node_gives_a_bad_output_and_no_value(plant, service, tmp_path, subscribe):
    sensor = trained(service, critical=["a"])
    text = source(plant, sensor, more=f'security = "none"\nsubscribe = {subscribe}')
    text += (
        write("keeps")
        + write("drops", "Int16", "Boolean", "Double")
        + write("refuses", "Double", "String", "Boolean")
    )
    qualities = ("keeps.Int16", "drops.Boolean", "refuses.String")
    with Connector(tmp_path, service, text) as connector:
        until(lambda: list(map(plant.last, qualities)) == [2, True, "good"], 40)
        assert [plant.values(node)[0] for node in qualities] == [0, False, "bad"]
        assert live_rows(sensor)[0]["tags"] == {"a": 3, "b": 4}

        plant.tell(bad="a")
        until(lambda: list(map(plant.last, qualities)) == [0, False, "bad"], 20)
        connector.says("BadSensorFailure")
        count = len(plant.values("keeps.Float"))
        beats(plant, "keeps.SByte")
        assert len(plant.values("keeps.Float")) == count
        assert live_rows(sensor)[-1]["tags"] == {"a": None, "b": 4}

        plant.tell(set={"a": 3})
        until(lambda: plant.last("keeps.Int16") == 2, 20)
        connector.process.terminate()
        assert connector.process.wait(20) == 0
    until(lambda: list(map(plant.last, qualities)) == [0, False, "bad"], 5)
    assert [set(plant.values(node)) for node in ("keeps.Float", "drops.Int16", "refuses.Double")] == [
        {2.5},
        {2},
        {2.5},
    ]
    assert set(plant.values("refuses.Boolean")) == {True, False}


def test_each_part_killed_in_turn_loses_nothing_and_leaves_no_output_good(tmp_path):
    with Running(tmp_path / "home") as service, Plant(tmp_path / "plant") as plant:
        plant.tell(set={"a": 3}, count=True)
        sensor = trained(service, ["a"])
        text = source(plant, sensor, tags=["a", "count"]) + "".join(map(write, MANNERS))

        def all_show(quality):
            until(
                lambda: all(plant.last(f"{manner}.Int16") == quality for manner in MANNERS),
                40,
                f"quality {quality}",
            )

        with Connector(tmp_path, service, text) as connector:
            all_show(2)
            connector.kill()
            time.sleep(0.3)
            plant.written.clear()
            time.sleep(1)
            assert not plant.written  # so the heartbeat stands still
            connector.start()
            all_show(2)
            assert plant.written[0][:2] == ("keeps.Int16", 0)

            service.process.kill()
            all_show(0)
            connector.kill()  # with rows in its buffer
            plant.written.clear()
            connector.start()
            beats(plant, "drops.SByte")
            assert {value for node, value, _ in plant.written if "SByte" not in node} == {0}
            service.start()
            all_show(2)
            assert len(plant.values("drops.Float")) < 5  # none from the backlog

            stopped = time.time()
            plant.kill()
            plant.written.clear()
            plant.start().tell(set={"a": 3}, count=True)
            restarted = time.time()
            all_show(2)
            assert plant.written[0][:2] == ("keeps.Int16", 0)
            rows = [
                (datetime.fromisoformat(row["time"]).timestamp(), row["tags"]) for row in live_rows(sensor)
            ]
    assert all(
        tags["a"] == 3 and abs(tags["count"] - moment) < 1 for moment, tags in rows if moment < stopped
    )
    assert not [moment for moment, _ in rows if stopped + 0.5 < moment < restarted - 1]
    steps = {round(after[0] - before[0], 3) for before, after in pairwise(rows) if after[0] < stopped - 1}
    assert steps == {0.2}


def test_a_frozen_server_is_left_and_found_again(plant, service, tmp_path):
    text = source(
        plant, trained(service), more='security = "none"\nsubscribe = true\ntimeout = "2s"'
    ) + write("drops")
    with Connector(tmp_path, service, text) as connector:
        until(lambda: plant.last("drops.Int16") == 2, 40)
        plant.process.send_signal(signal.SIGSTOP)
        try:
            connector.says("the link")
        finally:
            plant.process.send_signal(signal.SIGCONT)
        connector.says("the link: works again")
        beats(plant, "drops.SByte")
        until(lambda: plant.last("drops.Int16") == 2, 20)


def test_a_node_that_cannot_be_written_never_looks_good(plant, service, tmp_path):
    text = source(plant, trained(service)) + write("keeps").replace("keeps.Float", "locked")
    text += write("drops").replace("drops.Int16", "mistyped")
    with Connector(tmp_path, service, text) as connector:
        connector.says("may not write it; the quality is marked bad")
        connector.says("BadNodeIdUnknown; the heartbeat stands still")
        beats(plant, "keeps.SByte")
    assert set(plant.values("keeps.Int16")) == {0}
    assert not [node for node, *_ in plant.written if node.startswith("drops")]


def test_check_names_each_fault_and_changes_nothing(plant, service, tmp_path):
    sensor = trained(service)
    text = source(plant, sensor, "absent", tags=["a", "mistyped", "unrecorded"])
    text += write("keeps", value="Boolean", more=f'sensor = "{sensor.name}"\ntarget = "z"')
    code, said = Connector(tmp_path, service, text).run("--check")
    faults = [line for line in said.splitlines() if "FAULT" in line]
    expected = [
        "reads its tags 'b'",
        "absent: 404",
        "`target` must name one of 'y'",
        "BadNodeIdUnknown",
        "a Boolean",
    ]
    assert code == 2 and len(faults) == 5 and all(map(str.__contains__, faults, expected)), said
    assert '"a":3.0,"mistyped":"Bad Quality"' in said and "no gap can be filled" in said
    assert not plant.written and not live_rows(sensor)


def test_both_sides_must_trust_the_other(plant, service, tmp_path):
    sensor, login = trained(service), 'user = "op"\npassword = "${PASSWORD}"\n'

    def check(more, password="s3cret-word"):
        connector = Connector(tmp_path, service, source(plant, sensor, more=login + more), PASSWORD=password)
        code, said = connector.run("--check")
        assert password not in said
        return code, said

    code, said = check("")
    assert code == 2 and "certificate is not trusted" in said
    trust, own = (
        re.search(r'server_certificate = ".*"', said)[0],
        tmp_path / "state/connect/plant/connector.der",
    )
    assert "certificate is not trusted" in check(f'server_certificate = "{own}"')[1]
    assert f"Does the server trust the connector's certificate, {own}?" in check(trust)[1]
    for file in (plant.folder / "pki/rejected").iterdir():
        copy(file, plant.folder / "pki/trusted/certs")
        file.unlink()
    until(lambda: check(trust)[0] == 0, 20)
    assert check(f'server_certificate = "{plant.certificate}"\nsecurity = "sign"')[0] == 0
    assert "BadUserAccessDenied" in check(trust, "wrong-word")[1]


def test_onboarding_from_the_history_with_an_analyser(service, tmp_path):
    with Plant(tmp_path / "plant") as plant:
        start = int(time.time()) // 60 * 60 - 100 * 60
        for minute in range(100):
            changes = {"a": minute % 9} | ({"b": minute} if minute % 25 == 0 else {})
            plant.tell(set=changes | {"analyser": 10 + minute // 5}, time=start + 60 * minute - 20)
        text = '[sensor.from-history]\ntargets = ["analyser"]\nstrategies = ["last-value"]\n'
        text += source(plant, "from-history")
        text += source(
            plant,
            "from-history",
            tags=["analyser"],
            more='security = "none"\nsend = "labels"\ndelay = "2min"',
        )
        connector = Connector(tmp_path, service, text.replace("0.2s", "1min"))
        code, said = connector.run("--onboard", "3h")
        assert code == 0 and "is training" in said, said
        assert "has a history already" in connector.run("--onboard", "3h")[1]
    rows, labels = (
        service.http.get(f"/v1/sensors/from-history/{part}").json()[part] for part in ("rows", "labels")
    )
    assert [row["tags"] for row in rows[:100]] == [{"a": m % 9, "b": m // 25 * 25} for m in range(100)]
    assert [(each["time"], each["value"]) for each in labels] == [
        (rows[5 * n - 2]["time"], 10 + n) for n in range(1, 20)
    ]


def test_two_servers_make_one_row_for_each_of_two_sensors(plant, service, tmp_path):
    sensors = trained(service), trained(service)
    text = source(plant, *sensors, tags=["a"]) + source(plant, *sensors, tags=["b"])
    with Connector(tmp_path, service, text.replace("0.2s", "1s")):
        until(lambda: all(len(live_rows(sensor)) >= 3 for sensor in sensors), 40)
    assert [live_rows(sensor)[-2]["tags"] for sensor in sensors] == [{"a": 3, "b": 4}] * 2
