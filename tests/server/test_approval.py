"""Reasons, a second key's approval, stale revisions and keys, through the REST API on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import jsonschema_rs
import pytest

from adaptsense import Client
from adaptsense.client import Refused
from adaptsense.domain.problems import Forbidden
from adaptsense.server.admin import archives, proposing
from adaptsense.storage.keys import Key
from tests.harness import until
from tests.plants import as_rows
from tests.server.site import PLANT

FIRST = "admin (key 1)"


def new_key(service, **fields):
    return service.http.post("/v1/keys", json={"name": uuid4().hex, "scope": "admin", **fields})


@pytest.fixture
def ann(each_service):
    with Client(each_service.url, each_service.key) as client:
        yield client


@pytest.fixture
def bob(each_service):
    with Client(each_service.url, new_key(each_service).json()["key"]) as client:
        client.actor = "{name} (key {id})".format(**client.whoami())
        yield client


def trained(service, **settings):
    sensor = service.sensor(**settings)
    sensor.post("history", as_rows(PLANT, 0, 60))
    sensor.post("batches", as_rows(PLANT, 60, 70))
    sensor.settle()
    return sensor


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as refused:
        call(*arguments, **options)
    return refused.value.status


def test_of_two_editors_of_one_revision_only_one_is_stored(each_service, ann):
    sensor = trained(each_service)

    def edit(high):
        params = {"revision": 1, "reason": f"up to {high}"}
        return each_service.http.patch(sensor.path, json={"limits": {"y": [0, high]}}, params=params)

    with ThreadPoolExecutor(4) as pool:
        statuses = [reply.status_code for reply in pool.map(edit, range(1, 5))]
    assert sorted(statuses) == [200, 409, 409, 409]
    high = statuses.index(200) + 1
    assert sensor.get()["limits"] == {"y": [0, high]}
    assert [each["reason"] for each in ann.revisions(sensor.name)] == [f"up to {high}", ""]
    assert refusal(ann.change, sensor.name, paused=True, revision=1, dry_run=True) == 409
    assert refusal(ann.pin, sensor.name, 1, revision=1) == refusal(ann.unpin, sensor.name, revision=1) == 409
    sensor.call("PUT", "pin", json={"version": 1, "reason": "audited"})
    ann.unpin(sensor.name, reason="done")
    reasons = [entry["detail"].get("reason") for entry in sensor.get("audit")["entries"]]
    assert reasons[:3] == ["done", "audited", f"up to {high}"]


def test_a_change_waits_for_another_key_which_sees_its_dry_run(each_service, ann, bob):
    sensor = trained(each_service, approval=True)
    name, patch = sensor.name, {"exclude": [{"from": 1, "to": 11}]}
    reply = each_service.http.patch(sensor.path, json=patch, params={"reason": "start-up"})
    assert (reply.status_code, reply.json()) == (202, {"proposal": 1})
    assert ann.change(name, reason="start-up", **patch) == {"proposal": 1}
    assert (sensor.get()["exclude"], sensor.get()["proposals"]) == ([], [1])
    assert bob.proposals(name)[0]["dry_run"] == ann.change(name, dry_run=True, **patch)
    assert refusal(ann.change, name, limits={"y": [2, 1]}) == 422
    assert refusal(ann.approve, name, 1) == 403

    assert bob.approve(name, 1, reason="seen")["exclude"]
    assert refusal(bob.approve, name, 1) == refusal(bob.reject, name, 1) == 409
    record = {"reason": "start-up", "proposal": 1, "approved_by": bob.actor, "approving_key_made_by": FIRST}
    assert ann.revisions(name)[0].items() >= (record | {"actor": FIRST}).items()
    assert sensor.get("audit")["entries"][0]["detail"].items() >= record.items()
    document = each_service.http.get("/openapi.json").json()
    jsonschema_rs.validate({"$ref": "#/components/schemas/ProposalList", **document}, sensor.get("proposals"))

    assert ann.change(name, approval=None) == {"proposal": 2}
    assert bob.reject(name, 2)["approval"]
    assert not bob.approve(name, ann.change(name, approval=False)["proposal"])["approval"]
    assert ann.change(name, paused=True)["paused"]


def test_one_key_has_no_other_way_and_no_proposal_undoes_a_later_change(each_service, ann, bob):
    sensor = trained(each_service, approval=True)
    name, http = sensor.name, each_service.http
    for refused in (
        http.delete(sensor.path),
        http.delete(f"{sensor.path}/rows", params={"id": "r1"}),
        http.patch(f"{sensor.path}/rows", json={"rows": [{"id": "r1", "x1": 5}]}),
        http.post(f"{sensor.path}/searches/cancel"),
    ):
        assert (refused.status_code, "approval" in refused.text) == (409, True)
    assert refusal(ann.pin, name, 99) == 404
    older_pin, older_limit, from_revision, unrelated, pin, limit = (
        reply["proposal"]
        for reply in (
            ann.pin(name, 2),
            ann.change(name, limits={"y": [0, 1]}),
            ann.change(name, paused=True, revision=1),
            ann.change(name, ramp=3),
            bob.pin(name, 1),
            bob.change(name, limits={"y": [0, 2]}),
        )
    )
    assert not sensor.get()["pinned"]
    ann.approve(name, pin)
    ann.approve(name, limit)
    outdated = {each["proposal"] for each in ann.proposals(name) if each["outdated"]}
    assert outdated == {older_pin, older_limit, from_revision}
    assert {refusal(bob.approve, name, number) for number in outdated} == {409}
    now = bob.approve(name, unrelated)
    assert (now["version"], now["limits"], now["ramp"], now["paused"]) == (1, {"y": [0, 2]}, 3, False)
    unpin = ann.unpin(name)["proposal"]
    assert sensor.get()["pinned"]
    assert not bob.approve(name, unpin)["pinned"]


def test_a_lab_result_names_who_entered_and_who_mended_it(each_service, bob):
    sensor = trained(each_service)
    bob.add_labels(sensor.name, [{"id": "r0", "y": 0.5}])
    own = [each for each in sensor.get("labels", revisions=True)["labels"] if each["id"] == "r0"]
    assert [each["entered_by"] for each in own] == [FIRST, bob.actor]


def test_keys_expire_and_live_ones_have_different_names(each_service):
    with ThreadPoolExecutor(3) as pool:
        replies = pool.map(lambda name: new_key(each_service, name=name), ["Eve", "eve", " EVE"])
        assert sorted(reply.status_code for reply in replies) == [201, 409, 409]
    assert new_key(each_service, expires="2020-01-01T00:00Z").status_code == 422
    assert new_key(each_service, expires="2999-01-01").json()["expires"] == "2999-01-01T00:00:00Z"
    key = new_key(each_service, expires="1s").json()
    with each_service.client(key["key"]) as client:
        until(lambda: client.get("/v1/whoami").status_code == 401, 30)
    assert new_key(each_service, name=key["name"]).status_code == 201


def test_a_proposal_outlasts_an_export_and_is_still_its_proposers(site, tmp_path):
    service, ann = site.create(approval=True).service, Key(1, "ann", "admin", None)
    proposing.submit(service, ann, "plant", proposing.Change("settings", {"ramp": 3}), "why", None)
    archives.export_sensor(service, "plant", tmp_path / "export")
    archives.import_sensor(service, "test", tmp_path / "export", "copy")
    with pytest.raises(Forbidden):
        proposing.approve(service, Key(7, "Ann", "admin", None), "copy", 1, "")
    proposing.approve(service, Key(1, "bob", "admin", None), "copy", 1, "")
    statuses = [proposing.listed(service, name, None, None, 1)[0]["status"] for name in ("plant", "copy")]
    assert statuses == ["pending", "approved"]


def test_the_command_lists_and_approves(service):
    sensor, key = service.sensor(approval=True), new_key(service).json()["key"]
    sensor.change(paused=True)
    (listed,) = json.loads(service.run("proposals", "list", sensor.name, "--url", service.url).stdout)
    assert listed["dry_run"]["changes"] == {"paused": {"from": False, "to": True}}
    service.run("proposals", "approve", sensor.name, 1, "--url", service.url, "--key", key)
    assert sensor.get()["paused"]
