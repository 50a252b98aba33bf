"""Create, list and revoke API keys."""

import logging
import secrets
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Annotated

from pydantic import Field
from sqlalchemy.exc import IntegrityError

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict, NotFound
from adaptsense.domain.settings.duration import Duration
from adaptsense.domain.times import iso, micros, microseconds
from adaptsense.server.context import Service
from adaptsense.storage import audit, keys
from adaptsense.storage.database import now

log = logging.getLogger(__name__)

Expiry = Annotated[Duration | datetime, Field(union_mode="left_to_right")]
"""How long from now, or a time, which is in UTC unless it names a zone."""


def new_secret() -> str:
    return "as_" + secrets.token_urlsafe(32)


def ensure_first_key(service: Service) -> str | None:
    """Give a database its first admin key. Returns the key if it was made here, to be shown once."""
    given = service.installation.api_key
    secret = given.get_secret_value().strip() if given else new_secret()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise BadInput("ADAPTSENSE_API_KEY must be printable ASCII, since it travels in a header")
    try:
        with service.database.write() as connection:
            if any(key.scope == "admin" and key.sensor is None for key in keys.every(connection)):
                if given and keys.find(connection, secret) is None:
                    log.warning(
                        "ADAPTSENSE_API_KEY is read only at the first start; use `adaptsense keys create`"
                    )
                return None
            live, names = keys.lock_live(connection), (f"admin {n}" if n > 1 else "admin" for n in count(1))
            name = next(name for name in names if not any(keys.same_name(name, key.name) for key in live))
            key = keys.add(connection, secret, name, "admin", None, made_by="first start")
            audit.add(
                connection, "first start", None, "create key", id=key.id, name=key.name, scope=key.scope
            )
    except IntegrityError:  # another process stored the same key at the same moment
        return None
    return None if given else secret


def create(
    service: Service,
    actor: str,
    name: str,
    scope: keys.Scope,
    sensor: str | None,
    expires: Expiry | None = None,
) -> Json:
    secret, end = new_secret(), None if expires is None else _end(expires)
    with service.database.write() as connection:
        if sensor is not None:
            service.sensors.lock(connection, sensor)  # a key for a misspelt name would open nothing
        for other in keys.lock_live(connection):
            if keys.same_name(name, other.name):
                raise Conflict(
                    f"key {other.id} is named {other.name!r}; choose another name, or revoke it first"
                )
        key = keys.add(connection, secret, name, scope, sensor, made_by=actor, expires=end)
        audit.add(
            connection, actor, sensor, "create key", id=key.id, name=name, scope=scope, expires=iso(end)
        )
    return {**vars(key), "expires": iso(end), "key": secret}


def _end(expires: Expiry) -> int:
    if isinstance(expires, timedelta):
        end = now() + microseconds(expires)
    else:
        end = micros(expires if expires.tzinfo else expires.replace(tzinfo=UTC))
    if not now() < end < micros(datetime(9999, 1, 1, tzinfo=UTC)):
        raise BadInput("`expires` must lie in the future, and before the year 9999")
    return end


def every(service: Service) -> list[Json]:
    with service.database.read() as connection:
        return [
            {
                **key._asdict(),
                "created": iso(key.created),
                "expires": iso(key.expires),
                "revoked": iso(key.revoked),
            }
            for key in keys.every(connection)
        ]


def revoke(service: Service, actor: str, key_id: int) -> None:
    with service.database.write() as connection:
        admins = [key.id for key in keys.lock_live(connection) if (key.scope, key.sensor) == ("admin", None)]
        if admins == [key_id]:
            raise Conflict("this is the last admin key; create another before you revoke it")
        if not keys.revoke(connection, id=key_id):
            raise NotFound(f"there is no key {key_id} in use")
        audit.add(connection, actor, None, "revoke key", id=key_id)
