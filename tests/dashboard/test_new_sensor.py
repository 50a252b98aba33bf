"""From the files that a plant has to a trained sensor, in Chromium."""

import os
import re
import subprocess
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import forgive
from tests.harness import Sensor
from tests.plants import as_rows, drifting
from tests.tables.ingest.tables import xlsx

PLANT = drifting(400)
START = datetime(2026, 3, 20)
ROWS = [[START + timedelta(minutes=5 * at), *x] for at, x in enumerate(PLANT.rows.x[:, :2].tolist())]
LAB = [[ROWS[at][0] + timedelta(minutes=1), round(70 + PLANT.results["y"][at], 3)] for at in range(0, 400, 4)]


def file(name, text):
    return {
        "name": name,
        "mimeType": "text/csv",
        "buffer": text if isinstance(text, bytes) else text.encode(),
    }


def historian():
    lines = (f"{time:%d.%m.%Y %H:%M};" + f"{a};{b}".replace(".", ",") for time, a, b in ROWS)
    return file("historian.csv", "\n".join(["Zeit;feed;temperature", *lines]))


def lims():
    early = [[START - timedelta(days=3), 70.5]]
    lines = (f"S-{n},{time:%Y-%m-%d %H:%M},purity,{y},verified" for n, (time, y) in enumerate(early + LAB))
    return file("lims.csv", "\n".join(["sample id,sample time,analyte,result,status", *lines]))


def chosen(tab, service, name, files):
    page = tab.signed_in(service, "/new")
    for each in files:
        page.get_by_label("File", exact=True).set_input_files(each)
    page.get_by_label("Role of purity").focus()
    page.get_by_label("Role of purity").select_option("target")
    expect(page.get_by_text("for purity found a row")).to_be_visible()
    expect(page.get_by_label("Role of purity")).to_be_focused()
    page.get_by_label("Strategies").select_option("auto")
    page.get_by_label("First search").fill("1")
    page.get_by_role("textbox", name="Name").fill(name)
    return page


def create(page):
    page.get_by_role("button", name="Create and train").click(delay=150)


def test_from_two_raw_files_to_a_trained_sensor(tab, service):
    page = chosen(tab, service, name := f"two{os.getpid()}", [lims(), historian()])
    expect(page.get_by_text("100 of 101 lab results for purity found a row")).to_be_visible()
    expect(page.get_by_text("from before the first row: 1.")).to_be_visible()
    tab.card("historian.csv").get_by_label("Decimal mark").select_option(",")
    page.get_by_role("button", name="Run a backtest").click()
    expect(tab.card("Is this sensor worth it?")).to_contain_text("Use auto")
    expect(tab.card("Is this sensor worth it?")).to_contain_text("With a delay of one sample, auto had")
    page.get_by_label("Low limit of purity").fill("695")
    page.get_by_label("High limit of purity").fill("715")
    create(page)
    expect(page.get_by_text("Is that meant?")).to_be_visible()
    page.get_by_label("Low limit of purity").fill("69,5")
    page.get_by_label("High limit of purity").fill("71,5")
    tab.card("lims.csv").get_by_label("Time zone").fill("+00:00")  # and straight on to the button
    create(page)

    expect(page.get_by_text("Ready to predict")).to_be_visible()
    sensor = Sensor(service, name)
    made = sensor.get()
    assert (made["tags"], made["limits"], made["rows"]) == (
        ["feed", "temperature"],
        {"purity": [69.5, 71.5]},
        400,
    )
    assert (made["decimal"], made["zone"], made["waiting"]) == (None, "UTC", 1)
    assert [label["value"] for label in sensor.get("labels", waiting=False)["labels"]] == [y for _, y in LAB]
    page.get_by_role("button", name="Make a key").click()
    key = tab.card("Make a key for the plant").locator("pre").inner_text().partition("=")[2]
    assert service.client(key).get(sensor.path).status_code == 200


@pytest.mark.parametrize("arrives", [False, True], ids=["the request is lost", "the reply is lost"])
def test_a_cut_upload_can_be_repeated(tab, service, arrives):
    page = chosen(tab, service, name := f"cut{arrives}{os.getpid()}", [historian(), lims()])

    if not arrives:
        page.route("**/v1/onboard", lambda route: route.abort(), times=1)
    else:
        page.evaluate(
            """() => {
                const real = fetch;
                window.fetch = async (...all) => { await real(...all); window.fetch = real; throw Error() };
            }"""
        )
    create(page)
    expect(page.get_by_text("The connection was cut; try again.")).to_be_visible()
    tab.faults[:] = [fault for fault in tab.faults if "ERR_FAILED" not in fault]
    assert service.http.get(f"/v1/sensors/{name}").status_code == (200 if arrives else 404)
    create(page)
    expect(page.get_by_text("Ready to predict")).to_be_visible()
    assert Sensor(service, name).get()["rows"] == 400


