"""Two people at one sensor, each in a browser of their own."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import Tab, forgive


@pytest.fixture
def second(browser, service):
    tab = Tab(browser)
    tab.key = service.http.post("/v1/keys", json={"name": f"bob {uuid4()}", "scope": "admin"}).json()["key"]
    yield tab
    tab.page.close()
    assert tab.faults == []


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_second_key_approves_a_limit(tab, second, service):
    sensor = service.sensor(approval=True)
    page = tab.signed_in(service, f"/sensors/{sensor.name}/settings")
    press(page, "Set limits")
    page.get_by_label("High limit").fill("5.8")
    press(page, "Try it")
    expect(page.get_by_text("What this would do")).to_be_visible()
    page.get_by_label("Reason").fill("a <b>new</b> contract")
    press(page, "Confirm")
    expect(tab.card("Proposal 1").get_by_role("button")).to_have_text(["Withdraw"])
    assert sensor.get()["limits"] == {}

    other = second.signed_in(service, f"/sensors/{sensor.name}", second.key)
    for shown in ("a <b>new</b> contract", "5.8", "What this would do"):
        expect(second.card("Proposal 1")).to_contain_text(shown)
    press(other, "Approve")
    press(other.get_by_role("dialog"), "Approve")
    expect(second.card("Proposal 1")).to_have_count(0)
    assert sensor.get()["limits"] == {"y": [None, 5.8]}
    expect(tab.card("Revisions")).to_contain_text("a key made by admin (key 1)")


def test_the_slower_of_two_editors_is_told_and_loses_nothing(tab, second, service):
    sensor = service.sensor()
    route = f"/sensors/{sensor.name}/settings"
    pages = tab.signed_in(service, route), second.signed_in(service, route, second.key)
    for page, start in zip(pages, (1, 21), strict=True):
        press(page, "Exclude a period")
        page.get_by_label("From row").fill(str(start))
        page.get_by_label("Up to row").fill(str(start + 5))
        page.get_by_label("Reason").fill(f"upset {start}")
        press(page, "Try it")
    for page in pages:
        expect(page.get_by_text("What this would do")).to_be_visible()
    press(pages[0], "Confirm")
    expect(pages[0].get_by_role("dialog")).to_have_count(0)
    press(dialog := pages[1].get_by_role("dialog"), "Confirm")
    expect(dialog).to_contain_text("admin (key 1): upset 1")
    expect(dialog.get_by_label("From row")).to_have_value("21")
    assert sensor.get()["revision"] == 2
    press(dialog, "Try it")
    press(dialog, "Confirm")
    expect(dialog).to_have_count(0)
    assert [period["reason"] for period in sensor.get()["exclude"]] == ["upset 1", "upset 21"]
    forgive(second, 409)
