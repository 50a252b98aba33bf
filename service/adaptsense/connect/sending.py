"""Take a sensor's tables from the spool to the service, in order."""

import os
import re
import ssl
import threading
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from pydantic_core import to_json

from adaptsense.client import Client, Predictions, Refused, Unavailable
from adaptsense.connect.board import Board, forecast_key
from adaptsense.connect.config import Config
from adaptsense.connect.emptied import may_remove, with_removals
from adaptsense.connect.incidents import Incidents
from adaptsense.connect.reporting import Troubles, cause_of, log, scrubbed
from adaptsense.connect.splitting import split
from adaptsense.connect.spool import Spool, Table, Waiting
from adaptsense.domain.names import TIMES, bare, name_key
from adaptsense.domain.problems import BadInput

_TABLES_FAULT = (400, 409, 413, 422)  # other refusals, as of a key, are cured at the service
_CRASHES = 5  # of the service on one table, after which the table is taken to be the cause
_LONGEST_WAIT = 5.0
_DATE = re.compile(r"\d{1,4}[-./]\w{1,3}[-./]\d{2,4}")


def client_for(config: Config, key: str, *, timeout: float = 60) -> Client:
    try:
        transport = httpx.HTTPTransport(verify=ssl.create_default_context(cafile=config.ca))
    except ssl.SSLError:
        raise BadInput(f"{config.ca} is no PEM certificate") from None
    return Client(config.service, key, timeout=timeout, retries=0, transport=transport)


def rows_to_send(client: Client, sensor: str, table: Table) -> list[dict[str, Any]]:
    """A cursor such as `changed` would be taken for a tag, or for the time, so it is left out unless it is
    that.
    """
    if table.cursor is None or _is_time(table, client.sensor(sensor)):
        return table.rows
    return [{name: cell for name, cell in row.items() if name != table.cursor} for row in table.rows]


def _is_time(table: Table, sensor: dict[str, Any]) -> bool:
    """Or, in a table without times, the id."""
    cursor, names = table.cursor or "", list(table.rows[0])
    named = name_key(table.options.get("time") or sensor["time"] or "")
    if named in map(name_key, names):
        return name_key(cursor) == named
    if usual := [name for name in names if bare(name) in TIMES]:
        return cursor == min(usual, key=lambda name: TIMES[bare(name)])
    dated = [name for name in names if any(_DATE.match(str(row[name])) for row in table.rows[:30])]
    ids = [name for name in names if name_key(name) == name_key(sensor["id"])]
    return cursor in ids and not dated if ids else dated == [cursor]


def remarks_of(reply: dict[str, Any]) -> str:
    """What the service rejected, in one line."""
    reasons = list(dict.fromkeys(rejection["reason"] for rejection in reply["rejected"]))
    return "; ".join(reasons[:3])


class SetAside:
    """Refused tables, each as a file that can be sent by hand. They have a cap of their own."""

    def __init__(self, folder: Path, cap: float) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._cap = folder, cap
        self._bytes = self._measured()

    def _measured(self) -> int:
        return sum(entry.stat().st_size for entry in os.scandir(self._folder))

    def keep(self, name: str, rows: list[dict[str, Any]]) -> str:
        """Says what became of the table."""
        if self._bytes >= self._cap:
            self._bytes = self._measured()
        if self._bytes >= self._cap:
            return f"it is lost, since {self._folder} is full"
        with (self._folder / name).open("wb") as file:
            self._bytes += file.write(to_json({"rows": rows}))
            file.flush()
            os.fsync(file.fileno())
        return f"it is set aside as {self._folder / name}"


