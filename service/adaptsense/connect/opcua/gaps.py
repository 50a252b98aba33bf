"""Put a source's rows in, and keep account of those that are missing until the history has given them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from adaptsense.connect.config import OpcUa
from adaptsense.connect.opcua.history import History, Unanswered
from adaptsense.connect.opcua.reading import Row
from adaptsense.connect.opcua.session import Session
from adaptsense.connect.reporting import log
from adaptsense.connect.sources import BAD, Link
from adaptsense.connect.spool import Sink, Table
from adaptsense.domain.names import listing

_MOST_GAPS = 100
_HEAD_START_SECONDS = 5  # the longest that a live row waits, so that the rows before it can go first
_LONGEST_WAIT = 30  # between attempts at the history
_PAST_ATTEMPTS = 6
_LOSS_SECONDS = 600  # how long a loss of rows stays among the troubles


class Recorder:
    """It has two marks, which are stored with the rows.

    One is the last row that was put in; for labels, that row holds each analyser's last good value. The other
    lists the open gaps, each as such a row and the live row that ended the gap.
    """

    def __init__(self, link: Link[OpcUa], key: str, sink: Sink) -> None:
        self._link, self._source, self._sink = link, link.source, sink
        self._key, self._gaps_key = key, f"{key} gaps"
        self._last: Row | None = sink.mark(key)
        self._gaps: list[list[Row]] = sink.mark(self._gaps_key) or []
        self._opened = asyncio.Event()
        self._lost_at = time.monotonic()

    async def put_live(self, session: Session, row: Row, due: float) -> None:
        every, read = self._source.every, time.time()
        if self._misses_rows_before(row) and not self._gaps:
            catching_up = self._catch_up(
                History(session, self._source), _time(row) - every, self._source.fill
            )
            # On Python 3.11, asyncio.timeout would let asyncua's own kind of CancelledError through.
            with suppress(TimeoutError, Unanswered):
                await asyncio.wait_for(catching_up, min(every.total_seconds() / 2, _HEAD_START_SECONDS))
        rows, last = self._to_send([row], self._last or {})
        marks: dict[str, Any] = {self._key: last}
        if self._last and self._misses_rows_before(row):
            marks[self._gaps_key] = [*self._gaps, [self._last, row]]
            if len(self._gaps) >= _MOST_GAPS:
                del marks[self._gaps_key][1]  # the first is being filled
                self._report_loss(f"over {_MOST_GAPS} gaps wait for the history, so some are given up")
            if self._source.send == "labels":  # the history will tell when they changed
                rows = []
        if self._put(rows, marks, read, due):
            self._last, self._gaps = last, marks.get(self._gaps_key, self._gaps)
            self._opened.set()
        if time.monotonic() - self._lost_at > _LOSS_SECONDS:
            self._link.troubles.clear("missed rows")

    async def put_past(self, session: Session, end: datetime, span: timedelta) -> None:
        self._last, history = {"time": (end - span).isoformat()}, History(session, self._source)
        failures = 0
        while True:
            reached = self._last
            try:
                await self._catch_up(history, end, span)
                break
            except Unanswered:
                failures = failures + 1 if self._last == reached else 1
                if failures == _PAST_ATTEMPTS:
                    raise
                await asyncio.sleep(2**failures / 4)
        if history.newest:  # a historian that lags may yet get later rows, so those remain a gap
            self._put([], {self._key: self._last | {"time": history.newest.isoformat()}})

    async def fill_gaps(self, session: Session) -> None:
        """Runs beside the live rows, until it is cancelled."""
        while True:
            while not self._gaps:
                self._opened.clear()
                await self._opened.wait()
            history, wait = History(session, self._source), 0.25
            while not await self._fill_oldest(history):
                await asyncio.sleep(wait := min(2 * wait, _LONGEST_WAIT))

    async def _fill_oldest(self, history: History) -> bool:
        """Whether the gap is closed."""
        last, live = self._gaps[0]
        try:
            if not await self._fill(
                history, last, _time(live) - self._source.every, self._source.fill, self._narrow
            ):
                return False
        except Unanswered as error:
            self._link.troubles.report("filling a gap", f"{error}. It is asked again, and live rows go on")
            return False
        self._link.troubles.clear("filling a gap")
        # A change that the history did not show counts from when it was seen.
        results = self._to_send([live], self._gaps[0][0])[0] if self._source.send == "labels" else []
        if closed := self._put(results, {self._gaps_key: self._gaps[1:]}):
            self._gaps = self._gaps[1:]
        return closed

    def _narrow(self, rows: list[Row], reached: Row) -> bool:
        """Puts in the start of the oldest gap."""
        (before, live), last = self._gaps[0], dict(self._last or {})
        if self._source.send == "labels":  # an analyser that is still bad must not give these results again
            unseen = [n for n in self._source.tags if live.get(n) == BAD and last.get(n) == before.get(n)]
            last |= {name: reached.get(name) for name in unseen}
        gaps = [[reached, live], *self._gaps[1:]]
        if taken := self._put(rows, {self._key: last, self._gaps_key: gaps}):
            self._last, self._gaps = last, gaps
        return taken

    async def _catch_up(self, history: History, end: datetime, span: timedelta) -> None:
        def advance(rows: list[Row], reached: Row) -> bool:
            if taken := self._put(rows, {self._key: reached}):
                self._last = reached
            return taken

        await self._fill(history, self._last or {}, end, span, advance)

    async def _fill(
        self,
        history: History,
        last: Row,
        end: datetime,
        span: timedelta,
        put: Callable[[list[Row], Row], bool],
    ) -> bool:
        """Gives `put` the rows after `last`, and how far they reach. Returns whether it took them all."""
        count = 0
        if _time(last) < end - span - self._source.every:
            if span:
                self._report_loss(f"a gap is longer than `fill`, so rows from {last['time']} on are left out")
            last = (last if self._source.send == "labels" else {}) | {"time": (end - span).isoformat()}
            put([], last)
        while _time(last) < end:
            rows, through = await history.next_rows(_time(last), end, last)
            rows, last = self._to_send(rows, last)
            last = last | {"time": through.isoformat()}
            if not put(rows, last):
                return False
            count += len(rows)
        if history.lacking:
            cause = next(iter(history.lacking.values()))
            self._report_loss(f"the server has no history for {listing(list(history.lacking))}: {cause}")
        if count:
            log.info("%s: read %d rows from the history", self._link.name, count)
        return True

    def _misses_rows_before(self, row: Row) -> bool:
        return self._last is not None and _time(row) - _time(self._last) > self._source.every

    def _report_loss(self, cause: str) -> None:
        self._lost_at = time.monotonic()
        self._link.troubles.report("missed rows", cause)

    def _put(self, rows: list[Row], marks: dict[str, Any], read: float | None = None, due: float = 0) -> bool:
        tables = [Table(self._source.call, rows, read, "wide")] if rows else []
        return self._link.put(self._sink, self._source.sensors, tables, marks, due)

    def _to_send(self, rows: list[Row], last: Row) -> tuple[list[Row], Row]:
        """With the mark after them. An analyser shows a result until its next one, so each change is one.

        The age of an analyser's first value is unknown, so that is no result.
        """
        if self._source.send == "rows":
            return rows, rows[-1] if rows else last
        results, last = [], dict(last)
        for row in rows:
            good = {name: row[name] for name in self._source.tags if row.get(name) not in (None, BAD)}
            if new := {name: value for name, value in good.items() if last.get(name) not in (None, value)}:
                results.append({"time": (_time(row) - self._source.delay).isoformat(), **new})
            last |= {"time": row["time"], **good}
        return results, last


def _time(row: Row) -> datetime:
    return datetime.fromisoformat(row["time"])
