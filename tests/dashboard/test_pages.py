"""The dashboard as an engineer uses it, in Chromium against a real service."""

import re
from uuid import uuid4

from playwright.sync_api import expect

from tests.dashboard.browser import forgive
from tests.plants import as_rows, drifting

PLANT = drifting(400)
QUICK = {"strategies": ["auto", "last-value"], "auto": {"search": False}}


def trained(service, **settings):
    sensor = service.sensor(**QUICK | settings)
    sensor.post("history", as_rows(PLANT, 0, 200))
    sensor.settle()
    return sensor


def live_batch(sensor, start, rows=20):
    sensor.predict(as_rows(PLANT, start, start + rows, targets=False))
    sensor.post("labels", as_rows(PLANT, start, start + rows, tags=False))
    return sensor.settle()


def new_key(service, **fields):
    return service.http.post("/v1/keys", json={"name": f"operator {uuid4().hex[:6]}", **fields}).json()


def test_sign_in_by_form_and_by_link(tab, service):
    page = tab.open(service.url)
    page.get_by_label("API key").fill("no-such-key")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("This key is unknown, revoked or expired.")).to_be_visible()
    forgive(tab, 401)
    page.get_by_label("API key").fill(service.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0

    tab.signed_in(service)
    assert service.key not in page.url
    assert not any(service.key in request.url for request in tab.requests)

    tab.go(f"key={service.key[:9]}…")
    expect(page.get_by_text("The key in this link is cut short")).to_be_visible()
    assert page.title() == "adaptsense"


def test_new_batches_appear_without_reloading_and_a_zoom_stays(tab, service):
    sensor = trained(service, limits={"y": [-0.6, 0.9]}, units={"y": "ppm"})
    live_batch(sensor, 200)
    page = tab.signed_in(service, f"/sensors/{sensor.name}")
    assert tab.traces("Error per batch")["auto"]["x"] == [1]
    assert {"Prediction", "Interval", "Lab result"} <= tab.traces("Trend").keys()
    expect(page.get_by_text("Ahead, but not yet proven")).to_be_visible()
    tab.drag_across("Trend", 0.4, 0.6)
    tab.until_chart("Trend", "chart.data[0].x.length < 60")
    zoom = tab.chart("Trend").evaluate("chart => chart.layout.xaxis.range")

    live_batch(sensor, 220)
    sensor.post("labels", [{"id": "r200", "y": 50}, {"id": "later", "y": 1}])
    errors = sensor.settle()
    expected = [b["mae"]["y"] for b in errors["strategies"]["auto"]["batches"] if b["rows"]]
    tab.until_chart("Error per batch", f"chart.data.some(line => Math.abs(line.y[0] - {expected[0]}) < 1e-9)")
    assert tab.traces("Error per batch")["auto"]["x"] == [1, 2]
    expect(page.get_by_text(f"{errors['served']['mae']['y']:.3g} ppm").first).to_be_visible()
    expect(tab.card("Waiting lab results")).to_contain_text("later")
    assert tab.chart("Trend").evaluate("chart => chart.layout.xaxis.range") == zoom
    assert sum(request.is_navigation_request() for request in tab.requests) == 1

    with page.expect_response(lambda reply: "/errors" in reply.url and reply.status == 304):
        tab.requests.clear()
    assert not any("/series" in request.url and "to=" not in request.url for request in tab.requests)
    tab.card("Trend").get_by_role("button", name="All").click()
    tab.until_chart("Trend", "chart.data.some(line => line.y.includes(50))")
    tab.card("Against the lab").get_by_role("button", name="States").click()
    expect(tab.card("Against the lab")).to_contain_text("Predicted state")


def test_roll_back_unpin_and_switch(tab, service):
    sensor = trained(service)
    live_batch(sensor, 200)
    page = tab.signed_in(service, f"/sensors/{sensor.name}/models")
    expect(tab.card("Tags that matter")).to_contain_text("x1")

    def confirm(button, verb):
        page.get_by_role("button", name=button, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=verb).click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        (made,) = sensor.predict(as_rows(PLANT, 300, 301, targets=False), dry_run=True)
        return made["strategy"], made["version"]

    assert confirm("Roll back to version 1 of auto", "Roll back") == ("auto", 1)
    expect(page.get_by_text("Version 1 of auto serves, and is pinned.")).to_be_visible()
    page.get_by_role("button", name="Change the bias of version 1").click()
    page.get_by_role("dialog").get_by_role("combobox").select_option("live")
    page.get_by_role("dialog").get_by_role("button", name="Pin").click()
    expect(page.get_by_text("is pinned with a live bias.")).to_be_visible()
    expect(tab.card("Version 1 against adapting")).to_contain_text("adapting had")
    expect(tab.card("Responses")).to_contain_text("Latest version's")
    expect(tab.card("Equation for the DCS")).to_contain_text("±")
    assert confirm("Unpin", "Unpin") == ("auto", 2)
    assert confirm("Serve last-value", "Serve") == ("last-value", 2)


def test_any_versions_net_and_the_search_behind_it(tab, service):
    sensor = trained(service, strategies=["batch-smac"], search={"trials": 2})
    live_batch(sensor, 200, rows=30)
    page = tab.signed_in(service, f"/sensors/{sensor.name}/models")
    assert tab.traces("Similarity")[None]["x"] == [1, 2]
    dots = tab.traces("Search progress")
    scored = [trial for trial in sensor.get("trials")["trials"] if trial["error"] is not None]
    assert len(dots["Complete"]["x"] + dots["Stopped early"]["x"]) == len(scored)
    page.get_by_role("button", name="Version 1", exact=True).click()
    expect(tab.card("Pipeline")).to_contain_text("Version 1, as a Petri net")
    assert tab.card("Pipeline").get_by_role("img").evaluate("image => image.decode().then(() => image.width)")
    with page.expect_download() as saving:
        page.get_by_role("button", name="PNML").click()
    exported = service.http.get(f"{sensor.path}/versions/1/pipeline", params={"format": "pnml"})
    assert saving.value.path().read_bytes() == exported.content


def test_a_read_key_is_offered_no_change_and_is_signed_out_when_revoked(tab, service):
    sensor = trained(service, strategies=["last-value"])
    key = new_key(service, scope="read", sensor=sensor.name)
    page = tab.signed_in(service, f"/sensors/{sensor.name}/models", key["key"])
    expect(page.get_by_role("button", name="Version 1", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Pin|Roll back|Serve|Pause|Delete"))).to_have_count(0)
    expect(page.get_by_role("link", name="New sensor")).to_have_count(0)
    service.http.delete(f"/v1/keys/{key['id']}")
    expect(page.get_by_text("This key is unknown, revoked or expired.")).to_be_visible()
    forgive(tab, 401)


def test_empty_disconnected_and_deleted_states_say_what_to_do(tab, service):
    sensor = service.sensor()
    page = tab.signed_in(service, f"/sensors/{sensor.name}")
    expect(page.get_by_text("Send past rows with their lab results")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Check that adaptsense is running")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_empty()
    service.http.delete(sensor.path)
    expect(page.get_by_role("link", name="Back to the overview")).to_be_visible()
    forgive(tab, "ERR_INTERNET_DISCONNECTED", 404)


def test_the_pages_show_the_servers_verdict(tab, service):
    sensor = trained(service)
    live_batch(sensor, 200)
    page = tab.signed_in(service, f"/sensors/{sensor.name}/connect")
    sensor.call("PUT", "pin", json={"version": 1})
    expect(page.locator(".notice.caution")).to_contain_text("Pinned to version 1")
    sensor.predict([{"x1": None, "x2": None, "x3": None, "x4": None}])
    expect(page.locator(".notice.bad h2")).to_have_text("Do not use the latest value")


def test_the_connect_page_shows_a_connectors_troubles(tab, service):
    sensor = trained(service)
    tab.signed_in(service, f"/sensors/{sensor.name}/connect")
    trouble = {"what": "the connection", "cause": "<b>refused</b>", "seconds": 400}
    sources = [{"name": "opc.tcp://plc:4840", "troubles": [trouble]}, {"name": "postgresql://lims/lims"}]
    sensor.call("PUT", "connectors/a", json={"name": "plant on gateway", "sources": sources, "waiting": 3})
    card = tab.card("Connector plant on gateway")
    expect(card).to_contain_text("3 tables waiting")
    expect(card.get_by_role("row").nth(1)).to_contain_text("The connection: <b>refused</b>")
    expect(card.get_by_role("row").nth(2)).to_contain_text("Works")


def test_a_single_spike_outlives_thinning(tab, service):
    sensor = service.sensor()
    sensor.post("history", [{"x": at % 7, "y": 99 if at == 3333 else at % 5} for at in range(6000)])
    tab.signed_in(service, f"/sensors/{sensor.name}")
    assert 99 not in tab.traces("Trend")["Lab result"]["y"]  # it opens on the latest rows
    tab.card("Trend").get_by_role("button", name="All").click()
    tab.until_chart("Trend", "chart.data[0].y.includes(99) && chart.data[0].y.length <= 1600")


def test_the_api_docs_need_no_other_host(tab, service):
    page = tab.open(f"{service.url}/docs")
    expect(page.get_by_text("/v1/sensors/{name}/predict", exact=True)).to_be_visible()


def test_files_are_public_and_closed_to_other_scripts(service):
    anyone = service.client(None)
    for path in ("/", "/docs", "/favicon.ico", "/static/app.js"):
        reply = anyone.get(path)
        assert reply.status_code == 200
        assert "script-src 'self' 'sha256-" in reply.headers["content-security-policy"]
        assert anyone.get(path, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    assert anyone.get("/static/report.py").status_code == 404
    assert not {"/", "/docs", "/static/{name}"} & anyone.get("/openapi.json").json()["paths"].keys()
