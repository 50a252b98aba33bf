"""The connector in a life: it feeds a second sensor from the plant's historian, a SQLite file.

The historian, the network and the connector itself go away by turns, and the historian forgets old rows.
"""

import sqlite3
import threading
from contextlib import closing, suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import httpx

from adaptsense.client import Client
from adaptsense.connect.config import Config
from adaptsense.connect.running import links_of, open_spool
from adaptsense.connect.sending import Sender, SetAside
from adaptsense.connect.sources import Hub
from adaptsense.domain.problems import BadInput
from tests.life.installation import KEY
from tests.life.plant import ZONE

NAME = "twin"
_KEPT = timedelta(days=20)
_HISTORY_ROWS = 30


class EndsAtFirstWait(threading.Event):
    """In place of the connector's events, so that its loops run until they would have to wait."""

    def wait(self, timeout=None):
        self.set()
        return True


class Gateway:
    def __init__(self, life, rng, folder):
        self.life, self.plant, self.rng, self.folder = life, life.plant, rng, folder
        self.local_times = rng.random() < 0.5
        self.cursor = str(rng.choice(["time", "entry"]))
        self.next_row, self.offered, self.away = self.plant.history, {}, set()
        self.file, self.spool = folder / "historian.db", None
        folder.mkdir()
        self._execute("create table readings (entry integer primary key, time text, feed real)")
        self._create_sensor()
        self._start()

    def _create_sensor(self):
        site, plant = self.life.site, self.plant
        settings = {"name": NAME, "targets": ["y"], "strategies": ["last-value"], "zone": ZONE}
        history = [
            {"time": str(plant.time(row)), "feed": row % 7, "y": row % 5}
            for row in range(plant.history - _HISTORY_ROWS, plant.history)
        ]
        site.request("api", "POST", "/v1/sensors", json=settings)
        site.request("api", "POST", f"/v1/sensors/{NAME}/history", json={"rows": history})

    def _start(self):
        self.close()
        query = f"select {self.cursor}, {'time, ' * (self.cursor != 'time')}feed from readings"
        query += f" where :since is null or {self.cursor} >= :since order by {self.cursor} limit 40"
        source = {"kind": "sql", "sensors": [NAME], "send": "rows", "url": "sqlite:///historian.db"}
        source |= {"every": "1min", "query": query, "cursor": self.cursor, "options": {"zone": ZONE}}
        hub = Hub(Config(service="http://life", source=[source]), self.folder, self.folder / "state")
        self.spool, (self.link,) = open_spool(hub), links_of(hub)
        client = Client("http://life", KEY, retries=0, transport=httpx.MockTransport(self._carry))
        self.sender = Sender(NAME, client, self.spool, hub.board, SetAside(hub.state / "refused", 2**20))

    def close(self):
        if self.spool:
            self.spool.close()

    def _execute(self, statement, values=((),)):
        with closing(sqlite3.connect(self.file)) as historian, historian:
            historian.executemany(statement, values) if "?" in statement else historian.execute(statement)

    def _carry(self, request):
        """The network. Now and then it loses the reply to a request that the service has stored."""
        if "network" not in self.away:
            path, options = (
                request.url.raw_path.decode(),
                {"content": request.read(), "headers": request.headers},
            )
            reply = self.life.site.request("other api", request.method, path, **options)
            if reply is not None and self.rng.random() > 0.05:
                return httpx.Response(reply.status_code, json=reply.json())
        raise httpx.ConnectError("the network is away")

    def _spelt(self, time):
        return str(time.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None) if self.local_times else time)

    def _log(self):
        """The historian's rows up to now. A row's `feed` is its number."""
        plant, first = self.plant, self.next_row
        while self.next_row < plant.count and plant.time(self.next_row) <= self.life.now:
            self.next_row += 1
        rows = [(row, self._spelt(plant.time(row)), row) for row in range(first, self.next_row)]
        self._execute("insert into readings values (?, ?, ?)", rows)
        self._execute("delete from readings where entry < ?", [(self.next_row - _KEPT // plant.step,)])

    def tick(self):
        """Most of the time, nothing: a poll then finds several rows. Not so while the clocks go back."""
        near = abs(self.life.now - self.plant.time(self.plant.repeated_hour)) <= timedelta(hours=3)
        if self.rng.random() > (0.8 if near else 0.2):
            return
        for part in ("historian", "network", "connector"):
            if self.rng.random() < (0.3 if part in self.away else 0.06):
                self.away ^= {part}
                if part == "connector":
                    self._start()
        self._log()
        if "connector" not in self.away:
            self._poll()
            self._send()

    def _poll(self):
        if "historian" in self.away:
            hidden = self.file.rename(self.folder / "away.db")
            with suppress(BadInput):
                self.link.read_past(self.spool, timedelta())
            hidden.rename(self.file)
            return
        self.link.read_past(self.spool, timedelta())
        first = max(self.next_row - _KEPT // self.plant.step, self.plant.history)
        self.offered |= {self.plant.time(row): row for row in range(first, self.next_row)}

    def _send(self):
        stop = EndsAtFirstWait()
        arrival = self.spool.arrival(NAME)
        arrival.wait = stop.wait
        self.sender.run(stop)

    def check_the_end(self):
        """Each row that the historian had at some poll is stored, once, under its own time."""
        self.away = set()
        self._log()
        self._poll()
        while self.spool.sensors():
            self._send()
        stored, params = {}, {"from": str(self.plant.time(self.plant.history)), "raw": True, "limit": 10_000}
        while True:
            reply = self.life.site.request("api", "GET", f"/v1/sensors/{NAME}/rows", params=params)
            if reply is None:
                continue
            page = reply.json()
            stored |= {datetime.fromisoformat(row["time"]): row["tags"]["feed"] for row in page["rows"]}
            if not page["next"]:
                break
            params["after"] = page["next"]
        wrong = sorted(
            time for time in {*stored, *self.offered} if stored.get(time) != self.offered.get(time)
        )
        detail = (
            f"{len(wrong)} rows differ, as at {wrong[:3]}; cursor {self.cursor}, local {self.local_times}"
        )
        self.life.check("arrives once", not wrong, detail)
