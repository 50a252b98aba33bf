"""New sensor, Lab and Settings with two targets, over the night in which Berlin's clocks go back."""

import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import forgive
from tests.dashboard.test_approval import press
from tests.dashboard.test_new_sensor import create, file
from tests.harness import Sensor

ZONE = "Europe/Berlin"
TIMES = pd.date_range("2025-10-25 12:00", periods=144, freq="10min", tz="UTC")  # 02:00 comes again at 78
MOVES = np.random.default_rng(0).normal(size=(2, len(TIMES))).round(2)
ROWS = pd.DataFrame({"feed": 50 + MOVES[0], "temp": 80 + MOVES[1]}, TIMES).round(2)
LAB = pd.DataFrame({"purity": 90 + MOVES[0], "sulphur": 1200 + 10 * MOVES[1]}, TIMES).round(2)[::2]


def records(table):
    return [{"time": time.isoformat(), **row} for time, row in table.to_dict("index").items()]


@pytest.fixture(scope="module")
def sensor(service):
    limits = {"purity": [88, 92], "sulphur": [None, 1250]}
    sensor = service.sensor(targets=list(LAB), zone=ZONE, limits=limits, decimal=",", running="feed > 5")
    rows = ROWS.copy()
    rows.loc[TIMES[140], "feed"] = 0
    sensor.post("history", records(rows), more=True)
    sensor.post("history", records(LAB))
    sensor.settle()
    sensor.predict([{"time": "2025-10-26T12:00Z", "feed": 50, "temp": 80}])
    return sensor


def stored(sensor, target, time):
    return sensor.get("labels", target=target, **{"from": time.isoformat()}, limit=1)["labels"][0]


