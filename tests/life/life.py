"""Live through a seeded script as a plant's historian, lab and engineer would, over REST."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import numpy as np

from tests.life import invariants
from tests.life.engineers import Engineers
from tests.life.gateway import Gateway
from tests.life.installation import Installation
from tests.life.mishaps import Script
from tests.life.plant import ZONE, Plant
from tests.life.traits import give_traits

NAME = "plant"
_OLDER_ROWS = 2500  # enough to be a large upload
_EXACT_REFIT_VERSIONS = 200  # beyond that, an import's model is only nearly the same; see docs/operations.md


@dataclass
class Ledger:
    """What the service has acknowledged, by time."""

    rows: dict = field(default_factory=dict)
    predictions: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)  # by time and target
    reports: list = field(default_factory=list)  # each new result's row, with the time at which it came


def live(seed, days, home, database_url, engine, traits=None):
    """Returns the finished life. Its `broken` lists the invariants that did not hold."""
    life = Life(seed, days, engine, traits)
    with patch("time.time_ns", lambda: int(life.now.timestamp() * 1e6) * 1000):
        life.site = Installation(home, database_url, engine)
        life.gateway = Gateway(life, np.random.default_rng([seed, 1]), home / "gateway")
        life.engineers = Engineers(life, np.random.default_rng([seed, 3]))
        try:
            life.run()
        finally:
            life.gateway.close()
            life.site.close()
    return life


class Life:
    def __init__(self, seed, days, engine, traits):
        self.rng, self.engine = np.random.default_rng(seed), engine
        self.plant = Plant(self.rng, days)
        rng = np.random.default_rng([seed, 2])
        self.traits = give_traits(self.plant, rng, traits)
        self.declared = {trait for trait in self.traits if rng.random() < 0.7}
        self.script = Script(self.plant, self.rng, self.traits)
        self.ledger, self.broken, self.counts = Ledger(), [], Counter()
        self.next_row, self.now = self.plant.history, self.plant.time(self.plant.history)
        self.local_times = self.rng.random() < 0.4  # it sends times without their offset
        self.worker_away, self.exclusions, self.rescalings = False, [], []
        self.imported_when_old = False
        lane = self.rng.choice(["", "sable-xv-rc", "cumulative"], p=[0.8, 0.15, 0.05])
        self.settings = {
            "targets": self.plant.targets,
            "strategies": ["auto", "last-value", *([str(lane)] if lane else [])],
            "zone": ZONE,
            "running": "feed > 5",
            "min_rows": 10,
            "keep_days": int(self.rng.choice([0, 7, 30])),
            "ramp": int(self.rng.choice([0, 16])),
            "auto": {"search": False},
            "search": {"trials": 2},
        } | self.declarations()

    def declarations(self):
        """The settings of the traits that the sensor is told of at present."""
        return {name: value for trait in sorted(self.declared) for name, value in self.traits[trait].items()}

    def run(self):
        plant = self.plant
        self.site.request("api", "POST", "/v1/sensors", json={"name": NAME, **self.settings})
        self._send_with_results("history", range(plant.history))
        for event in self.script.events:
            self._send_rows(int(event.at) + 1)
            self.now = plant.time(event.at)
            self.counts[event.action] += 1
            getattr(self, event.action)(*event.arguments)
            self._work()
        self._send_rows(plant.count)
        self.worker_away, self.exclusions = False, []
        self.revise({"exclude": []})
        self._work()
        invariants.check_the_end(self)
        self.gateway.check_the_end()

    def check(self, invariant, holds, detail):
        if not holds:
            self.broken.append((invariant, f"at {self.now:%Y-%m-%d %H:%M}: {detail}"))

    # Calls

    def call(self, method, part="", *, role=None, expect=(), **options):
        """Sent until an API process answers. The two take turns at random."""
        path, reply = f"/v1/sensors/{NAME}/{part}".rstrip("/"), None
        while reply is None:
            reply = self.site.request(role or self._either_api(), method, path, **options)
        assert reply.is_success or reply.status_code in expect, f"{method} {part} at {self.now}: {reply.text}"
        return reply

    def get(self, part="", **params):
        return self.call("GET", part, params=params).json()

    def export(self, part, **params):
        page = {"next": None}
        while True:
            page = self.get(part, limit=10_000, **params, **({"after": page["next"]} if page["next"] else {}))
            yield from page[part]
            if not page["next"]:
                return

    def _either_api(self):
        return ("api", "other api")[self.rng.random() < 0.3]

    def _work(self):
        if not self.worker_away:
            self.site.work()

    def _spelt(self, time):
        return (
            time.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None).isoformat()
            if self.local_times
            else str(time)
        )

    # The historian

    def _send_rows(self, end):
        """Singly, in groups or together. Sometimes another process is asked first, about all at once."""
        plant, rng = self.plant, self.rng
        rows = [r for r in range(self.next_row, end) if plant.logged[r] and not self.script.withheld[r]]
        self.next_row = max(end, self.next_row)
        if not rows:
            return
        size = int(rng.choice([1, 5, len(rows)], p=[0.08, 0.12, 0.8]))
        if abs(rows[0] - plant.repeated_hour) <= len(rows) + 2:
            size = 1  # only a live row's local time can be placed in the repeated hour
        together = None
        if size < len(rows):
            self.now = plant.time(rows[-1])
            table = [{"time": str(plant.time(row)), **plant.readings(row)} for row in rows]
            together = self.call("POST", "predict", params={"dry_run": True}, json={"rows": table})
        for start in range(0, len(rows), size):
            self.now = plant.time(rows[start : start + size][-1]) + timedelta(seconds=1)
            self._predict({plant.time(row): plant.readings(row) for row in rows[start : start + size]})
            self.gateway.tick()
        if together:
            apart = [self.ledger.predictions[plant.time(row)] for row in rows]
            invariants.check_grouping(self, together.json()["predictions"], apart)

    def _predict(self, readings, spelt=None):
        table = [{"time": (spelt or self._spelt)(time), **values} for time, values in readings.items()]
        reply = self.call("POST", "predict", json={"rows": table}).json()
        self.check("stored once", not reply["rejected"], reply["rejected"])
        if self.rng.random() < 0.02:  # the reply was lost
            again = self.call("POST", "predict", json={"rows": table}).json()
            self.check("stored once", again == reply, "a resend got another answer")
        invariants.check_states(self, reply["predictions"], readings.values())
        self.ledger.rows |= readings
        self.ledger.predictions |= dict(zip(readings, reply["predictions"], strict=True))

    def _send_with_results(self, call, rows):
        plant, ledger = self.plant, self.ledger
        rows = [row for row in rows if plant.logged[row] and plant.time(row) not in ledger.rows]
        table = [{"time": str(plant.time(row)), **plant.readings(row)} for row in rows]
        for row, record in zip(rows, table, strict=True):
            ledger.rows[plant.time(row)] = plant.readings(row)
            for target in plant.targets:
                if plant.sampled[row] and (plant.time(row), target) not in ledger.results:
                    record[target] = ledger.results[plant.time(row), target] = float(plant.lab[target][row])
        if table:
            self.call("POST", call, json={"rows": table})
            self._work()

    def backfill(self, rows):
        self._send_with_results("batches", rows)

    def add_older_history(self):
        """A large upload, which a kill or a full disk breaks off at first."""
        plant, process = self.plant, self.site.processes["api"]
        if plant.time(-1) in self.ledger.rows:
            return
        older = {plant.time(-1 - row): plant.readings(row % plant.history) for row in range(_OLDER_ROWS)}
        table = {"rows": [{"time": str(time), **values} for time, values in older.items()]}
        if process.service.database.sqlite and self.rng.random() < 0.5:
            process.inserts_left = int(self.rng.integers(3))
        else:
            process.statements_left = int(self.rng.integers(3, 25))
        path = f"/v1/sensors/{NAME}/history"
        reply = self.site.request("api", "POST", path, params={"more": True}, json=table)
        shown = self.get("rows", to=str(plant.time(0)), limit=10_000) if reply is None else None
        shown = shown or self.call("GET", "rows", role="other api", params={"to": str(plant.time(0))}).json()
        whole = reply is None or reply.is_success
        self.check("stored once", len(shown["rows"]) in (0, *[_OLDER_ROWS, 1000] * whole), "half an upload")
        self.site.restart("api")
        self.call("POST", "history", params={"more": True}, json=table)
        self.ledger.rows |= older

    def stamp_row_ahead(self, by):
        """A source's clock is wrong for one row. The next row is the present one again."""
        row = self.next_row
        if self.plant.logged[row] and not self.script.withheld[row]:
            self._predict({self.now.replace(microsecond=0) + by: self.plant.readings(row - 1)}, str)
            self._send_rows(row + 1)
            invariants.check_latest(self, self.plant.time(row))

    def send_stale_long_data(self):
        """After a step of its clock, a source gives new readings the time of stored ones."""
        time = max(time for time in self.ledger.rows if time < self.now)
        table = f"time,tag,value\n{time},feed,{self.plant.x[self.next_row, 0] + 0.5}\n"
        self.call("POST", "predict", content=table, expect=(422,))

    def correct_row(self):
        time = self.plant.time(self.next_row - int(self.rng.integers(1, 4 * self.plant.lab_every)))
        if readings := self.ledger.rows.get(time):
            self.ledger.rows[time] = readings | {"feed": round(readings["feed"] + 0.01, 4)}
            self.call("PATCH", "rows", json={"rows": [{"time": str(time), **self.ledger.rows[time]}]})

    # The lab

    def report(self, row, values):
        """None withdraws a result. A local time that is ambiguous is sent again with its offset."""
        time, results = self.plant.time(row), self.ledger.results
        cells = {target: "WITHDRAWN" if value is None else value for target, value in values.items()}
        for spelt in (self._spelt(time), str(time)):
            reply = self.call("POST", "labels", json={"rows": [{"time": spelt, **cells}]}, expect=(422,))
            if reply.is_success and not reply.json()["rejected"]:
                self.ledger.reports += [] if (time, "y") in results else [(row, self.now)]
                results |= {(time, target): value for target, value in values.items()}
                return

    def report_composite(self):
        """It starts in the repeated hour, so its start is ambiguous. It is withdrawn once it is checked."""
        plant = self.plant
        row = plant.repeated_hour + timedelta(hours=6) // plant.step
        if plant.sampled[row] or plant.time(row) not in self.ledger.rows:
            return
        end = plant.time(row).astimezone(ZoneInfo(ZONE)).replace(tzinfo=None)
        table = f"sample start,sample end,y\n{datetime(2025, 10, 26, 2, 30)},{end},{plant.lab['y'][row]}\n"
        self.call("POST", "labels", content=table, expect=(422,))
        span = {"from": str(plant.time(row)), "to": str(plant.time(row + 1))}
        if stored := self.get("labels", **span)["labels"]:
            self.check("stored once", stored[0]["start"], "a composite sample became a spot sample")
            self.report(row, {"y": None})

    # The engineer

    def revise(self, settings):
        self.engineers.revise(settings)

    def switch(self, trait):
        self.declared ^= {trait}
        self.revise(self.traits[trait] if trait in self.declared else dict.fromkeys(self.traits[trait]))

    def _period(self, rows):
        return {"from": self.plant.time(rows.start).isoformat(), "to": self.plant.time(rows.stop).isoformat()}

    def exclude(self, rows):
        self.exclusions.append(self._period(rows))
        self.revise({"exclude": self.exclusions})

    def include(self, rows):
        self.exclusions.remove(self._period(rows))
        self.revise({"exclude": self.exclusions})

    def rescale(self, fault):
        if np.isfinite(fault.size):
            self.rescalings.append({"tag": fault.tag, "offset": -fault.size, **self._period(fault.rows)})
            self.revise({"rescale": self.rescalings})

    def pin(self):
        version = max(self.get()["lanes"]["auto"]["version"] - int(self.rng.integers(6)), 1)
        pin = {"version": version} | ({"bias": "live"} if version % 2 else {})
        if not self.call("PUT", "pin", json=pin, expect=(409,)).is_success:
            self.site.work()  # it was pruned, and is refitted first
            self.call("PUT", "pin", json=pin)

    def unpin(self):
        invariants.check_forecast(self)
        self.call("DELETE", "pin")

    def compare_with_backtest(self):
        self.site.work()
        invariants.check_backtest(self)

    # The machines

    def set_worker_away(self, away):
        self.worker_away = away

    def restart(self):
        self.site.restart(str(self.rng.choice(list(self.site.processes))))
        invariants.check_forecast(self)

    def kill(self):
        process = self.site.processes[str(self.rng.choice(list(self.site.processes)))]
        process.statements_left = int(self.rng.integers(60))

    def prune(self):
        self._let_worker_live()
        self.site.prune(NAME)

    def export_and_import(self):
        self._let_worker_live()
        self.site.processes["api"].statements_left = None
        lanes = self.call("GET", role="api").json()["lanes"]
        self.imported_when_old |= lanes["auto"]["version"] > _EXACT_REFIT_VERSIONS
        self.site.export_and_import(NAME)
        self.site.work()

    def _let_worker_live(self):
        self.site.processes["worker"].statements_left = None
