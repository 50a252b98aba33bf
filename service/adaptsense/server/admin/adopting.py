"""Take on a sensor that another installation, or an earlier release, has stored."""

from sqlalchemy import Connection

from adaptsense.server.context import Service
from adaptsense.server.intake import served_errors
from adaptsense.server.training.scheduling import wake


def adopt(service: Service, connection: Connection, name: str) -> None:
    """Work out what that release did not keep, and set the lanes to work."""
    served_errors.total(connection, service.sensors.lock(connection, name))
    wake(service, connection, name)
