"""What every request passes before any route: the key, the limits on size, its turn, and the timing."""

import logging
import re
import time
from contextlib import AsyncExitStack

from prometheus_client import Histogram
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adaptsense.server.api.forwarding import restore_address
from adaptsense.server.api.problems import to_problem
from adaptsense.server.api.turns import Turns
from adaptsense.server.context import Service
from adaptsense.storage import keys
from adaptsense.tables.ingest.limits import MAX_BODY_BYTES

log = logging.getLogger(__name__)

MAX_JSON_BYTES = 1 << 20
_PUBLIC = re.compile(r"/|/health/(live|ready)|/static/.+|/docs|/openapi\.json|/favicon\.ico")
_TABLES = re.compile(
    r"/v1/(inspect|onboard)|/endpoints/[^/]+/invocations|"
    r"/v1/sensors/[^/]+/(history|predict|labels|batches|invocations|rows)"
)
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]


class Gate:
    """Whatever path is not listed as public needs a key, so a new route is closed by default."""

    def __init__(self, app: ASGIApp, service: Service, seconds: Histogram) -> None:
        self.app = app
        self.service = service
        self.seconds = seconds
        self.turns = Turns()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status, turns = time.perf_counter(), 0, AsyncExitStack()

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
                await turns.aclose()  # a client that is slow to read keeps nobody waiting
            await send(message)

        try:
            headers = Headers(scope=scope)
            if not (scope["method"] in ("GET", "HEAD") and _PUBLIC.fullmatch(scope["path"])):
                authorization = headers.get("authorization", "")
                # SQLite's readers never wait, and a thread would cost more than the query.
                if self.service.database.sqlite:
                    scope["key"] = self._authenticate(authorization)
                else:
                    scope["key"] = await run_in_threadpool(self._authenticate, authorization)
            table = bool(_TABLES.fullmatch(scope["path"]))
            limited = _limited(scope, headers, receive, table=table)
            async with turns:
                in_turn = await self.turns.taken(scope, limited, turns, table=table)
                restore_address(scope, headers)  # only now, since all above goes by the path without a prefix
                await self.app(scope, in_turn, reply)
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
            detail = "this API key is unknown or revoked, or has expired"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _limited(scope: Scope, headers: Headers, receive: Receive, *, table: bool) -> Receive:
    limit = MAX_BODY_BYTES
    if not table:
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
        received += len(message.get("body", b""))
        check(received)
        return message

    check(size)
    return counted
