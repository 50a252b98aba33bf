"""Read a server on a fixed grid of times, and keep its outputs written."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from adaptsense.connect.board import HEARTBEAT_SECONDS, STARTING, Output
from adaptsense.connect.config import NodeWrite, OpcUa
from adaptsense.connect.opcua.gaps import Recorder
from adaptsense.connect.opcua.history import History, Unanswered
from adaptsense.connect.opcua.namespaces import Namespaces
from adaptsense.connect.opcua.reading import Polled, Row, Subscribed, cell_of
from adaptsense.connect.opcua.session import Session, connected
from adaptsense.connect.opcua.writing import Unwritten, Writer
from adaptsense.connect.sources import Finding, Hub, Link, identity, next_tick
from adaptsense.connect.spool import Sink, Table
from adaptsense.domain.names import listing

_WATCH_SECONDS = 5


class OpcUaLink(Link[OpcUa]):
    def __init__(self, source: OpcUa, hub: Hub) -> None:
        super().__init__(source, hub, source.url)
        self._namespaces = Namespaces(source, hub.state)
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
            async with connected(self.source, self.hub.state, self._namespaces) as session:
                end = next_tick(time.time(), self.source.every) - self.source.every
                await Recorder(self, self._key, sink).put_past(session, end, span)

        if self.source.tags:
            asyncio.run(read())

    def check(self) -> Iterator[Finding | Table]:
        yield from asyncio.run(self._check())

    async def _check(self) -> list[Finding | Table]:
        async with connected(self.source, self.hub.state, self._namespaces) as session:
            await session.confirm_running()
            found: list[Finding | Table] = [Finding(True, f"connected, with security {self.source.security}")]
            found += [Finding(True, advice) for advice in self._namespaces.advice(session.uris)]
            if absent := self._namespaces.absent(session.uris):
                found.append(Finding(False, absent))
            now, row = datetime.now(UTC), {}
            if self.source.tags:
                reader = await self._reader(session)
                for name, value in zip(self.source.tags, await reader.read(), strict=True):
                    row[name], fault = cell_of(value)
                    found.append(
                        Finding(not fault, f"{name}, {self.source.tags[name]}: {fault or row[name]}")
                    )
                if slow := self._slow(session, reader):
                    found.append(Finding(False, slow))
                found += await self._check_history(session, now)
            for write in self.source.write:
                writer = Writer(session, write, self.troubles)
                for role, node in write.nodes.items():
                    try:
                        kind = await writer.type_of(role)
                        found.append(Finding(True, f"would write the {role} to {node}, as {kind.name}"))
                    except Unwritten as error:
                        found.append(Finding(False, f"cannot write the {role} to {error}"))
        return [*found, Table(self.source.call, [{"time": now.isoformat(), **row}])] if row else found

    async def _check_history(self, session: Session, now: datetime) -> list[Finding]:
        history = History(session, self.source)
        try:
            await history.next_rows(now - self.source.every, now, {})
        except Unanswered as error:
            return [Finding(False, f"no gap can be filled now: {error}")]
        if not history.lacking:
            return []
        cause = next(iter(history.lacking.values()))
        return [
            Finding(True, f"no gap can be filled for {listing(list(history.lacking))}: no history ({cause})")
        ]

    async def _run(self, sink: Sink) -> None:
        async with connected(self.source, self.hub.state, self._namespaces) as session:
            self._say("the namespaces", self._namespaces.absent(session.uris))
            writers = [Writer(session, write, self.troubles) for write in self.source.write]
            jobs = [self._write(writers), self._watch(session)]
            if self.source.tags:
                recorder = Recorder(self, self._key, sink)
                jobs += [self._read(session, recorder), recorder.fill_gaps(session)]
            tasks = list(map(asyncio.create_task, jobs))
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            finally:
                await _cancel(tasks)
                marks = asyncio.gather(*(writer.end() for writer in writers), return_exceptions=True)
                with suppress(TimeoutError):
                    await asyncio.wait_for(marks, 3)

    async def _watch(self, session: Session) -> None:
        """Keeps the session alive between rows, and raises once the server is gone."""
        while True:
            await session.confirm_running()
            self.troubles.clear("the link")
            await asyncio.sleep(_WATCH_SECONDS)

    async def _write(self, writers: list[Writer]) -> None:
        """Returns when the connector stops. No writer waits for another, whose device may be slow."""
        news, loop = asyncio.Event(), asyncio.get_running_loop()

        def tell() -> None:
            with suppress(RuntimeError):  # the session ended at this very moment
                loop.call_soon_threadsafe(news.set)

        async def show(writer: Writer, write: NodeWrite, output: Output) -> None:
            await writer.show(output)
            if self.output(write) != output:
                news.set()

        # A killed connector may have left a good quality behind.
        showing = [asyncio.create_task(writer.show(STARTING)) for writer in writers]
        self.hub.board.listeners.append(tell)
        try:
            while not self.hub.stop.is_set():
                news.clear()
                for at, (writer, write) in enumerate(zip(writers, self.source.write, strict=True)):
                    if showing[at].done():
                        showing[at].result()
                        if writer.is_due(output := self.output(write)):
                            showing[at] = asyncio.create_task(show(writer, write, output))
                with suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_SECONDS / 4):
                        await news.wait()
        finally:
            self.hub.board.listeners.remove(tell)
            await _cancel(showing)

    async def _reader(self, session: Session) -> Polled | Subscribed:
        nodes = list(map(session.node, self.source.tags.values()))
        if not self.source.subscribe:
            return Polled(session, nodes, self.source.every, self.source.timeout)
        subscribed = Subscribed(session, nodes)
        await subscribed.start(self.source.every)
        return subscribed

    async def _read(self, session: Session, recorder: Recorder) -> None:
        every, reader = self.source.every, await self._reader(session)
        while True:
            tick = next_tick(time.time(), every)
            while (left := tick.timestamp() - time.time()) > 0 and left <= every.total_seconds():
                await asyncio.sleep(left)
            if abs(left) > every.total_seconds():  # the clock was set, or the process stood still
                continue
            row: Row = {"time": tick.isoformat()}
            values = await reader.read()
            await session.confirm_running()
            for (name, node), value in zip(self.source.tags.items(), values, strict=True):
                row[name], fault = cell_of(value)
                if fault or session.node(node) not in reader.slow:  # a slow node's trouble would come and go
                    self._say(f"{name}, {node}", fault)
            self._say("slow answers", self._slow(session, reader))
            await recorder.put_live(session, row, tick.timestamp() + self._pause)

    def _slow(self, session: Session, reader: Polled | Subscribed) -> str | None:
        if not reader.slow:
            overran = "a read takes longer than `every`, so rows are missed; raise that, or set `subscribe`"
            return overran if reader.overran else None
        names = [name for name, node in self.source.tags.items() if session.node(node) in reader.slow]
        return f"the server is slow to answer for {listing(names)}; check their device. The other tags go on"

    def _say(self, what: str, cause: str | None) -> None:
        if cause:
            self.troubles.report(what, cause)
        else:
            self.troubles.clear(what)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    """Asks until they have ended: on Python 3.11, `wait_for` may swallow a cancellation."""
    ended = asyncio.gather(*tasks, return_exceptions=True)
    while not all(task.done() for task in tasks):
        for task in tasks:
            task.cancel()
        await asyncio.wait([ended], timeout=0.1)