class Sender:
    def __init__(
        self,
        sensor: str,
        client: Client,
        spool: Spool,
        board: Board,
        aside: SetAside,
        horizons: Collection[timedelta] = (),
    ) -> None:
        """`horizons` are those of the forecasts that outputs want."""
        self._horizons = horizons
        self.sensor, self.client, self.spool, self.board, self.aside = sensor, client, spool, board, aside
        self.troubles = Troubles(sensor)
        self._rejections = Incidents(self.troubles)

    def run(self, stop: threading.Event) -> None:
        arrival = self.spool.arrival(self.sensor)
        while not stop.is_set():
            arrival.clear()
            self._rejections.sweep()
            waiting = self.spool.next(self.sensor)
            if isinstance(waiting, Waiting):
                self._deliver(waiting, stop)
            else:
                arrival.wait(_LONGEST_WAIT if waiting is None else min(waiting, _LONGEST_WAIT))

    def _deliver(self, waiting: Waiting, stop: threading.Event) -> None:
        wait, crashes, rows, parts = 0.25, 0, waiting.table.rows, []
        while not stop.is_set():
            try:
                rows = rows_to_send(self.client, self.sensor, waiting.table)
                self._send(waiting, rows)
            except (Refused, Unavailable) as error:
                crashes += error.status == 500
                if error.status not in _TABLES_FAULT and crashes < _CRASHES:
                    self.troubles.report("sending", f"{cause_of(error)}; its data waits on disk")
                    stop.wait(wait := min(2 * wait, _LONGEST_WAIT))
                    waiting = Waiting(waiting.id, waiting.key, waiting.table, last=False)
                    continue
                parts = self._sift(waiting, rows, error)
            self.troubles.clear("sending")
            self.spool.done(self.sensor, waiting, parts)
            return

    def _sift(
        self, waiting: Waiting, rows: list[dict[str, Any]], error: Refused | Unavailable
    ) -> list[Table]:
        """Set aside the rows at fault, and return the others. After a crash, this writes the same file."""
        table = waiting.table
        again, at_fault = split(rows, error, joined=bool(table.shape), passes=partial(self._passes, table))
        if at_fault:
            fate = self.aside.keep(f"{self.sensor}.{table.call}.{waiting.key}.json", at_fault)
            what = f"a table with {len(at_fault):,} of {len(rows):,} rows" if again else "a table"
            log.error(scrubbed(f"{self.sensor}: {what} was refused ({cause_of(error)}); {fate}"))
        return [replace(table, rows=part, cursor=None) for part in again]

    def _passes(self, table: Table, rows: list[dict[str, Any]]) -> bool:
        """Raises if the service cannot tell now; the table then stays as it is."""
        options: dict[str, Any] = table.options
        try:
            self.client.send(self.sensor, table.call, rows, dry_run=True, **options)
        except (Refused, Unavailable) as error:
            if error.status not in (*_TABLES_FAULT, 500):
                raise
            return False
        return True

    def _send(self, waiting: Waiting, rows: list[dict[str, Any]]) -> None:
        table = waiting.table
        options: dict[str, Any] = table.options
        reply = self.client.send(self.sensor, table.call, rows, key=waiting.key, **options)
        if table.call == "predict" and table.read and waiting.last and reply["predictions"]:
            self.board.post(self.sensor, Predictions.model_validate(reply).predictions, table.read)
            self._post_forecasts(table.read)
        if table.corrects and table.call == "predict":
            reply = self._correct(table, rows, reply)
        what = f"the service rejects {'rows' if table.call == 'predict' else 'results'}"
        if remarks := remarks_of(reply):
            self._rejections.report(what, remarks)
        else:
            self._rejections.end(what)

    def _post_forecasts(self, read: float) -> None:
        """Each with the time of the row that it was made from, by which it goes stale."""
        for ahead in self._horizons:
            try:
                made = self.client.forecast(self.sensor, ahead)
            except (Refused, Unavailable) as error:
                self.troubles.report(f"the forecast {ahead} ahead", cause_of(error))
                continue
            self.troubles.clear(f"the forecast {ahead} ahead")
            last = made.forecast[-1].model_copy(update={"time": made.start})
            self.board.post(forecast_key(self.sensor, ahead), [last], read)

    def _correct(self, table: Table, rows: list[dict[str, Any]], reply: dict[str, Any]) -> dict[str, Any]:
        """Returns the reply whose rejections count. Nothing is sent unless a stored row may have changed."""
        disputed = any(each["row"] and each["column"] is None for each in reply["rejected"])
        if not disputed and not any(None in row.values() for row in rows):
            return reply
        sensor = self.client.sensor(self.sensor)
        # All rows: of long data, only the first line of each time is listed as rejected.
        changed = with_removals(rows, sensor)
        options: dict[str, Any] = table.options
        patch = partial(self.client.send, self.sensor, "rows", changed, method="PATCH", **options)
        if disputed:
            return patch(reason="changed at the source")
        if may_remove(rows, sensor, table.options.get("zone")):
            try:
                patch(reason="emptied at the source")
            except Refused as refusal:
                if refusal.status != 422:  # rows without an id or a time, which cannot come again
                    raise
        return reply
