"""Serve one version, whatever the lanes go on to make."""

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Conflict, NotFound
from adaptsense.server.admin.grounds import NO_GROUNDS, Grounds
from adaptsense.server.admin.revising import add_revision
from adaptsense.server.context import Service
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import audit, lanes, sensors, versions
from adaptsense.storage.sensors import Sensor


def pin(
    service: Service,
    actor: str,
    name: str,
    strategy: str | None,
    number: int,
    *,
    grounds: Grounds = NO_GROUNDS,
) -> None:
    """Serve one version until it is unpinned. The lanes carry on."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        strategy = strategy or sensor.serve
        lane_id, whole = _find(connection, sensor, strategy, number)
        if whole:
            record = grounds.admit(connection, sensor)
            if strategy != sensor.settings.serve:
                settings = sensor.settings.model_copy(update={"serve": strategy})
                add_revision(connection, actor, sensor, settings, sensor.schema, record)
            sensors.change(connection, sensor, serve=strategy, pinned=number)
            audit.add(connection, actor, name, "pin version", strategy=strategy, version=number, **record)
            return
        ask_for_refit(service, connection, lane_id, number)
    raise Conflict(
        f"version {number} was pruned, and is now being refitted from its recipe; pin it again shortly"
    )


def unpin(service: Service, actor: str, name: str, grounds: Grounds = NO_GROUNDS) -> None:
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        record = grounds.admit(connection, sensor)
        if sensor.pinned:
            sensors.change(connection, sensor, pinned=None)
            audit.add(
                connection,
                actor,
                name,
                "unpin version",
                strategy=sensor.serve,
                version=sensor.pinned,
                **record,
            )


def serving(sensor: Sensor) -> Json:
    """What a pin decides. Without one, `version` is None."""
    return {"strategy": sensor.serve, "version": sensor.pinned}


def try_out(service: Service, name: str, strategy: str | None = None, version: int | None = None) -> Json:
    """What pinning that version would do or, without one, unpinning. It has the form of a patch's dry run."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        before, after = serving(sensor), {"strategy": strategy or sensor.serve, "version": version}
        whole = version is None or _find(connection, sensor, strategy or sensor.serve, version)[1]
    chosen = f"Version {version}" if version else "The latest version"
    present = f"version {sensor.version} of {sensor.serve}"
    notes = [f"{chosen} of {after['strategy']} would serve, in place of {present}."]
    if not whole:
        notes.append("It was pruned. The first attempt has it refitted, and a second one then pins it.")
    return {
        "changes": {} if before == after else {"pin": {"from": before, "to": after}},
        "rebuilds": False,
        "tags": {"added": [], "removed": []},
        "rows": None,
        "labels": {},
        "notes": notes,
    }


def _find(connection: Connection, sensor: Sensor, strategy: str, number: int) -> tuple[int, bool]:
    """The id of the version's lane, and whether the version still has its model."""
    lane = lanes.of_sensor(connection, sensor.id).get(strategy)
    version = lane and versions.get(connection, lane.id, number)
    if lane is None or version is None:
        raise NotFound(f"{sensor.name} has no version {number} of {strategy!r}")
    return lane.id, version.whole
