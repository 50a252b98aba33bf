"""Keys, the audit log, metrics and health."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Field
from sqlalchemy import select

from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.sensor import NAME_PATTERN
from adaptsense.server.admin import api_keys
from adaptsense.server.api.common import Before, Limit, Number, Reply, example, key_of, router, service_of
from adaptsense.server.api.problems import problem
from adaptsense.server.api.replies.system import AuditLog, CreatedKey, Health, KeyIdentity, KeyList
from adaptsense.server.context import Service
from adaptsense.server.queries import model_history
from adaptsense.storage.keys import Scope

anyone = router("read", "system", filters_itself=True)
read = router("read", "system")
admin = router("admin", "system")
public = APIRouter(tags=["system"])
routers = (anyone, read, admin, public)


class NewKey(Settings):
    model_config = example(name="historian", scope="write")

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,100}$")
    scope: Scope = "read"
    sensor: str | None = Field(None, pattern=NAME_PATTERN)
    """The only sensor that the key opens."""
    expires: api_keys.Expiry | None = None
    """When it stops working: a time, or a duration from now such as `90d`."""


@admin.post("/v1/keys", status_code=201, response_model=CreatedKey)
def create_key(request: Request, key: NewKey) -> Response:
    """The reply holds the key, which cannot be read again."""
    created = api_keys.create(
        service_of(request), key_of(request).actor, key.name, key.scope, key.sensor, key.expires
    )
    return Reply(created, 201, {"Cache-Control": "no-store"})


@admin.get("/v1/keys", response_model=KeyList)
def list_keys(request: Request) -> Response:
    """Names and scopes, revoked and expired keys included."""
    return Reply({"keys": api_keys.every(service_of(request))})


@anyone.get("/v1/whoami", response_model=KeyIdentity)
def get_own_key(request: Request) -> Response:
    """The name and scope of the key that asks."""
    return Reply(key_of(request))


@admin.delete("/v1/keys/{id}", status_code=204)
def revoke_key(request: Request, id: Number) -> None:
    """It stops working at once."""
    api_keys.revoke(service_of(request), key_of(request).actor, id)


@admin.get("/v1/audit", response_model=AuditLog)
def get_audit(request: Request, before: Before = None, limit: Limit = 100) -> Response:
    """Every change, newest first."""
    return Reply({"entries": model_history.audit_log(service_of(request), None, before, limit)})


@read.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


@public.get("/health/live", openapi_extra={"security": []}, response_model=Health)
async def live() -> Response:
    """The process answers."""
    return Reply({"status": "live"})


@public.get(
    "/health/ready",
    openapi_extra={"security": []},
    responses={503: {"description": "Not ready"}},
    response_model=Health,
)
async def ready(request: Request) -> Response:
    """The database answers, and the JVM that predicts is running."""
    # Not on one of the requests' threads, which may all be waiting for SQLite's writer.
    return await asyncio.to_thread(_readiness, service_of(request))


def _readiness(service: Service) -> Response:
    with service.database.read() as connection:
        connection.execute(select(1))
    return (
        Reply({"status": "ready"})
        if service.engine.healthy()
        else problem(503, "the JVM does not start; the log has the cause")
    )
