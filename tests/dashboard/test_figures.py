"""With two targets, across a change of the clocks: each figure equals one worked out from the exports."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from adaptsense import Client, backtest
from tests.library.plant import column

ZONE, C5, DENSITY = "Europe/Berlin", "C5", "Dens. at 15"
LIMITS = {C5: [2.7, 3.3], DENSITY: [None, 702]}
SETTINGS = {
    "targets": [C5, DENSITY],
    "limits": LIMITS,
    "zone": ZONE,
    "strategies": ["auto", "last-value"],
    "auto": {"search": False},
}
HISTORY, BATCH = 600, 60


def plant():
    """The clocks go forward among the live rows. Density has fewer results, and one C5 has lost its point."""
    frame = column(HISTORY + 6 * BATCH)
    frame.index = pd.date_range("2026-03-26 12:00", periods=len(frame), freq="5min", tz=ZONE)
    density = 700 + 2 * (frame["idle"] - 40) + np.random.default_rng(1).normal(0, 0.5, len(frame))
    frame[DENSITY] = density.round(2).where(np.arange(len(frame)) % 6 == 5)
    frame.loc[frame.index[HISTORY + 83], C5] *= 100
    return frame


PLANT = plant()
TAGS, LAB = PLANT.drop(columns=[C5, DENSITY]), PLANT[[C5, DENSITY]]


@pytest.fixture(scope="module")
def sensor(service):
    sensor = service.sensor(**SETTINGS)
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, PLANT[:HISTORY])
        for start in range(HISTORY, len(PLANT), BATCH):
            client.wait(sensor.name)
            client.predict(sensor.name, TAGS[start : start + BATCH])
            client.add_labels(sensor.name, LAB[start : start + BATCH].dropna(how="all"))
        client.wait(sensor.name)
    return sensor


def exported(service, sensor, target):
    """Each lab result that was served a value: `lab`, `value`, `low`, `high`, `last` known and `believed`."""

    def table(kind):
        text = service.http.get(f"{sensor.path}/{kind}", params={"format": "csv", "limit": 10_000}).text
        return pd.read_csv(io.StringIO(text), parse_dates=["time"], index_col="time")

    served, lab = table("predictions"), table("labels").query("target == @target")
    believed = lab["status"] == "matched"
    last = lab[believed].groupby("batch")["value"].last()
    columns = {"value": served[target], "low": served[f"{target} low"], "high": served[f"{target} high"]}
    own = {"lab": lab["value"], "believed": believed, "batch": lab["batch"]}
    found = pd.DataFrame(columns).join(pd.DataFrame(own), how="inner")
    return found.assign(last=last[found["batch"] - 1].to_numpy())


def mae(scored, guess="value"):
    return (scored[guess] - scored["lab"]).abs().mean()


def states(values, target):
    low, high = LIMITS[target]
    return np.select([values < (low or -np.inf), values > high], ["low", "high"], "normal")


def figures(locator):
    text = locator.inner_text().replace("\u2212", "-").replace(DENSITY, "").replace(C5, "")
    return [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*\.?\d*(?:e-?\d+)?", text)]


def rounded(*values):
    return pytest.approx(values, rel=0.006)


def tile(scope, title):
    return scope.locator(".tile").filter(has_text=title)


def region(scope, title):
    return scope.get_by_role("region", name=title, exact=True)


def drawn(scope, title):
    chart = region(scope, title).locator(".js-plotly-plot")
    expect(chart).to_be_visible()
    return {trace.get("name"): trace for trace in chart.evaluate("chart => chart.data")}


def assert_served_error(scope, scored):
    within = round(100 * scored["lab"].between(scored["low"], scored["high"]).mean())
    kept = scored[scored["believed"]]
    without = [len(scored) - len(kept), mae(kept), mae(kept, "last")] if len(kept) < len(scored) else []
    expected = rounded(mae(scored), mae(scored, "last"), len(scored), within, *without)
    assert figures(tile(scope, "Served error")) == expected


def assert_evidence(scope, scored, target):
    """The leaderboard's line of `auto`, its errors by batch, and both views of it against the lab."""
    board = region(scope, "Leaderboard")
    line = board.get_by_role("row").filter(has_text=re.compile("^auto")).get_by_role("cell")
    cells = dict(zip(board.locator("th").all_text_contents(), map(figures, line.all()), strict=True))
    true, guessed = states(scored["lab"], target), states(scored["value"], target)
    residuals, wrong = scored["value"] - scored["lab"], round(100 * (true != guessed).mean(), 1)
    r2 = 1 - (residuals**2).mean() / scored["lab"].var(ddof=0)
    assert cells["Mean abs. error"] + cells["Bias"] == rounded(mae(scored), residuals.mean())
    assert cells["R²"] == pytest.approx([r2], abs=0.006)
    assert cells["Wrong states"] + cells["Results"] == [wrong, len(scored)]
    assert cells["Gain over last-value"] == [round(100 * (1 - mae(scored) / mae(scored, "last")))]
    by_batch = residuals.abs().groupby(scored["batch"]).mean().tolist()
    assert drawn(scope, "Error per batch")["auto"]["y"] == rounded(*by_batch)

    against = region(scope, "Against the lab")
    against.get_by_role("button", name="Values").click()
    expect(against).to_contain_text(f"latest {len(scored)} lab results")
    assert drawn(scope, "Against the lab")[None]["x"] == scored["lab"].tolist()
    against.get_by_role("button", name="States").click()
    expect(against).to_contain_text(f"{wrong:.1f}% of states wrong")
    names = [name for name in ("low", "normal", "high") if name in {*true, *guessed}]
    counts = [[((true == lab) & (guessed == guess)).sum() for guess in names] for lab in names]
    assert drawn(scope, "Against the lab")[None]["text"] == counts


