"""Markup and formulas in tags' names, labels and error messages, through every way out."""

import csv
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from adaptsense.dashboard.report import render
from adaptsense.domain.data import Tag
from adaptsense.models.pipelines import recipes
from adaptsense.online.replay import Dataset, Plan, backtest
from adaptsense.online.strategies import make_strategy
from adaptsense.online.strategies.last_value import LastValue
from tests.plants import drifting, settings_for

MARKUP = "<img src=x onerror=alert(1)>"
# Plotly makes real elements of <a>, <b> and entities, and fills in %{...}.
TAG, TARGET, UNIT = f"{MARKUP}tag", "<b>y</b>%{x}", "<i>&amp;</i>"
STATES = ("<a href='/x'>a</a>", "=1+1", "</script><b>&lt;")
FORMULA = '=HYPERLINK("x")'
PLANT = drifting(160)
LABELS = np.array(STATES, dtype=object)[np.digitize(PLANT.results["y"], [0, 1])]


def assert_only_text(page, *texts):
    main = page.locator("main")
    for text in texts:
        expect(main).to_contain_text(text)
    assert main.locator("b, i, script, [onerror], img:not([src^='data:']), svg a, tspan[style]").count() == 0


def rows(start, stop, labels=None):
    x = PLANT.rows.x.tolist()
    return [
        {"id": f"@{at}", TAG: x[at][0], FORMULA: x[at][1]} | ({} if labels is None else {TARGET: labels[at]})
        for at in range(start, stop)
    ]


def hostile(service, labels, **settings):
    sensor = service.sensor(
        targets=[TARGET], strategies=["auto", "last-value"], auto={"search": False}, **settings
    )
    sensor.post("history", rows(0, 120, labels))
    sensor.settle()
    sensor.predict(rows(120, 160))
    sensor.post("batches", rows(120, 160, labels))
    sensor.settle()
    return sensor


@pytest.fixture(scope="module")
def classifier(service):
    return hostile(service, LABELS)


def test_states_in_the_dashboard(tab, service, classifier):
    page = tab.signed_in(service)
    page.get_by_label("Search").fill(classifier.name)
    assert_only_text(page, TARGET)
    tab.go(f"/sensors/{classifier.name}")
    for chart in ("Trend", "Against the lab"):
        for state in STATES:
            expect(tab.card(chart)).to_contain_text(state)
    tab.chart("Against the lab").locator(".nsewdrag").hover()
    expect(tab.chart("Against the lab").locator(".hovertext")).to_contain_text(
        re.compile("|".join(map(re.escape, STATES)))
    )
    assert_only_text(page, TAG, FORMULA, TARGET)


def test_tags_units_and_messages_in_the_dashboard(tab, service):
    sensor = hostile(service, PLANT.results["y"], units={TARGET: UNIT})
    sensor.predict([{"id": "last", TAG: "<b>off</b>", FORMULA: 0.5}])
    sensor.post("labels", [{"id": "last", TARGET: MARKUP}, {"id": "<b>who</b>", TARGET: 1}])
    page = tab.signed_in(service, f"/sensors/{sensor.name}")
    expect(tab.card("Trend")).to_contain_text(f"{TARGET} ({UNIT})")
    expect(tab.card("Rejected data")).to_contain_text(MARKUP)
    assert_only_text(page, f"{TAG} is missing", "<b>off</b>", "<b>who</b>")
    tab.go(f"/sensors/{sensor.name}/models")
    expect(tab.card("Tags that matter")).to_contain_text(TAG)
    assert_only_text(page, UNIT)
    tab.go("/new")
    table = f"{TAG},{TARGET}\n" + "".join(f"{at},{STATES[at % 3]}\n" for at in range(30))
    file = {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": table.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    assert_only_text(page, file["name"], TAG, *STATES)


@pytest.mark.parametrize("kind", ["rows", "predictions", "labels"])
def test_csv_exports(service, classifier, kind):
    text = service.http.get(f"{classifier.path}/{kind}", params={"format": "csv"}).text
    cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {"'@120", f"'{FORMULA}" if kind == "rows" else "'=1+1"} <= cells
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


class Failing(LastValue):
    def adapt(self, model, step):
        raise ValueError(f"</script>{MARKUP}")


@pytest.mark.parametrize(("task", "labels"), [("classify", LABELS), ("regress", PLANT.results["y"])])
def test_the_report(tab, tmp_path, task, labels):
    dataset = Dataset.of_arrays(PLANT.rows.x[:, :2], {TARGET: labels}, [Tag(TAG), Tag(FORMULA)])
    settings = settings_for(task, targets=[TARGET], limits={}, auto={"search": False})
    strategies = {"auto": make_strategy("auto", None), "last-value": Failing()}
    result = backtest(dataset, settings, strategies, Plan(120, 2))
    file = tmp_path / "report.html"
    file.write_text(render(result, title=f"</title>{MARKUP}", units={TARGET: UNIT}), encoding="utf-8")
    page = tab.open(file.as_uri())
    shown = STATES if task == "classify" else [f"{TARGET} ({UNIT})", f"for {TARGET}"]
    assert_only_text(page, f"</title>{MARKUP}", f"</script>{MARKUP}", TAG, *shown)


def test_svg_and_pnml(engine):
    """No tag or label gets into a net, but a drop-in jar's catalogue entry names methods and values."""
    recipe = recipes.describe(
        engine.catalogue, engine.catalogue.read({"predictor": "J48"}), numeric=False, seed=0
    )
    recipe["net"]["transitions"][0] |= {"method": f"]]>{MARKUP}", "hyperparameters": {MARKUP: "<script/>"}}
    for export in (recipes.svg, recipes.pnml):
        root = ElementTree.fromstring(export(recipe))
        assert f"]]>{MARKUP}" in root.itertext()
        assert not any(element.tag.endswith(("img", "script")) for element in root.iter())
