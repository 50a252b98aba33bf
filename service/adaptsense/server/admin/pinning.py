"""Serve one version, whatever the lanes go on to make."""

from adaptsense.domain.problems import Conflict, NotFound
from adaptsense.server.admin.revising import add_revision
from adaptsense.server.context import Service
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import audit, lanes, sensors, versions


def pin(service: Service, actor: str, name: str, strategy: str | None, number: int) -> None:
    """Serve one version until it is unpinned. The lanes carry on."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        strategy = strategy or sensor.serve
        lane = lanes.of_sensor(connection, sensor.id).get(strategy)
        version = lane and versions.get(connection, lane.id, number)
        if lane is None or version is None:
            raise NotFound(f"{name} has no version {number} of {strategy!r}")
        if version.whole:
            if strategy != sensor.settings.serve:
                settings = sensor.settings.model_copy(update={"serve": strategy})
                add_revision(connection, actor, sensor, settings, sensor.schema)
            sensors.change(connection, sensor, serve=strategy, pinned=number)
            audit.add(connection, actor, name, "pin version", strategy=strategy, version=number)
            return
        ask_for_refit(service, connection, lane.id, number)
    raise Conflict(
        f"version {number} was pruned, and is now being refitted from its recipe; pin it again shortly"
    )


def unpin(service: Service, actor: str, name: str) -> None:
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        if sensor.pinned:
            sensors.change(connection, sensor, pinned=None)
            audit.add(connection, actor, name, "unpin version", strategy=sensor.serve, version=sensor.pinned)
