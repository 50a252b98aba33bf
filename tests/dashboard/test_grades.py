"""A line with grades, from its files to its pages and its review, in Chromium."""

import os

import pytest
from playwright.sync_api import expect

from adaptsense import Client
from benchmarks.sites import plants
from tests.dashboard.test_new_sensor import create, file
from tests.harness import Sensor

ROWS, LAB, _ = plants.polymer(1, days=24)
LIVE = ROWS.index[16 * plants.DAY]


def csv(name, table):
    return file(name, table.rename_axis("time").round(5).to_csv())


def revise(page, button, **fields):
    page.get_by_role("button", name=button).click()
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label).fill(text)
    dialog.get_by_role("button", name="Try it").click()
    dialog.get_by_role("button", name="Confirm").click()
    expect(dialog).to_be_hidden()


def test_grades_are_offered_and_then_limits_errors_and_charts_go_by_them(tab, service, tmp_path):
    page = tab.signed_in(service, "/new")
    files = [csv("line.csv", ROWS[:LIVE][:-1]), csv("lab.csv", LAB[:LIVE])]
    page.get_by_label("File", exact=True).set_input_files(files)
    page.get_by_label("Role of MI").select_option("target")
    page.get_by_label("Samples are not drawn at their logged time").check()
    page.get_by_label("At most this early").fill("15min")
    page.get_by_label("grade names the grade").check()
    page.get_by_label("High limit of MI").fill("50")
    page.get_by_label("Strategies").select_option("auto")
    page.get_by_label("First search").fill("1")
    page.get_by_role("textbox", name="Name").fill(name := f"line{os.getpid()}")
    create(page)
    page.wait_for_url("**/connect")
    sensor = Sensor(service, name)
    made = sensor.get()
    assert (made["grade"], made["limits"]) == ("grade", {"MI": [None, 50]})
    assert made["sample_window"]["early"] == "PT15M"

    tab.go(f"/sensors/{name}/settings")
    revise(page, "Set limits", **{"Grade": "a", "Low limit": "0,27", "High limit": "0.33"})
    revise(page, "Set limits", **{"Grade": "B", "Low limit": "0.8", "High limit": ""})
    expect(tab.card("Limits")).to_contain_text("0.8 or more")
    assert sensor.get()["grade_limits"] == {"a": {"MI": [0.27, 0.33]}, "B": {"MI": [0.8, None]}}

    with Client(service.url, service.key) as client:
        client.wait(name)
        client.predict(name, ROWS[LIVE:])
        client.add_labels(name, LAB[LIVE:].to_frame())
        client.wait(name)
    tab.go(f"/sensors/{name}")
    tab.card("Trend").get_by_text("All", exact=True).click()
    tab.until_chart("Trend", "chart.data.find(trace => trace.name === 'Grade')?.text[0] === 'A'")
    traces, grades = tab.traces("Trend"), ROWS["grade"]
    assert traces["Grade"]["text"] == grades[grades != grades.shift()].tolist()
    assert set(traces["Limits"]["y"]) == {0.27, 0.33, 0.8, 50, None}
    assert tab.chart("Trend").evaluate("chart => chart.layout.yaxis.type") == "log"
    grade, errors = next(iter(sensor.get("errors")["served"]["by_grade"].items()))
    shown = f"({errors['relative_error']['MI']:.1%})"
    expect(tab.card("Errors by grade").get_by_role("row").nth(1)).to_contain_text(shown)

    (review := tmp_path / "review.html").write_bytes(service.http.get(f"{sensor.path}/report").content)
    page.goto("about:blank")  # its polls must not count as the review's requests
    tab.open(review.as_uri())
    expect(tab.card("Errors by grade")).to_contain_text(shown)
    assert grade in tab.traces("Trend")["Grade"]["text"]


@pytest.mark.parametrize(
    ("plant", "offer"),
    [
        (plants.analyser(1, days=15), "AI101 is an analyser of impurity"),
        (plants.fermenter(1, 8), "lot names the lot"),
    ],
    ids=["analyser", "lots"],
)
def test_an_offer_stays_once_it_is_taken(tab, service, plant, offer):
    page, (rows, lab, _) = tab.signed_in(service, "/new"), plant
    page.get_by_label("File", exact=True).set_input_files([csv("rows.csv", rows), csv("lab.csv", lab)])
    page.get_by_label(f"Role of {lab.name}").select_option("target")
    expect(page.get_by_text("found a row")).to_be_visible()
    with page.expect_response(lambda reply: "onboard" in reply.url) as answered:
        page.get_by_label(offer).check()
    assert answered.value.ok
    expect(page.get_by_label(offer)).to_be_checked()
