"""On what grounds a change is made: its reason, the revision that it was made from, and its approval."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Conflict
from adaptsense.storage import revisions
from adaptsense.storage.sensors import Sensor


@dataclass(frozen=True)
class Grounds:
    reason: str = ""
    revision: int | None = None
    permit: Callable[[Connection, Sensor], Json] | None = None
    """Runs in the change's transaction, under the sensor's lock. It refuses, or says who approved.

    Only the library, which has no keys, changes a sensor without one.
    """

    def check_revision(self, connection: Connection, sensor: Sensor) -> None:
        if self.revision not in (None, sensor.revision):
            (latest,) = revisions.newest(connection, sensor.id, before=None, limit=1)
            raise Conflict(
                f"this change was made from revision {self.revision}, but {latest.actor} has made revision "
                f"{sensor.revision}; read the sensor again, and make the change from there"
            )

    def admit(self, connection: Connection, sensor: Sensor) -> Json:
        """Call it just before storing the change. Returns what the revision and the audit log record."""
        self.check_revision(connection, sensor)
        approval = self.permit(connection, sensor) if self.permit else {}
        return ({"reason": self.reason} if self.reason else {}) | approval


NO_GROUNDS = Grounds()


def refuse_under_approval(sensor: Sensor, action: str, instead: str = "") -> None:
    """For what cannot be proposed."""
    if sensor.settings.approval:
        raise Conflict(
            f"{sensor.name} is under `approval`, so one key cannot {action}; "
            f"propose {instead and f'{instead}, or '}to switch `approval` off first"
        )