def test_two_sheets_and_a_measurement_taken_for_states(tab, service):
    book = xlsx(Plant=[["time", "feed", "temperature"], *ROWS], Lab=[["time", "purity"], *LAB[:9]])
    page = tab.signed_in(service, "/new")
    page.get_by_label("File", exact=True).set_input_files(file("plant.xlsx", book))
    page.get_by_role("button", name="Also read the sheet Lab").click()
    page.get_by_label("Role of purity").select_option("target")
    expect(page.get_by_text("9 of 9 lab results for purity found a row")).to_be_visible()
    expect(page.get_by_text("That is too few.")).to_be_visible()
    page.get_by_role("combobox", name="Predict").select_option("classify")
    create(page)
    expect(page.get_by_text("purity looks like a measurement")).to_be_visible()


def test_a_file_that_was_saved_again_is_named(tab, service, tmp_path):
    (path := tmp_path / "lims.csv").write_bytes(lims()["buffer"])
    page = chosen(tab, service, "resaved", [historian(), path])
    path.write_text("changed")
    os.utime(path, (1, 1))
    create(page)
    expect(page.get_by_text("was changed or moved since you chose it")).to_be_visible()
    forgive(tab, "ERR_")


def test_a_sensor_from_an_ambiguous_file(tab, service, tmp_path):
    start = datetime(2026, 3, 2)
    lines = [
        f"{start + timedelta(minutes=5 * at):%d/%m/%Y %H:%M};{row['x1']};{row['x2']};{row['x3']};{row['y']}"
        for at, row in enumerate(as_rows(PLANT, 0, 200))
    ]
    file = tmp_path / f"Column {os.getpid()}.csv"
    file.write_text("\n".join(["Zeit;feed;it's $(hot);spare;purity", *lines]).replace(".", ","))
    page = tab.signed_in(service, "/new")
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.get_by_text("may have the day or the month first")).to_be_visible()
    forgive(tab, 422)
    page.get_by_label("Day order").select_option("dmy")
    page.get_by_label("Time zone").fill("Europe/Berlin")
    page.keyboard.press("Tab")
    expect(page.get_by_text("from 2026-03-02 00:00 Europe/Berlin")).to_be_visible()
    expect(page.get_by_role("button", name="Create and train")).to_be_disabled()
    page.get_by_label("Role of purity").select_option("target")
    page.get_by_label("Low limit of purity").fill("-0.5")
    page.get_by_label("Role of spare").select_option("left out")
    page.get_by_label("Strategies").select_option("auto")
    page.get_by_label("First search").fill("1")
    page.get_by_role("button", name="Create and train").click()

    expect(page.get_by_text("Ready to predict")).to_be_visible()
    sensor = Sensor(service, f"Column-{os.getpid()}")
    made = sensor.get()
    assert (made["tags"], made["limits"]) == (["feed", "it's $(hot)"], {"purity": [-0.5, None]})
    assert (made["rows"], made["span"][0]) == (200, "2026-03-01T23:00:00Z")
    environment = {"PATH": os.environ["PATH"], "ADAPTSENSE_API_KEY": service.key}
    command = tab.card("Try it").locator("pre").inner_text()
    shell = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True)
    assert re.search(r'"values":{"purity":-?\d', shell.stdout), shell
    assert sensor.get()["rows"] == 200

    page.get_by_role("link", name="Sensor", exact=True).click()
    assert tab.traces("Trend")["Lab result"]["x"][0].startswith("2026-03-02 00:00")
    expect(tab.card("Trend")).to_contain_text("Time (Europe/Berlin)")


def test_a_column_that_the_reader_left_out_can_be_made_a_tag(tab, service):
    table = "lot,feed,y\n" + "".join(f"L-{at % 70},{at % 7}.5,{at % 5}.5\n" for at in range(72))
    page = tab.signed_in(service, "/new")
    file = {"name": f"lots{os.getpid()}.csv", "mimeType": "text/csv", "buffer": table.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.get_by_label("Role of lot")).to_have_value("left out")
    page.get_by_label("Role of lot").select_option("tag")
    page.get_by_label("Role of y").select_option("target")
    expect(page.get_by_role("row", name="lot")).to_contain_text("L-0, L-1")
    expect(page.get_by_label("Role of feed")).to_have_value("tag")