def assert_trend(scope, title, target):
    """The lab results after the history stand at the plant's clock times."""
    dots, lab = drawn(scope, title)["Lab result"], LAB[target][HISTORY:].dropna()
    shown = {time[:16]: value for time, value in zip(dots["x"], dots["y"], strict=True)}
    assert {f"{time:%Y-%m-%d %H:%M}": value for time, value in lab.items()}.items() <= shown.items()


def assert_gains(scope, responses):
    for tag, each in responses.items():
        if each["supported"]:
            line = region(scope, "Responses").get_by_role("row").filter(has_text=tag)
            assert figures(line.get_by_role("cell").nth(1))[0] == pytest.approx(each["gain"], rel=0.006)
    assert any(each["supported"] for each in responses.values())


def test_the_sensor_page(tab, service, sensor):
    page = tab.signed_in(service, f"/sensors/{sensor.name}")
    latest = sensor.get("predictions", limit=1000)["predictions"][-1]
    for target in (C5, DENSITY):
        page.get_by_label("Target").select_option(target)
        expect(tab.card("Why it moved")).to_be_hidden()
        expect(tab.card("Trend").locator(".ytitle")).to_have_text(target)
        scored, newest = exported(service, sensor, target), tile(page, "Latest")
        assert scored["believed"].all() == (target == DENSITY)
        assert figures(newest)[:4] == rounded(latest["values"][target], 90, *latest["intervals"][target])
        expect(newest).to_contain_text(f"{PLANT.index[-1]:%Y-%m-%d %H:%M} {ZONE}")
        assert_served_error(page, scored)
        assert_trend(page, "Trend", target)
        assert_evidence(page, scored, target)

        tab.card("Trend").get_by_role("button", name="Why it moved").click()
        tab.until_chart("Trend", "chart.layout.dragmode === 'select'")
        with page.expect_response(re.compile("/difference")) as asked:
            tab.drag_across("Trend", 0.7, 0.9)
        moved = asked.value.json()["targets"][target]
        expect(tab.card("Why it moved")).to_contain_text(f"{target} went from")
        assert figures(tab.card("Why it moved").locator("tbody")) == rounded(
            *moved["tags"].values(), moved["other"]
        )
        page.mouse.move(0, 0)


def test_the_trend_goes_on_soon_after_a_hang(tab, service, sensor):
    page, hung = tab.page, []
    page.clock.install()
    page.route(re.compile("/series"), hung.append, times=1)
    with page.expect_request(re.compile("/series")):
        tab.signed_in(service, f"/sensors/{sensor.name}")
    page.clock.fast_forward(25_000)
    hung[0].continue_()
    assert "Prediction" in tab.traces("Trend")
    # It rests for ten seconds. Ten times the hang would be longer than this test waits.
    with page.expect_request(re.compile("/series")):
        sensor.change(area="north")
        page.clock.fast_forward(10_000)


