"""Limits on how many requests run at once. A request waits here without holding a thread."""

import asyncio
import gzip
import io
import re
import time
import zlib
from contextlib import AsyncExitStack
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

LARGE_BYTES, LARGE_AT_ONCE, LARGE_WAITING, _WAIT_SECONDS = 1 << 20, 2, 32, 100
"""Reading a table takes several times its size, so large ones take turns.

A waiting upload's body is not read any further, so it takes little memory here.
"""
SILENT_SECONDS, _LEAST_BYTES_A_SECOND = 20, 5_000
"""A body that falls this many seconds behind this pace is refused."""
_SENSOR_AT_ONCE = 3
"""Requests may wait for their sensor's lock, and one sensor's must not take every thread."""
_UPLOADS_AT_ONCE = 12
"""Over all sensors. On SQLite they may wait for a large upload, and must leave threads for predictions."""
_SENSOR = re.compile(r"/(?:v1/sensors|endpoints)/([^/]+)")
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


class Turns:
    def __init__(self) -> None:
        self._large = {predicts: _LargeTables() for predicts in (False, True)}  # neither waits for the other
        self._sensors = WeakValueDictionary[tuple[str, bool], asyncio.Semaphore]()
        self._uploads = asyncio.Semaphore(_UPLOADS_AT_ONCE)

    async def taken(self, scope: Scope, receive: Receive, held: AsyncExitStack, *, table: bool) -> Receive:
        """A `receive` that also waits for the request's turns. It keeps them until `held` is closed."""
        headers, predicts = Headers(scope=scope), scope["path"].endswith(("/predict", "/invocations"))
        body = _Body(receive, form=headers.get("content-type", "").lower().startswith("multipart/"))
        at_sensor, has_turn = self._of_sensor(scope, predicts), False
        if at_sensor and not (table and scope["method"] in ("POST", "PATCH")):
            # A small body is read first, or a few silent clients would have all of the sensor's turns.
            await body.read_ahead()
            await held.enter_async_context(at_sensor)
            return body.receive

        async def in_turn() -> Message:
            nonlocal has_turn
            if body.complete:
                return await body.receive()
            message = await body.receive()
            if table and not has_turn and await body.is_large():
                has_turn = True
                await self._large[predicts].take(held)
            if at_sensor and body.complete:
                await held.enter_async_context(at_sensor)
                if not predicts:
                    await held.enter_async_context(self._uploads)
            return message

        return in_turn

    def _of_sensor(self, scope: Scope, predicts: bool) -> asyncio.Semaphore | None:
        """Requests that only read have turns of their own, since they need not wait for an upload."""
        if not (named := _SENSOR.match(scope["path"])):
            return None
        query = scope["query_string"]
        dry_run = bool(query) and QueryParams(query).get("dry_run", "").lower() in ("true", "1")
        reads = scope["method"] in ("GET", "HEAD") or (predicts and dry_run)
        return self._sensors.setdefault((named[1], reads), asyncio.Semaphore(_SENSOR_AT_ONCE))


class _LargeTables:
    def __init__(self) -> None:
        self._free, self._waiting = asyncio.Semaphore(LARGE_AT_ONCE), 0

    async def take(self, held: AsyncExitStack) -> None:
        self._waiting += 1
        try:
            async with asyncio.timeout(_WAIT_SECONDS if self._waiting <= LARGE_WAITING else 0):
                await held.enter_async_context(self._free)
        except TimeoutError:
            detail = "too many large tables are being sent at once; send this one again"
            raise HTTPException(429, detail, {"Retry-After": "10"}) from None
        finally:
            self._waiting -= 1


class _Body:
    """A request's body as it arrives, from a client that may stall."""

    def __init__(self, receive: Receive, *, form: bool) -> None:
        self.complete = False
        self._receive, self._form = receive, form
        self._start = bytearray()  # until it is known to be large
        self._patience: float = SILENT_SECONDS
        self._unread: Message | None = None

    async def receive(self) -> Message:
        if self._unread is not None:
            message, self._unread = self._unread, None
            return message
        if self.complete:  # all that can still come is the news that the client has left
            return await self._receive()
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._patience):
                message = await self._receive()
        except TimeoutError:
            detail = "the body stopped arriving, so nothing was stored; send the request again"
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        chunk = message.get("body", b"")
        ahead = len(chunk) / _LEAST_BYTES_A_SECOND - (time.monotonic() - began)
        self._patience = min(self._patience + ahead, SILENT_SECONDS)
        self.complete = not message.get("more_body")
        if len(self._start) <= LARGE_BYTES:
            self._start += chunk
        return message

    async def read_ahead(self) -> None:
        """The next `receive` then gives the whole body."""
        messages = []
        while not self.complete:
            messages.append(await self.receive())
        self._unread = {**messages[-1], "body": b"".join(each.get("body", b"") for each in messages)}

    async def is_large(self) -> bool:
        """Once unpacked. A workbook always counts as large, as does a form, whose files may be packed."""
        if len(self._start) > LARGE_BYTES or not self.complete:
            return len(self._start) > LARGE_BYTES
        start = self._start
        unpacked = await run_in_threadpool(_unpacked_start, start) if start.startswith(_GZIP) else start
        return self._form or len(unpacked) > LARGE_BYTES or unpacked.startswith(_ZIP)


def _unpacked_start(packed: bytearray) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(LARGE_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        return b""  # the route says what is wrong with it
