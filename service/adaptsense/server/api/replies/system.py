"""Keys, the audit log and health."""

from datetime import datetime
from typing import Any, Literal

from adaptsense.server.api.replies import ReplyModel
from adaptsense.storage.keys import Scope


class KeyIdentity(ReplyModel):
    id: int
    name: str
    scope: Scope
    sensor: str | None


class CreatedKey(KeyIdentity):
    expires: datetime | None
    key: str


class ListedKey(KeyIdentity):
    created: datetime
    made_by: str | None
    expires: datetime | None
    revoked: datetime | None


class KeyList(ReplyModel):
    keys: list[ListedKey]


class AuditEntry(ReplyModel):
    id: int
    time: datetime
    actor: str
    sensor: str | None
    action: str
    detail: dict[str, Any]


class AuditLog(ReplyModel):
    entries: list[AuditEntry]


class Health(ReplyModel):
    status: Literal["live", "ready"]
