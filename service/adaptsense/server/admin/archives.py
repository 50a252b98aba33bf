"""Backups and exports.

Either is one SQLite file with the service's own tables, whichever database it came from. So the same
migrations that open an old database open an old archive.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DatabaseError

from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.server.admin.adopting import adopt
from adaptsense.server.context import Service
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import audit, keys, schema, sensors, tables
from adaptsense.storage.copying import copy_sensor, copy_table
from adaptsense.storage.database import Database


def back_up(service: Service, path: Path) -> list[str]:
    """Everything as of one moment, while the service runs. Returns the sensors' names."""
    with _new_archive(path) as archive, service.database.snapshot() as connection:
        return _copy_all(connection, archive)


def restore(service: Service, actor: str, path: Path) -> list[str]:
    with _opened_archive(service, path) as archive, service.database.write() as connection:
        if sensors.names(connection) or keys.every(connection):
            raise Conflict(
                "restore needs an empty database; set a new ADAPTSENSE_HOME or ADAPTSENSE_DATABASE_URL"
            )
        names = _copy_all(archive, connection)
        audit.add(connection, actor, None, "restore backup", file=path.name)
        for name in names:
            adopt(service, connection, name)
    return names


def export_sensor(service: Service, name: str, path: Path) -> None:
    """Data and recipes, but no fitted model and no key."""
    with _new_archive(path) as archive, service.database.snapshot() as connection:
        service.sensors.get(connection, name)
        copy_sensor(connection, archive, name, name, models=False)
        copy_table(connection, archive, tables.audit, {"sensor": name}, {})


def save_sensor(service: Service, name: str, path: Path) -> None:
    """An export with its models, in place of any file that is there."""
    with _new_archive(path, overwrite=True) as archive, service.database.snapshot() as connection:
        copy_sensor(connection, archive, name, name, models=True)
        copy_table(connection, archive, tables.audit, {"sensor": name}, {})


def import_sensor(
    service: Service, actor: str, path: Path, new_name: str | None, *, models: bool = False
) -> str:
    """The service never takes `models` from the file: workers refit them from their recipes."""
    with _opened_archive(service, path) as archive, service.database.write() as connection:
        names = sensors.names(archive)
        if len(names) != 1:
            raise BadInput(
                f"{path} holds {len(names)} sensors, and import takes one; use restore for a backup"
            )
        name = new_name or names[0]
        if name in sensors.names(connection):
            raise Conflict(f"a sensor named {name!r} exists already; give another with --name")
        copy_sensor(archive, connection, names[0], name, models=models)
        copy_table(archive, connection, tables.audit, {"sensor": names[0]}, {"sensor": name})
        audit.add(connection, actor, name, "import sensor", file=path.name)
        sensor = service.sensors.get(connection, name)
        if sensor.version:
            ask_for_refit(service, connection, sensor.lane, sensor.version)
        adopt(service, connection, name)
    return name


def _copy_all(source: Connection, target: Connection) -> list[str]:
    names = sensors.names(source)
    for name in names:
        copy_sensor(source, target, name, name, models=True)
    for table in (tables.keys, tables.audit):
        copy_table(source, target, table, {}, {})
    return names


@contextmanager
def _new_archive(path: Path, *, overwrite: bool = False) -> Iterator[Connection]:
    """The file appears whole or not at all."""
    if path.exists() and not overwrite:
        raise Conflict(f"{path} exists already; give a new file name")
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "archive"
        with closing(Database(f"sqlite:///{draft}")) as database, database.write() as connection:
            schema.upgrade(connection)
            yield connection
        draft.replace(path)


@contextmanager
def _opened_archive(service: Service, path: Path) -> Iterator[Connection]:
    """A migrated copy, so that the user's file stays as it is."""
    with TemporaryDirectory(dir=service.installation.home) as folder:
        copy = shutil.copyfile(path, Path(folder) / "archive")
        with closing(Database(f"sqlite:///{copy}")) as database:
            try:
                with database.write() as connection:
                    sound = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
                    if sound := sound and inspect(connection).has_table("sensors"):
                        schema.upgrade(connection)
            except DatabaseError:
                sound = False
            if not sound:
                raise BadInput(f"{path} is damaged, or is no backup or export of adaptsense")
            with database.read() as connection:
                yield connection