def done(page, *buttons):
    for name in buttons:
        press(page.get_by_role("dialog").last, name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def lose_the_reply(page, method):
    page.evaluate(
        """method => {
            const real = fetch;
            window.fetch = async (url, options) => {
                const reply = await real(url, options);
                if (options.method !== method || url.includes("dry_run")) return reply;
                window.fetch = real;
                throw Error();
            };
        }""",
        method,
    )


def test_a_sensor_from_files_without_zones(tab, service):
    def export(name, table):
        local = table.tz_convert(ZONE).tz_localize(None).rename_axis("time")
        return file(name, local.to_csv(date_format="%d/%m/%Y %H:%M"))

    rows, lab = ROWS.copy(), LAB.drop(TIMES[72:84], errors="ignore").assign(temp=20.5)
    rows.iloc[[1, 3], 0] = -9999, -999
    page = tab.signed_in(service, "/new")
    picker, backtest = page.get_by_label("File", exact=True), tab.card("Is this sensor worth it?")
    picker.set_input_files([export("rows.csv", rows[:60]), export("lab.csv", lab)])
    tab.card("lab.csv").get_by_label("Holds").select_option("lab")
    page.get_by_label("Plant's clock").fill(ZONE)
    picker.set_input_files([export("rows.csv", rows[60:]), export("lab.csv", lab)])
    expect(tab.card("rows.csv (2)")).to_contain_text("84 rows")
    expect(tab.card("lab.csv").get_by_label("Holds")).to_have_value("lab")
    page.get_by_label("Missing values").fill("-9999, -999")
    page.get_by_label("The lab's delay").fill("soon")
    for target in LAB:
        page.get_by_label(f"Role of {target}").select_option("target")
    expect(page.get_by_text("The lab's delay: give a duration such as")).to_be_visible()
    page.get_by_label("The lab's delay").fill("")
    tab.card("lab.csv").get_by_label("Time zone").fill("Europe/Helsinki")
    page.keyboard.press("Tab")
    expect(page.get_by_text("'sulphur' fit the rows 1 h after their sample times")).to_be_visible()
    tab.card("lab.csv").get_by_label("Time zone").fill("")
    press(page, "Run a backtest")
    expect(backtest).to_contain_text("Give the real delay in “The lab's delay”")
    expect(page.get_by_text("66 of 66 lab results for sulphur found a row")).to_be_visible()
    expect(page.get_by_role("row", name="feed").locator("td.number")).to_have_text("142")
    page.get_by_label("High limit of sulphur").fill("1,250")
    expect(backtest).not_to_contain_text("The backtest's answer")
    page.get_by_label("Strategies").select_option("auto")
    page.get_by_label("First search").fill("1")
    page.get_by_role("textbox", name="Name").fill(name := f"zoneless{os.getpid()}")
    page.get_by_role("textbox", name="Area").fill("Crude unit")
    create(page)
    expect(page.get_by_text("1,250 may mean 1250 or 1.250")).to_be_visible()
    page.get_by_label("High limit of sulphur").fill("1250")
    create(page)

    page.get_by_role("button", name="Make a key").dblclick()
    expect(page.get_by_text("It cannot be shown again.")).to_be_visible()
    assert sum(key["sensor"] == name for key in service.http.get("/v1/keys").json()["keys"]) == 1
    made, read = Sensor(service, name).get(), Sensor(service, name).get("rows")["rows"]
    assert (made["zone"], made["area"], made["limits"]) == (ZONE, "Crude unit", {"sulphur": [None, 1250]})
    assert [pd.Timestamp(row["time"]) for row in read] == list(TIMES)
    assert [at for at, row in enumerate(read) if row["tags"]["feed"] is None] == [1, 3]
    forgive(tab, 422)


def test_results_are_listed_entered_and_mended(tab, service, sensor):
    page = tab.signed_in(service, f"/sensors/{sensor.name}/lab")
    card, dialog = tab.card("Lab results"), page.get_by_role("dialog")
    page.get_by_label("Target").select_option("sulphur")
    values = [f"{value:,g}" for value in LAB["sulphur"][::-1]]
    expect(card.locator("td.number")).to_have_text(values[:50])
    expect(card.get_by_role("row").nth(2)).to_contain_text("not used: the plant was not running")
    press(card, "Older")
    expect(card.locator("td.number")).to_have_text(values[50:])
    press(card, "Newest")

    press(card, "Enter a result")
    dialog.get_by_label("Sample time").fill("2025-10-26T02:35")
    dialog.get_by_label("Start of a composite").fill("2025-10-26T01:00")
    dialog.get_by_label("Value").fill("1,204")
    press(dialog, "Save")
    expect(dialog).to_contain_text("came twice; choose which")
    dialog.get_by_label("Which 02:35").select_option("1")
    press(dialog, "Save")
    expect(dialog).to_contain_text("1,204 may mean 1204 or 1.204")
    dialog.get_by_label("Value").fill("1,204.56")
    done(page, "Save")
    time, mend = pd.Timestamp("2025-10-26 01:35Z"), f"Mend sulphur of 2025-10-26 02:35:00 {ZONE} (the second)"
    composite = stored(sensor, "sulphur", time)
    assert (composite["value"], composite["start"]) == (1204.56, "2025-10-25T23:00:00Z")

    press(card, mend)
    done(page, "Withdraw", "Withdraw")
    expect(card).not_to_contain_text("1,204.56")
    press(page, "Undo")
    done(page, "Restore")
    expect(card).to_contain_text("a composite")
    press(card, mend)
    dialog.get_by_label("Start of a composite").fill("")
    done(page, "Correct")
    expect(card).not_to_contain_text("a composite")
    assert [stored(sensor, "sulphur", time)[part] for part in ("value", "start")] == [1204.56, None]

    sensor.post("labels", [{"time": "2025-10-27T00:00Z", "sulphur": 1201}])
    press(card, f"Mend sulphur of 2025-10-27 01:00:00 {ZONE}")
    dialog.get_by_label("Value").fill("<1.202")
    done(page, "Correct")
    expect(card.get_by_role("row").nth(1)).to_contain_text("< 1.202waiting")


def test_a_state_may_start_with_a_digit_and_a_new_one_is_asked_about(tab, service):
    sensor = service.sensor()
    sensor.post("history", [{"id": f"r{at}", "x": at % 7, "y": ["1st", "2nd"][at % 2]} for at in range(40)])
    page = tab.signed_in(service, f"/sensors/{sensor.name}/lab")
    press(page, "Mend y of row r38")
    page.get_by_label("Value").fill("2dn")
    press(page, "Correct")
    expect(page.get_by_role("dialog")).to_contain_text("The latest results have 1st, 2nd.")
    page.get_by_label("Value").fill("2nd")
    done(page, "Correct")
    assert sensor.get("labels")["labels"][38]["value"] == "2nd"


def test_limits_and_exclusions(tab, service, sensor):
    page = tab.signed_in(service, f"/sensors/{sensor.name}/settings")
    dialog = page.get_by_role("dialog")
    press(page, "Set limits")
    dialog.get_by_label("Target").select_option("sulphur")
    expect(dialog.get_by_label("Low limit")).to_have_value("")
    expect(dialog.get_by_label("High limit")).to_have_value("1250")
    dialog.get_by_label("High limit").fill("1240")
    press(dialog, "Try it")
    expect(dialog).to_contain_text("Limits, sulphur from open … 1,250 to open … 1,240")
    done(page, "Confirm")
    assert sensor.get()["limits"] == {"purity": [88, 92], "sulphur": [None, 1240]}

    press(page, "Set the area")
    dialog.get_by_label("Area").fill("Tank farm")
    done(page, "Try it", "Confirm")
    expect(tab.card("Area")).to_contain_text("Tank farm")

    tab.go(f"/sensors/{sensor.name}")
    tab.card("Trend").get_by_text("Exclude", exact=True).click()
    tab.until_chart("Trend", "chart.layout.dragmode === 'select'")
    assert tab.chart("Trend").evaluate("chart => chart.layout.xaxis.range[1]") > "2025-10-26 13:10"
    tab.drag_across("Trend", 0.5, 0.999)
    expect(dialog.get_by_label("Up to")).to_have_value("2025-10-26T13:00")
    dialog.get_by_label("From").fill("2025-10-26T02:30")
    dialog.get_by_label("Which 02:30").select_option("1")
    dialog.get_by_label("Up to").fill("2025-10-26T19:00")
    press(dialog, "Try it")
    expect(dialog).to_contain_text("Live values will be bad")
    dialog.get_by_label("Up to").fill("2025-10-26T04:00")
    press(dialog, "Try it")
    expect(dialog).to_contain_text(f"from 2025-10-26 02:30 {ZONE} up to 2025-10-26 04:00 {ZONE}")
    expect(dialog).not_to_contain_text("Live values will")
    lose_the_reply(page, "PATCH")
    press(dialog, "Confirm")
    expect(dialog).to_contain_text("does not answer")
    done(page, "Try it")
    periods = [(period["from"], period["to"]) for period in sensor.get()["exclude"]]
    assert periods == [("2025-10-26T01:30:00Z", "2025-10-26T03:00:00Z")]
