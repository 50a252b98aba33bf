"""The Overview of a site, in Chromium."""

from uuid import uuid4

from playwright.sync_api import expect

from adaptsense.dashboard.assets import files
from tests.plants import as_rows, drifting


def test_vue_is_where_its_package_keeps_it():
    assert "vue v3." in files()["vue.js"].read_text()[:100]


def test_counts_search_areas_and_trends(tab, service):
    area, plant = f"<b>Unit {uuid4().hex[:6]}", drifting()
    live = service.sensor(area=area, strategies=["last-value"], running="x1 > -100", limits={"y": [None, 9]})
    empty = service.sensor(area=area, targets=["purity", "colour"])
    live.post("history", as_rows(plant, 0, 80))
    live.settle()
    live.predict(as_rows(plant, 80, 100))
    live.predict([{"id": "stopped", "x1": -1000}])
    page, lines = tab.signed_in(service), tab.card("Sensors").locator("tbody tr")
    page.get_by_label("Area").select_option(area)
    expect(lines.get_by_role("link")).to_have_text([live.name, empty.name])
    counts = page.get_by_role("group", name="Verdicts").get_by_role("button")
    expect(counts).to_have_text(["1 Do not use", "0 Need attention", "1 Not proven", "0 Good"])

    trend = lines.first.get_by_role("img", name="Trend of y")
    expect(trend.locator("line")).to_have_count(1)
    served = [each["values"]["y"] for each in live.get("predictions")["predictions"]]
    assert len(trend.locator("polyline").get_attribute("points").split()) == len(served)

    page.get_by_label("Search").fill("COLOUR")
    expect(lines.get_by_role("link")).to_have_text([empty.name])
    page.get_by_label("Search").fill("")
    counts.first.click()
    expect(lines.get_by_role("link")).to_have_text([live.name])


def test_a_key_for_one_sensor_gets_no_other_ones_line_or_trend(service):
    mine, other = service.sensor(), service.sensor()
    key = service.http.post("/v1/keys", json={"name": mine.name, "scope": "read", "sensor": mine.name}).json()
    with service.client(key["key"]) as client:
        assert [line["name"] for line in client.get("/v1/overview").json()["sensors"]] == [mine.name]
        trends = client.get("/v1/overview/trends", params={"sensor": [mine.name, other.name, "gone"]})
        assert list(trends.json()) == [mine.name]
