"""What a sensor's versions share. A part is known by the digest of its content, and never changes."""

import base64
import hashlib
import zlib
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, delete, insert, select

from adaptsense.storage.database import chunks
from adaptsense.storage.tables import lanes, parts

_OF_LANE = (
    parts.c.sensor_id == select(lanes.c.sensor_id).where(lanes.c.id == bindparam("lane")).scalar_subquery()
)
_WANTED = _OF_LANE & parts.c.digest.in_(bindparam("digests", expanding=True))
_STORED, _DATA = select(parts.c.digest).where(_WANTED), select(parts.c.digest, parts.c.data).where(_WANTED)


def digest_of(content: bytes) -> str:
    return base64.b64encode(hashlib.sha256(content).digest()[:12]).decode()


def add(
    connection: Connection, lane_id: int, contents: Mapping[str, bytes], *, template: bool = False
) -> None:
    """By digest. Those that are stored already cost nothing. The caller holds the sensor's lock."""
    stored = (
        set(connection.scalars(_STORED, {"lane": lane_id, "digests": list(contents)})) if contents else ()
    )
    for digest in contents.keys() - stored:
        owner = select(lanes.c.sensor_id).filter_by(id=lane_id).scalar_subquery()
        data = zlib.compress(contents[digest], 1)
        connection.execute(insert(parts).values(sensor_id=owner, digest=digest, template=template, data=data))


def get(connection: Connection, lane_id: int, digests: Collection[str]) -> dict[str, bytes]:
    """Compressed, and without those that are gone."""
    found = connection.execute(_DATA, {"lane": lane_id, "digests": list(digests)}) if digests else ()
    return {digest: data for digest, data in found}  # noqa: C416


def drop_unused(connection: Connection, sensor_id: int, used: set[str]) -> None:
    """Templates stay, as the recipes do."""
    mine = {"sensor_id": sensor_id, "template": False}
    for unused in chunks(sorted(set(connection.scalars(select(parts.c.digest).filter_by(**mine))) - used)):
        connection.execute(delete(parts).filter_by(**mine).where(parts.c.digest.in_(unused)))
