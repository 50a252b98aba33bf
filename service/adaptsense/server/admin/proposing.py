"""Changes that a key asks for. Under `approval` each is a proposal, until another admin key decides."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Busy, Conflict, Forbidden, NotFound
from adaptsense.domain.times import iso
from adaptsense.server.admin import pinning, revising
from adaptsense.server.admin.grounds import Grounds
from adaptsense.server.context import Service
from adaptsense.storage import audit, keys, proposals
from adaptsense.storage.database import Stored, now
from adaptsense.storage.keys import Key
from adaptsense.storage.sensors import Sensor

Kind = Literal["settings", "pin", "unpin"]
Status = Literal["pending", "approved", "rejected"]
MAX_PENDING = 100


@dataclass(frozen=True)
class Change:
    kind: Kind
    body: Json  # a merge patch, or the keywords of `pinning.pin`

    def make(self, service: Service, actor: str, name: str, grounds: Grounds) -> None:
        if self.kind == "settings":
            revising.change(service, actor, name, self.body, grounds)
        elif self.kind == "pin":
            pin = dict(self.body)
            pinning.pin(service, actor, name, pin.pop("strategy"), pin.pop("version"), **pin, grounds=grounds)
        else:
            pinning.unpin(service, actor, name, grounds)

    def try_out(self, service: Service, name: str) -> Json:
        if self.kind == "settings":
            return revising.try_out(service, name, self.body)
        return pinning.try_out(service, name, **self.body)


def submit(
    service: Service, key: Key, name: str, change: Change, reason: str, revision: int | None
) -> int | None:
    """Make the change or, under `approval`, return its proposal's number. Asking again gives the same."""
    grounds = Grounds(reason, revision, _unless_under_approval)
    with service.database.read() as connection:
        sensor = service.sensors.get(connection, name)
        grounds.check_revision(connection, sensor)
    if not sensor.settings.approval:
        change.make(service, key.actor, name, grounds)
        return None
    dry_run = change.try_out(service, name)
    if not dry_run["changes"]:
        return None
    asked: Json = {"actor": key.actor, "reason": reason, "kind": change.kind, "body": change.body}
    asked["basis"] = basis = _basis(sensor, change, names_revision=revision is not None)
    with service.database.write() as connection:
        locked = service.sensors.lock(connection, name)
        grounds.check_revision(connection, locked)
        if locked.id != sensor.id or _overtaken(_state(locked), basis):
            raise Busy("the sensor changed while this was tried out; send it again")
        waiting = proposals.newest(connection, sensor.id, status="pending", limit=MAX_PENDING)
        for other in waiting:
            if all(getattr(other, column) == value for column, value in asked.items()):
                return other.number
        if len(waiting) == MAX_PENDING:
            raise Conflict(f"{MAX_PENDING} proposals are pending; approve or reject some first")
        number = proposals.add(
            connection, sensor.id, key_name=key.name, revision=sensor.revision, dry_run=dry_run, **asked
        )
        audit.add(
            connection, key.actor, name, "propose", proposal=number, reason=reason, changes=dry_run["changes"]
        )
    return number


def approve(service: Service, key: Key, name: str, number: int, reason: str) -> None:
    """The change is made in its proposer's name. If it is refused, the proposal stays pending."""
    with service.database.read() as connection:
        proposal = _approvable(connection, service.sensors.get(connection, name), key, number)
    grounds = Grounds(proposal.reason, permit=partial(_approved, key, proposal, reason))
    Change(proposal.kind, proposal.body).make(service, proposal.actor, name, grounds)


def reject(service: Service, key: Key, name: str, number: int, reason: str) -> None:
    """Also the way for a proposer to withdraw it."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        _pending(connection, sensor, number)
        _decide(connection, sensor, key, number, "rejected", reason)


def listed(service: Service, name: str, status: Status | None, before: int | None, limit: int) -> list[Json]:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        found = proposals.newest(connection, sensor.id, status=status, before=before, limit=limit)
    state = _state(sensor)
    return [
        {
            "proposal": each.number,
            "time": iso(each.time),
            **{field: getattr(each, field) for field in ("actor", "reason", "kind", "body", "revision")},
            "status": each.status,
            "outdated": each.status == "pending" and bool(_overtaken(state, each.basis)),
            "dry_run": each.dry_run,
            "decision": each.decision,
        }
        for each in found
    ]


def _unless_under_approval(connection: Connection, sensor: Sensor) -> Json:
    if sensor.settings.approval:
        raise Busy("`approval` was switched on meanwhile; send the change again, to propose it")
    return {}


def _state(sensor: Sensor) -> Json:
    """All that a change can rest on. A pin makes no revision, so it counts as part of `serve`."""
    serving = {"serve": pinning.serving(sensor), "revision": sensor.revision}
    return sensor.settings.model_dump(mode="json") | serving


def _basis(sensor: Sensor, change: Change, *, names_revision: bool) -> Json:
    """What the change would overwrite, as it is now."""
    names = {"approval", *(change.body if change.kind == "settings" else ["serve"])}
    if "strategies" in names:  # dropping the lane that serves ends its pin
        names.add("serve")
    if names_revision:
        names.add("revision")
    return {name: value for name, value in _state(sensor).items() if name in names}


def _overtaken(state: Json, basis: Json) -> list[str]:
    return [name for name, value in basis.items() if state.get(name) != value]


def _pending(connection: Connection, sensor: Sensor, number: int) -> Stored:
    if (proposal := proposals.get(connection, sensor.id, number)) is None:
        raise NotFound(f"{sensor.name} has no proposal {number}")
    if proposal.status != "pending":
        raise Conflict(f"proposal {number} was {proposal.status} already, by {proposal.decision['actor']}")
    return proposal


def _approvable(connection: Connection, sensor: Sensor, key: Key, number: int) -> Stored:
    proposal = _pending(connection, sensor, number)
    if keys.same_name(key.name, proposal.key_name):
        raise Forbidden(
            f"{proposal.actor} made this proposal, so an admin key of another name must approve it"
        )
    if changed := _overtaken(_state(sensor), proposal.basis):
        raise Conflict(
            f"`{changed[0]}` has changed since proposal {number} was made, and approving it could undo that; "
            "reject it, and propose the change again"
        )
    return proposal


def _approved(key: Key, proposal: Stored, reason: str, connection: Connection, sensor: Sensor) -> Json:
    if sensor.id != proposal.sensor_id:
        raise NotFound(f"the sensor {sensor.name!r} was deleted")
    _approvable(connection, sensor, key, proposal.number)
    maker = _decide(connection, sensor, key, proposal.number, "approved", reason)["key_made_by"]
    return {"proposal": proposal.number, "approved_by": key.actor, "approving_key_made_by": maker}


def _decide(
    connection: Connection, sensor: Sensor, key: Key, number: int, status: Status, reason: str
) -> Json:
    detail = {"reason": reason, "key_made_by": keys.maker_of(connection, key)}
    proposals.decide(
        connection, sensor.id, number, status, {"actor": key.actor, "time": iso(now()), **detail}
    )
    action = "approve proposal" if status == "approved" else "reject proposal"
    audit.add(connection, key.actor, sensor.name, action, proposal=number, **detail)
    return detail
