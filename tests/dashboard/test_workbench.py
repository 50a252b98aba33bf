"""Mending and explaining from the pages, in Chromium against a real service."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from adaptsense import Client
from tests.library.plant import QUICK, column, tags_of

PLANT = column(9000, every=12)
WRONG = PLANT.index[2003] + pd.Timedelta("2min")


@pytest.fixture(scope="module")
def sensor(service):
    """A month of rows. Samples are taken between two rows, and one result is wrong."""
    sensor = service.sensor(strategies=["auto", "last-value"], **QUICK)
    lab = PLANT[["C5"]].dropna().shift(freq="2min")
    lab.loc[WRONG] = 5.5
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, tags_of(PLANT.iloc[:8400]), more=True)
        client.add_history(sensor.name, lab.iloc[:699])
        client.wait(sensor.name)
        client.predict(sensor.name, tags_of(PLANT.iloc[8400:]))
        client.add_labels(sensor.name, lab.iloc[699:-1])
        client.wait(sensor.name)
    return sensor


def results(sensor):
    return {pd.Timestamp(each["time"]): each["value"] for each in sensor.get("labels", limit=1000)["labels"]}


def whole_trend(tab, service, sensor, key=None):
    page = tab.signed_in(service, f"/sensors/{sensor.name}", key)
    tab.card("Trend").get_by_text("All", exact=True).click()
    tab.until_chart("Trend", "chart.data.find(trace => trace.name === 'Lab result')?.x.length > 700")
    return page


def test_a_wrong_result_is_found_on_a_long_trend_and_corrected_there(tab, service, sensor):
    before, page = results(sensor), whole_trend(tab, service, sensor)
    dots = tab.traces("Trend")["Lab result"]
    dot = tab.chart("Trend").locator(".scatterlayer .point").nth(dots["y"].index(5.5))
    dot.scroll_into_view_if_needed()
    box = dot.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_contain_text(f"{WRONG:%H:%M}")
    page.mouse.down()
    page.mouse.up()
    dialog = page.get_by_role("dialog", name=f"C5 of {WRONG:%Y-%m-%d %H:%M:%S} UTC")
    dialog.get_by_label("Value").fill("3.01")
    dialog.get_by_role("button", name="Correct").click()
    expect(dialog).to_be_hidden()
    assert results(sensor) == before | {WRONG: 3.01}


def test_a_week_is_excluded_by_dragging(tab, service, sensor):
    page = whole_trend(tab, service, sensor)
    tab.card("Trend").get_by_text("Exclude", exact=True).click()
    tab.until_chart("Trend", "chart.layout.dragmode === 'select'")
    tab.drag_across("Trend", 0.4, 0.4 + 7 / 31.5)
    page.get_by_label("Reason").fill("a trial of another feed")
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("C5 would have")).to_be_visible()
    assert sensor.get()["exclude"] == []
    page.get_by_role("button", name="Confirm").click()
    tab.until_chart("Trend", "chart.layout.shapes.length === 1")
    (period,) = sensor.get()["exclude"]
    assert (pd.Timestamp(period["to"]) - pd.Timestamp(period["from"])) / pd.Timedelta("1D") == pytest.approx(
        7, abs=0.3
    )
    tab.go(f"/sensors/{sensor.name}/settings")
    expect(tab.card("Revisions")).to_contain_text("a trial of another feed")


def test_a_result_is_entered_held_and_accepted(tab, service, sensor):
    page = tab.signed_in(service, f"/sensors/{sensor.name}/lab")
    page.get_by_role("button", name="Enter a result").click()
    page.get_by_label("Sample time").fill(f"{PLANT.index[-1]:%Y-%m-%dT%H:%M}")
    page.get_by_label("Value").fill("310")
    page.get_by_role("button", name="Save").click()
    tab.card("Held results").get_by_role("button", name="Mend").click()
    page.get_by_role("button", name="Accept").click()
    expect(tab.card("Held results")).to_be_hidden()
    tab.card("Lab results").get_by_role("button", name="Mend").first.click()
    assert results(sensor)[PLANT.index[-1]] == 310
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("dialog", name="Withdraw C5").get_by_role("button", name="Withdraw").click()
    expect(tab.card("Lab results")).not_to_contain_text("310")
    assert PLANT.index[-1] not in results(sensor)


def test_a_read_key_sees_why_it_moved_and_is_offered_no_change(tab, service, sensor):
    key = service.http.post("/v1/keys", json={"name": "viewer", "scope": "read"}).json()["key"]
    page = whole_trend(tab, service, sensor, key)
    expect(tab.card("Trend")).not_to_contain_text("Exclude")
    expect(tab.card("Trend")).not_to_contain_text("mend")
    tab.card("Trend").get_by_text("Why it moved", exact=True).click()
    tab.until_chart("Trend", "chart.layout.dragmode === 'select'")
    tab.drag_across("Trend", 0.95, 0.98)
    expect(tab.card("Why it moved")).to_contain_text("steam")
    assert len(tab.traces("Why it moved")) > 1
    for part, shown in (("lab", "Changes need a key that may write."), ("settings", "The sensor was made.")):
        tab.go(f"/sensors/{sensor.name}/{part}")
        expect(page.get_by_text(shown)).to_be_visible()
        for name in ("Mend", "Enter", "Add", "Set ", "Remove", "Exclude"):
            expect(page.get_by_role("button", name=name)).to_have_count(0)


def test_the_review_opens_without_the_service(tab, service, sensor, tmp_path):
    sensor.settle()
    (tmp_path / "review.html").write_text(service.http.get(f"{sensor.path}/report").text)
    page = tab.open((tmp_path / "review.html").as_uri())
    assert "Lab result" in tab.traces("Trend")
    expect(page.get_by_role("cell", name="steam").first).to_be_visible()
