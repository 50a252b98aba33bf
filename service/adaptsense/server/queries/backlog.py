"""Whether lanes keep up with their batches, and why not."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.quality.lab import LabState
from adaptsense.server.context import Service
from adaptsense.storage import batches, codec, lanes, revisions
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

ADAPTATION = "adaptation"
"""What failures and interruptions call a lane's step."""


def interruption(troubles: Json | None, lane: Stored) -> str | None:
    """Why the lane's next step is being tried again, if it is."""
    noted = (troubles or {}).get("interrupted", {}).get(lane.strategy, {}).get(ADAPTATION)
    return noted["reason"] if noted and noted["through"] == lane.through else None


def behind_since(connection: Connection, sensor: Sensor, lane: Stored) -> int | None:
    """The wall clock's time since which the lane's next step could have been taken, if it has one."""
    if not sensor.started or lane.through >= sensor.batches:
        return None
    awaited = (batches.get(connection, sensor.id, number) for number in {0, lane.through + 1})
    added = revisions.time_of(connection, sensor.id, lane.revision) if lane.revision > 1 else 0
    return max([added, *(batch.received for batch in awaited if batch)])


@dataclass(frozen=True)
class Unlearnt:
    """Lab results have come that the serving model should have learnt, and has not."""

    lab: LabState  # as the model last heard from it. Where that lab counts as silent, learning has stopped
    reason: str


def unlearnt(
    service: Service, connection: Connection, sensor: Sensor, fitted: Mapping[str, int]
) -> dict[str, Unlearnt]:
    """By output. `fitted` gives the batch at which each serving model was made.

    A pin, a pause and a strategy that never adapts are somebody's choice, and no stall. But a pause does
    not end a run of failures. A lane that is up to date costs no query.
    """
    behind = sensor.through < sensor.batches and not sensor.settings.paused
    if sensor.pinned or not (behind or sensor.failure):
        return {}

    def work() -> dict[str, Unlearnt]:
        if not service.traits(sensor.serve, sensor.settings).adapts:
            return {}
        sound, found = lanes.last_sound_step(connection, sensor.lane, sensor.id), {}
        cause = "keeps failing" if sensor.failure else "is behind"
        for output, made in fitted.items():
            batch = batches.get(connection, sensor.id, max(sound, made))
            then, lab = codec.lab_of(batch and batch.lab, output), codec.lab_of(sensor.lab, output)
            if then and lab and lab.latest > then.latest:
                reason = f"the model for {output} has stopped learning: its training {cause}"
                found[output] = Unlearnt(then, reason)
        return found

    state = sensor.lane, sensor.through, sensor.failure, sensor.batches
    return sensor.definition.remembered("unlearnt", state, work)
