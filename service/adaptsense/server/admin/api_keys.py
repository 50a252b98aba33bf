"""Create, list and revoke API keys."""

import logging
import secrets

from sqlalchemy.exc import IntegrityError

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict, NotFound
from adaptsense.domain.times import iso
from adaptsense.server.context import Service
from adaptsense.storage import audit, keys

log = logging.getLogger(__name__)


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
            key = keys.add(connection, secret, "admin", "admin", None)
            audit.add(
                connection, "first start", None, "create key", id=key.id, name=key.name, scope=key.scope
            )
    except IntegrityError:  # another process stored the same key at the same moment
        return None
    return None if given else secret


def create(service: Service, actor: str, name: str, scope: keys.Scope, sensor: str | None) -> Json:
    secret = new_secret()
    with service.database.write() as connection:
        if sensor is not None:
            service.sensors.lock(connection, sensor)  # a key for a misspelt name would open nothing
        key = keys.add(connection, secret, name, scope, sensor)
        audit.add(connection, actor, sensor, "create key", id=key.id, name=name, scope=scope)
    return {**vars(key), "key": secret}


def every(service: Service) -> list[Json]:
    with service.database.read() as connection:
        return [
            {**key._asdict(), "created": iso(key.created), "revoked": iso(key.revoked)}
            for key in keys.every(connection)
        ]


def revoke(service: Service, actor: str, key_id: int) -> None:
    with service.database.write() as connection:
        admins = [
            key.id
            for key in keys.every(connection)
            if (key.scope, key.sensor, key.revoked) == ("admin", None, None)
        ]
        if admins == [key_id]:
            raise Conflict("this is the last admin key; create another before you revoke it")
        if not keys.revoke(connection, id=key_id):
            raise NotFound(f"there is no key {key_id} in use")
        audit.add(connection, actor, None, "revoke key", id=key_id)
