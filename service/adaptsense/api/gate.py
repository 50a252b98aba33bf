"""What every request passes before any route: the key, the limits on size, and the measuring of time."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from prometheus_client import Histogram
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adaptsense.api.problems import to_problem
from adaptsense.ingest.limits import MAX_BODY_BYTES
from adaptsense.service.context import Service
from adaptsense.store import keys

log = logging.getLogger(__name__)

MAX_JSON_BYTES = 1 << 20
LARGE_BYTES, LARGE_AT_ONCE, LARGE_WAITING, _WAIT_SECONDS = 1 << 20, 2, 32, 100
"""Reading a table takes several times its size, so large ones take turns.

Those that wait stay with their client.
"""
_PUBLIC = re.compile(r"/|/health/(live|ready)|/static/.+|/docs|/openapi\.json|/favicon\.ico")
_TABLES = re.compile(
    r"/v1/(inspect|onboard)|/endpoints/[^/]+/invocations|"
    r"/v1/sensors/[^/]+/(history|predict|labels|batches|invocations|rows)"
)
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]


class Gate:
    """Whatever path is not listed as public needs a key, so a new route is closed without anyone's care."""

    def __init__(self, app: ASGIApp, service: Service, seconds: Histogram) -> None:
        self.app = app
        self.service = service
        self.seconds = seconds
        self.turns = {predicts: _Turns() for predicts in (False, True)}  # a prediction waits for no upload

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            headers = Headers(scope=scope)
            if not (scope["method"] in ("GET", "HEAD") and _PUBLIC.fullmatch(scope["path"])):
                authorization = headers.get("authorization", "")
                if (
                    self.service.database.sqlite
                ):  # its readers never wait, and a thread costs more than the query
                    scope["key"] = self._authenticate(authorization)
                else:
                    scope["key"] = await run_in_threadpool(self._authenticate, authorization)
            turns = self.turns[scope["path"].endswith(("/predict", "/invocations"))]
            async with AsyncExitStack() as held:
                await self.app(scope, _limited(scope, headers, receive, lambda: turns.take(held)), reply)
        except Exception as error:
            if status:
                raise
            await to_problem(error)(scope, receive, reply)
        route = getattr(scope.get("route"), "path", "none")
        self.seconds.labels(route, status).observe(time.perf_counter() - started)
        if status >= 400:
            details = {
                "method": scope["method"],
                "route": route,
                "status": status,
                "client": (scope.get("client") or [None])[0],
            }
            log.info("request refused", extra={**details, "sensor": scope.get("path_params", {}).get("name")})

    def _authenticate(self, authorization: str) -> keys.Key:
        scheme, _, secret = authorization.partition(" ")
        detail = "send an API key in the header `Authorization: Bearer KEY`"
        if scheme.lower() == "bearer":
            with self.service.database.read() as connection:
                if key := keys.find(connection, secret.strip()):
                    return key
            detail = "this API key is unknown or revoked"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class _Turns:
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


def _limited(
    scope: Scope, headers: Headers, receive: Receive, turn: Callable[[], Awaitable[None]]
) -> Receive:
    limit = MAX_BODY_BYTES
    if not _TABLES.fullmatch(scope["path"]):
        # Every other body is JSON, whatever the client calls it: curl's default is a form.
        limit = MAX_JSON_BYTES
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
    size = int(headers.get("content-length", 0))
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise HTTPException(
                413, f"this call takes at most {limit >> 20} MiB; send large tables in several requests"
            )

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        before, received = received, received + len(message.get("body", b""))
        check(received)
        if before <= LARGE_BYTES < received:
            await turn()
        return message

    check(size)
    return counted
