"""Keep each connector's latest report on its health."""

from adaptsense.domain.connector_health import ConnectorHealth
from adaptsense.domain.data import Json
from adaptsense.domain.problems import NotFound
from adaptsense.server.context import Service
from adaptsense.storage import audit, sensors
from adaptsense.storage.database import now

MOST_CONNECTORS = 10
"""Of a sensor. Beyond that, the one that was silent for longest is forgotten."""


def report(service: Service, name: str, connector: str, health: ConnectorHealth) -> None:
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        troubles = sensors.troubles_of(connection, sensor)
        reports: Json = troubles.get("connectors", {}) | {connector: health.model_dump() | {"heard": now()}}
        latest = sorted(reports.items(), key=lambda item: item[1]["heard"])[-MOST_CONNECTORS:]
        sensors.change(connection, sensor, troubles=troubles | {"connectors": dict(latest)})


def forget(service: Service, actor: str, name: str, connector: str) -> None:
    """For one that is gone for good. One that still runs returns with its next report."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        troubles = sensors.troubles_of(connection, sensor)
        if (gone := troubles.get("connectors", {}).pop(connector, None)) is None:
            raise NotFound(f"no connector with that id has reported for {name}; the sensor lists them")
        sensors.change(connection, sensor, troubles=troubles)
        audit.add(connection, actor, name, "forget connector", connector=gone["name"])
