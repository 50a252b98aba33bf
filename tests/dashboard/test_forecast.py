"""The trend's forecast and a what-if, in Chromium."""

import pytest
from playwright.sync_api import expect

from adaptsense import Client
from benchmarks.sites import plants


def test_an_operator_tries_a_move(tab, service):
    rows, lab, _ = plants.column(0, days=20, every=16, spare=0)
    sensor = service.sensor(
        targets=["impurity"], strategies=["auto"], auto={"search": False}, limits={"impurity": [None, 5.8]}
    )
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, rows[:-60].join(lab))
        client.wait(sensor.name)
        client.predict(sensor.name, rows[-60:])
        held, moved = (client.forecast(sensor.name, 16, moves).forecast for moves in ({}, {"reflux": 2}))
    tab.signed_in(service, f"/sensors/{sensor.name}")
    trend = tab.card("Trend")
    trend.get_by_label("Tag to move").select_option("reflux")
    trend.get_by_label("Moves by").fill("two")
    trend.get_by_role("button", name="Try the move").click()
    expect(trend.get_by_role("status")).to_contain_text("is no number")
    trend.get_by_label("Moves by").fill("2")
    trend.get_by_role("button", name="Try the move").click()
    effect = held[-1].values["impurity"] - moved[-1].values["impurity"]
    expect(trend.get_by_role("status")).to_contain_text(f"\u2212{effect:.3g} by the move")
    tab.until_chart("Trend", "chart.data.some(trace => trace.name === 'With the move')")
    for name, made in (("Forecast", held), ("With the move", moved)):
        assert tab.traces("Trend")[name]["y"] == pytest.approx([each.values["impurity"] for each in made])
