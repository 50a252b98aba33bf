"""How soon the Overview page shows a whole site.

python -m benchmarks.overview [--sensors N] [--screenshot FILE.png]
"""

import argparse
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from adaptsense import Client
from adaptsense.storage.copying import copy_sensor
from adaptsense.storage.database import Database
from benchmarks.sites import plants
from tests.dashboard.browser import Tab, chromium
from tests.harness import Running

# The seconds since the page began to load, once it shows a sensor.
_UNTIL_LISTED = """async () => {
  while (!document.querySelector(".sensors a")) await new Promise(requestAnimationFrame);
  return performance.now() / 1000;
}"""


def fill(service: Running, database: Database, count: int) -> None:
    """Copies of one live sensor in six areas. A few of them get a row in which most instruments are dead."""
    rows, lab, _ = plants.column(0, days=20, every=16)
    shift = pd.Timestamp.now("UTC").tz_localize(None).floor("min") - plants.hours(0.1) - rows.index[-1]
    rows, lab = rows.shift(1, freq=shift), lab.shift(1, freq=shift)
    with Client(service.url, service.key) as client:
        settings = {"strategies": ["auto", "last-value"], "auto": {"search": False}}
        client.create_sensor("s0", ["impurity"], limits={"impurity": [3.5, 7]}, **settings)
        client.add_history("s0", rows[:-500].join(lab))
        client.wait("s0")
        for first in range(len(rows) - 500, len(rows), 50):
            client.add_labels("s0", lab[rows.index[first - 50] : rows.index[first - 1]].to_frame())
            client.wait("s0")
            client.predict("s0", rows[first : first + 50])
        with database.snapshot() as source, database.write() as target:
            for number in range(1, count):
                copy_sensor(source, target, "s0", f"s{number}", models=True)
        for number in range(count):
            client.change(f"s{number}", area=f"Unit {number % 6 + 1}")
            if number % 70 == 69:
                client.predict(f"s{number}", rows[-1:].shift(1, freq="5min") * float("nan"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=300)
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/site.db"
        with (
            Running(Path(folder) / "home", url) as service,
            closing(Database(url)) as database,
            chromium() as browser,
        ):
            fill(service, database, options.sensors)
            for visit in range(1, 5):
                tab = Tab(browser)
                cold = tab.open(f"{service.url}/#key={service.key}").evaluate(_UNTIL_LISTED)
                tab.go("/new").get_by_role("heading", name="New sensor").wait_for()
                began = tab.page.evaluate("() => ((location.hash = '/'), performance.now() / 1000)")
                again = tab.page.evaluate(_UNTIL_LISTED) - began
                print(f"visit {visit}: {cold:.2f} s in a new browser, {again:.2f} s from another page")
                tab.card("Sensors").get_by_role("img").first.wait_for()
                if options.screenshot:
                    tab.page.screenshot(path=options.screenshot)
                tab.page.close()


if __name__ == "__main__":
    main()
