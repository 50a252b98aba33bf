"""The report, opened as a file."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from adaptsense.dashboard.recommendation import recommendation
from adaptsense.dashboard.report import render
from adaptsense.domain.data import SECOND
from adaptsense.online.replay import Dataset
from adaptsense.online.replay.summary import table_of
from tests.plants import drifting, run, settings_for


def opened(tab, folder, result):
    file = folder / "report.html"
    file.write_text(render(result, title="plant.csv", units={"y": "ppm"}), encoding="utf-8")
    return tab.open(file.as_uri())


def test_it_says_which_lanes_only_repeat_the_lab(tab, tmp_path, engine):
    """The tags are noise and the target wanders, so only `baseline` keeps to its model."""
    rng = np.random.default_rng(0)
    wandering = np.repeat([-2.0, 0.0, 2.0, -2.0, 2.0], 40)
    dataset = Dataset.of_arrays(rng.normal(size=(200, 2)), {"y": wandering})
    names = ["baseline", "batch", "cumulative", "last-value"]
    result = run(dataset, settings_for("classify", search={"tune": False}), names, engine, batches=10)
    lanes = result.errors()["strategies"]
    assert lanes["batch"]["same_as"] == ["cumulative", "last-value"]
    assert [round(lane["own_weight"]["state"]) for lane in lanes.values()] == [1, 0, 0, 0]
    assert "batch, cumulative and last-value had the same errors" in table_of(result.errors())

    opened(tab, tmp_path, result)
    rows = tab.card("Leaderboard").get_by_role("row")
    expect(rows.first).to_contain_text("Own model")
    expect(rows.filter(has_text="same errors as last-value")).to_have_count(2)


def test_it_opens_with_the_recommendation_and_shows_each_strategys_models(tab, tmp_path, engine):
    names = ["batch-smac", "sable-xv-rc", "sable-optimal", "last-value"]
    result = run(drifting(), settings_for(search={"trials": 2}), names, engine)
    page = opened(tab, tmp_path, result)
    errors = result.errors()
    assert page.locator(".recommendation").inner_text().split() == recommendation(errors).split()
    expect(tab.card("Leaderboard").get_by_role("row").last).to_contain_text("it sees the next batch")
    lines = tab.traces("Error per batch")
    for name, lane in errors["strategies"].items():
        assert np.allclose(lines[name]["y"], [batch["mae"]["y"] for batch in lane["batches"]])

    page.get_by_label("Strategy").select_option("batch-smac")
    assert tab.card("Pipeline").get_by_role("img").evaluate("image => image.decode().then(() => image.width)")
    assert np.diag(tab.traces("Similarity")[None]["z"]).tolist() == [1] * 4
    expect(tab.card("Search progress")).to_contain_text("not the error to expect")
    page.get_by_label("Strategy").select_option("sable-xv-rc")
    assert tab.traces("Mechanisms")["Deployed"]["x"] == [1, 2, 3]
    expect(tab.card("Pipeline").get_by_role("img")).to_have_count(0)
    assert [request.url[:5] for request in tab.requests if not request.url.startswith("data:")] == ["file:"]


def test_a_long_timed_file_is_thinned_and_keeps_a_spike(tab, tmp_path):
    plant = drifting(12_000)
    plant.results["y"][7777] = 99
    times = plant.rows.times * 60 * SECOND
    plant = replace(plant, rows=replace(plant.rows, times=times), sampled=times, timed=True)
    opened(tab, tmp_path, run(plant, settings_for(zone="+05:30"), ["last-value"]))
    labels = tab.traces("Held-out rows")["Lab result"]
    assert 99 in labels["y"] and len(labels["y"]) <= 1600
    assert labels["x"][0].startswith("1970-01-01 07:30")
