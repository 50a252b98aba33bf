"""The application."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from adaptsense.domain.data import Json
from adaptsense.online.strategies import NAMES
from adaptsense.server.api import problems
from adaptsense.server.api.common import Reply
from adaptsense.server.api.gate import Gate
from adaptsense.server.api.metrics import make_registry
from adaptsense.server.api.routes import (
    connectors,
    dashboard,
    exports,
    forecasts,
    insight,
    models,
    onboarding,
    proposals,
    sensors,
    site,
    system,
    tables,
)
from adaptsense.server.context import Service

REQUEST_THREADS = 24
"""Each may hold two database connections, which the pool allows for."""


def make_app(service: Service) -> FastAPI:
    def warm() -> None:
        """So that the first prediction waits neither for imports nor for the JVM."""
        for name in NAMES:
            service.strategy(name)
        service.engine.healthy()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = REQUEST_THREADS
        threading.Thread(target=warm, daemon=True).start()
        yield

    app = FastAPI(
        lifespan=lifespan,
        title="adaptsense",
        version=version("adaptsense"),
        summary="Adaptive soft sensors",
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        docs_url=None,
        redoc_url=None,
        default_response_class=Reply,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.registry, seconds = make_registry(service)
    app.add_middleware(GZipMiddleware, minimum_size=8192, compresslevel=1)
    app.add_middleware(Gate, service=service, seconds=seconds)
    problems.install(app)
    for module in (
        tables,
        sensors,
        proposals,
        connectors,
        onboarding,
        exports,
        models,
        insight,
        site,
        forecasts,
        system,
        dashboard,
    ):
        for router in module.routers:
            app.include_router(router)
    app.openapi = cache(partial(_with_key, app.openapi))  # type: ignore[method-assign]
    return app


def _with_key(describe: Callable[[], Json]) -> Json:
    """The gate checks keys before FastAPI sees a request, so the OpenAPI document has to be told
    about them.
    """
    document = describe()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"key": []}]}
