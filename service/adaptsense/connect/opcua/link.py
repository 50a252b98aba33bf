"""Read a server on a fixed grid of times, fill gaps from its history, and keep its outputs written."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from asyncua import ua

from adaptsense.connect.board import HEARTBEAT_SECONDS, STARTING
from adaptsense.connect.config import OpcUa
from adaptsense.connect.opcua.reading import History, Row, Subscribed, cell_of
from adaptsense.connect.opcua.session import Session, connected
from adaptsense.connect.opcua.writing import Unwritten, Writer
from adaptsense.connect.reporting import log
from adaptsense.connect.sources import BAD, Finding, Hub, Link, identity, next_tick
from adaptsense.connect.spool import TABLE_CELLS, Sink, Table
from adaptsense.domain.names import listing

_HISTORY_ROWS = (200, 5000)  # the least and the most that one read of the history covers


class OpcUaLink(Link[OpcUa]):
    """Its mark is the last row that it put in. For labels, that row holds each analyser's last good value."""

    def __init__(self, source: OpcUa, hub: Hub) -> None:
        super().__init__(source, hub, source.url)
        self._nodes = {name: ua.NodeId.from_string(node) for name, node in source.tags.items()}
        twins = [
            s
            for s in hub.config.source
            if (s.url, s.send, s.sensors) == (source.url, source.send, source.sensors)
        ]
        self._key = identity(source.url, source.send, min(source.sensors), twins.index(source))
        # Where several sources feed one sensor, each waits a moment, so that their parts go as one row.
        shared = any(len(hub.config.feeders(sensor)) > 1 for sensor in source.sensors)
        self._pause = min(source.every.total_seconds() / 2, 1) if shared else 0

    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        return [lambda: asyncio.run(self._run(sink))]

    def read_past(self, sink: Sink, span: timedelta) -> None:
        async def read() -> None:
            async with connected(self.source, self.hub.state) as session:
                history = History(session, self._nodes, self.source.every)
                await self._fill(history, sink, span, {"time": (datetime.now(UTC) - span).isoformat()})

        if self._nodes:
            asyncio.run(read())

    def check(self) -> Iterator[Finding | Table]:
        yield from asyncio.run(self._check())

    async def _check(self) -> list[Finding | Table]:
        async with connected(self.source, self.hub.state) as session:
            await session.confirm_running()
            found: list[Finding | Table] = [Finding(True, f"connected, with security {self.source.security}")]
            now, row = datetime.now(UTC), {}
            for name, value in zip(self._nodes, await (await self._reader(session))(), strict=True):
                row[name], fault = cell_of(value)
                found.append(Finding(not fault, f"{name}, {self.source.tags[name]}: {fault or row[name]}"))
            history = History(session, self._nodes, self.source.every)
            await history.rows(now - self.source.every, now, {})
            if history.lacking:
                found.append(
                    Finding(True, f"no gap can be filled for {listing(list(history.lacking))}: no history")
                )
            for write in self.source.write:
                writer = Writer(session, write, self.troubles)
                for role, node in write.nodes.items():
                    try:
                        kind = await writer.type_of(role)
                        found.append(Finding(True, f"would write the {role} to {node}, as {kind.name}"))
                    except Unwritten as error:
                        found.append(Finding(False, f"cannot write the {role} to {error}"))
        return [*found, Table(self.source.call, [{"time": now.isoformat(), **row}])] if row else found

    async def _run(self, sink: Sink) -> None:
        async with connected(self.source, self.hub.state) as session:
            self.troubles.clear("the link")
            writers = [Writer(session, write, self.troubles) for write in self.source.write]
            for writer in writers:  # a killed connector may have left a good quality behind
                await writer.show(STARTING)
            tasks = [asyncio.create_task(self._write(writers))]
            tasks += [asyncio.create_task(self._read(session, sink))] if self._nodes else []
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                marks = asyncio.gather(*(writer.mark("bad") for writer in writers), return_exceptions=True)
                with suppress(TimeoutError):
                    await asyncio.wait_for(marks, 3)

    async def _write(self, writers: list[Writer]) -> None:
        """Returns when the connector stops."""
        news, loop = asyncio.Event(), asyncio.get_running_loop()

        def tell() -> None:
            with suppress(RuntimeError):  # the session ended at this very moment
                loop.call_soon_threadsafe(news.set)

        self.hub.board.listeners.append(tell)
        try:
            while not self.hub.stop.is_set():
                news.clear()
                for writer, write in zip(writers, self.source.write, strict=True):
                    await writer.show(self.output(write))
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), HEARTBEAT_SECONDS / 4)
        finally:
            self.hub.board.listeners.remove(tell)

    async def _reader(self, session: Session) -> Callable[[], Any]:
        nodes = list(self._nodes.values())
        if not (self.source.subscribe and nodes):
            return partial(session.read, nodes)
        subscribed = Subscribed(session, nodes)
        await subscribed.start(self.source.every)
        return subscribed.read

    async def _read(self, session: Session, sink: Sink) -> None:
        every, read = self.source.every, await self._reader(session)
        history, last = History(session, self._nodes, every), sink.mark(self._key)
        while True:
            tick = next_tick(time.time(), every)
            while (left := tick.timestamp() - time.time()) > 0 and left <= every.total_seconds():
                await asyncio.sleep(left)
            if abs(left) > every.total_seconds():  # the clock was set, or the process stood still
                continue
            row: Row = {"time": tick.isoformat()}
            for name, value in zip(self._nodes, await read(), strict=True):
                row[name], fault = cell_of(value)
                if fault:
                    self.troubles.report(f"{name}, {self.source.tags[name]}", fault)
                else:
                    self.troubles.clear(f"{name}, {self.source.tags[name]}")
            await session.confirm_running()
            if last and tick - _time(last) > every:
                last, whole = await self._fill(history, sink, self.source.fill, last, tick - every)
                if not whole:
                    continue
            last = self._put(sink, [row], last, time.time(), tick.timestamp() + self._pause) or last

    async def _fill(
        self, history: History, sink: Sink, span: timedelta, last: Row, end: datetime | None = None
    ) -> tuple[Row, bool]:
        """Puts in the rows after `last`. Returns the new last row, and whether the buffer took them all."""
        every = self.source.every
        end = end or next_tick(time.time(), every) - every
        if _time(last) < end - span - every:
            last = (last if self.source.send == "labels" else {}) | {"time": (end - span).isoformat()}
        step = every * min(max(TABLE_CELLS // len(self._nodes), _HISTORY_ROWS[0]), _HISTORY_ROWS[1])
        start, count = _time(last), 0
        while start < end and len(history.lacking) < len(self._nodes):
            rows = await history.rows(start, min(start + step, end), last)
            if rows and (taken := self._put(sink, rows, last)) is None:
                return last, False
            last, start, count = taken if rows and taken else last, start + step, count + len(rows)
        if history.lacking:
            cause = next(iter(history.lacking.values()))
            self.troubles.report(
                "the history", f"there is none for {listing(list(history.lacking))}: {cause}"
            )
        if count:
            log.info("%s: read %d rows from the history", self.name, count)
        return last, True

    def _put(
        self, sink: Sink, rows: list[Row], last: Row | None, read: float | None = None, due: float = 0
    ) -> Row | None:
        """Returns the new mark, or None if the buffer is full."""
        mark = rows[-1]
        if self.source.send == "labels":
            rows, mark = self._results(rows, last or {})
        tables = [Table(self.source.call, rows, read, "wide")] if rows else []
        return mark if self.put(sink, self.source.sensors, tables, {self._key: mark}, due) else None

    def _results(self, rows: list[Row], last: Row) -> tuple[list[Row], Row]:
        """An analyser shows a result until its next one, so each change is a result.

        The first value's age is unknown.
        """
        results, last = [], dict(last)
        for row in rows:
            good = {name: row[name] for name in self._nodes if row.get(name) not in (None, BAD)}
            if new := {name: value for name, value in good.items() if last.get(name) not in (None, value)}:
                results.append({"time": (_time(row) - self.source.delay).isoformat(), **new})
            last |= {"time": row["time"], **good}
        return results, last


def _time(row: Row) -> datetime:
    return datetime.fromisoformat(row["time"])