def test_the_review(tab, service, sensor, tmp_path):
    (tmp_path / "review.html").write_text(service.http.get(f"{sensor.path}/report").text)
    page = tab.open((tmp_path / "review.html").as_uri())
    responses = sensor.get(f"versions/{sensor.get()['version']}/response")
    for target in (C5, DENSITY):
        part, scored = tab.card(target), exported(service, sensor, target)
        assert_served_error(part, scored)
        assert_trend(part, "Trend", target)
        assert_evidence(part, scored, target)
        assert_gains(part, responses[target])
    verdict = sensor.get()["verdict"]
    assert verdict["level"] != "good" and verdict["findings"][-1]["level"] in ("good", "neutral")
    expect(page.locator(f".notice.{verdict['level']} h2").first).to_have_text(verdict["title"])
    expect(page.locator(".notice.good")).to_have_count(0)


def test_the_models_page(tab, service, sensor):
    page = tab.signed_in(service, f"/sensors/{sensor.name}/models")
    for target, version in ((C5, sensor.get()["version"]), (DENSITY, 1), (C5, 3)):
        page.get_by_label("Target").select_option(target)
        page.get_by_role("button", name=f"Version {version}", exact=True).click()
        scored, lanes = exported(service, sensor, target), tab.card("Strategies").locator("tbody tr")
        errors = [figures(lane.get_by_role("cell").nth(2))[0] for lane in lanes.all()]
        assert errors == rounded(mae(scored), mae(scored, "last"))
        expect(tab.card("Responses")).to_contain_text(f"What version {version} of auto does")
        assert_gains(page, sensor.get(f"versions/{version}/response")[target])
        with page.expect_download() as saving:
            tab.card("Equation for the DCS").get_by_role("button", name="JSON").click()
        equations = sensor.get(f"versions/{version}/equation", logs=True)
        assert json.loads(saving.value.path().read_text()) == equations
        assert figures(tab.card("Equation for the DCS").locator("code")) == rounded(
            equations[target]["constant"]
        )

    tab.card("Strategies").get_by_role("button", name="last-value", exact=True).click()
    page.get_by_role("button", name="Pin version 2 of last-value").click()
    expect(page.get_by_role("dialog")).to_contain_text("Switch from auto to last-value")
    expect(page.get_by_role("dialog")).to_contain_text("last-value goes on serving in place of auto")


def test_the_backtest_report(tab, tmp_path):
    run = backtest(PLANT, train=HISTORY, batch_size=BATCH, label_delay=0, **SETTINGS)
    run.report(tmp_path / "report.html")
    page = tab.open((tmp_path / "report.html").as_uri())
    page.get_by_label("Strategy").select_option("auto")
    for target in (C5, DENSITY):
        page.get_by_label("Target").select_option(target)
        made, last = run.predictions(), run.predictions("last-value")[target]
        batch = (PLANT.index.get_indexer(made.index) - HISTORY) // BATCH
        scored = pd.DataFrame(
            {"value": made[target], "lab": made[f"{target} lab"], "last": last, "batch": batch}
        )
        scored = scored.dropna()
        kept = scored[scored["lab"] < 10 * scored["lab"].median()]
        without = [1, mae(kept), mae(kept, "last")] if target == C5 else []
        assert figures(tile(page, "Error of auto")) == rounded(mae(scored), mae(scored, "last"), *without)
        assert figures(tile(page, "Scored")) == [len(scored), 6]
        assert_trend(page, "Held-out rows", target)
        assert_evidence(page, scored, target)


def test_only_limits_raise_alarms(tab, service):
    page = tab.open(service.url)
    badges = """async ([sensor, state]) => {
        const { alarms } = await import("adaptsense/trust.js");
        const { outputsOf } = await import("adaptsense/format.js");
        return alarms({ state, quality: "good" }, outputsOf(sensor)[0])[0].map((badge) => badge.children[0]);
    }"""
    for limits, state, alarms in [
        ({}, "low-sulphur-high", []),
        ({"b": [0, 1]}, "low-sulphur-normal", []),
        ({"b": [0, 1]}, "low-sulphur-high", ["high"]),
        ({"a": [0, 1]}, "low-high-octane", ["low"]),
    ]:
        sensor = {"task": "classify", "targets": ["a", "b"], "limits": limits, "grade_limits": {}}
        assert page.evaluate(badges, [sensor, state]) == alarms
