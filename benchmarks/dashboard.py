"""What the sensor page fetches for a million served rows, and whether single spikes still show.

python -m benchmarks.dashboard [--rows N] [--screenshot FILE.png]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.dashboard.browser import Tab, chromium
from tests.harness import Running

BATCHES = 250
HISTORY = 20_000
LAB_EVERY = 100
LIMIT_BYTES = 1_000_000
# As many lanes as a default sensor has, without the cost of searches. `min_rows` keeps the SABLEs idle.
SETTINGS = {
    "strategies": ["auto", "last-value", *(f"sable-{mechanism}" for mechanism in (0, 1, 2, 3, 4, "xv"))],
    "min_rows": 1_000_000,
    "auto": {"search": False, "max_lag": 0},
    "limits": {"y": [-1.5, 1.5]},
}


def plant(rows):
    """A row a minute. One row has a spike in a tag, and one lab result is wild."""
    rng = np.random.default_rng(0)
    minutes = np.arange(HISTORY + rows)
    x = np.sin(minutes[:, None] / [700, 9000, 60_000]) + rng.normal(0, 0.05, (len(minutes), 3))
    y = x @ [0.5, 0.4, 0.3] + rng.normal(0, 0.05, len(minutes))
    x[HISTORY + rows // 3, 0] = 8
    y[(HISTORY + 2 * rows // 3) // LAB_EVERY * LAB_EVERY] = -4
    times = np.datetime_as_string(np.datetime64("2024-01-01T00:00") + minutes, timezone="UTC")
    table = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=np.where(minutes % LAB_EVERY, np.nan, y))
    return table.round(4).assign(time=times)


def replay(sensor, table):
    """Send it all through the API. Returns the highest prediction that was served."""
    sensor.post("history", table[:HISTORY].to_csv(index=False))
    sensor.settle()
    highest = -np.inf
    for rows in np.array_split(np.arange(HISTORY, len(table)), BATCHES):
        part = table.iloc[rows]
        made = sensor.predict(part.drop(columns="y").to_csv(index=False))
        highest = max(highest, *(prediction["values"]["y"] for prediction in made))
        sensor.post("labels", part[["time", "y"]].dropna().to_csv(index=False))
        sensor.settle()
    return highest


def fetched(tab, what, action):
    """Print and return the bytes of the API's replies to an action, headers included."""
    tab.requests.clear()
    started = time.perf_counter()
    action()
    seconds = time.perf_counter() - started
    sizes = [request.sizes() for request in list(tab.requests) if "/v1/" in request.url]
    total = sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes)
    print(f"{what:28} {total / 1000:6.0f} kB in {len(sizes):3} requests, {seconds:5.1f} s", flush=True)
    return total


def measure(tab, service, sensor, spikes, screenshot):
    def holds(value):
        return f"chart.data.some(line => line.y.includes({value}))"

    def open_page():
        tab.go(f"/sensors/{sensor.name}")
        for title in ("Trend", "Error per batch", "Against the lab"):
            tab.traces(title)
        tab.card("Tag health").get_by_role("table").wait_for()

    def show_all():
        tab.card("Trend").get_by_role("button", name="All").click()
        tab.until_chart("Trend", " && ".join(map(holds, spikes)))

    def zoom():
        tab.drag_across("Trend", 0.32, 0.37)
        tab.until_chart("Trend", f"{holds(spikes[0])} && !{holds(spikes[1])}")

    tab.signed_in(service)
    total = fetched(tab, "opening the page", open_page) + fetched(tab, "then showing all rows", show_all)
    low, high = tab.chart("Trend").evaluate("chart => chart.layout.yaxis.range")
    usual = np.quantile(tab.traces("Trend")["Prediction"]["y"], 0.99)
    print(f"spikes at {spikes[0]:.2f} and {spikes[1]:.2f} are drawn on an axis from {low:.2f} to {high:.2f};")
    print(f"99% of the drawn predictions are below {usual:.2f}")
    if screenshot:
        tab.page.screenshot(path=screenshot, full_page=True)
    total += fetched(tab, "then zooming in on a spike", zoom)
    fetched(tab, "then 20 s of polling", lambda: tab.page.wait_for_timeout(20_000))
    print(f"opening, all rows and zooming together: {total / 1000:.0f} kB; faults: {tab.faults or 'none'}")
    return total < LIMIT_BYTES and low < spikes[1] and spikes[0] < high and not tab.faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--screenshot")
    arguments = parser.parse_args()
    table = plant(arguments.rows)
    with TemporaryDirectory() as folder, Running(Path(folder) / "home") as service:
        sensor = service.sensor(**SETTINGS)
        spikes = replay(sensor, table), table["y"].min()
        stored = sensor.get()
        print(
            f"{stored['rows']:,} rows, {stored['batches']} batches, {len(stored['lanes'])} lanes", flush=True
        )
        with chromium() as browser:
            met = measure(Tab(browser), service, sensor, spikes, arguments.screenshot)
    raise SystemExit(0 if met else "the target was missed")


if __name__ == "__main__":
    main()
