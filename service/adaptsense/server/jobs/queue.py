"""Open the service on its database, and queue jobs in the caller's transaction."""

import time
import uuid
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos._migration import ensure_dbos_schema, run_dbos_migrations
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import OperationalError

from adaptsense.domain.problems import BadInput
from adaptsense.models.weka.engine import Engine
from adaptsense.server.admin.adopting import adopt
from adaptsense.server.context import Queue, Service, Task
from adaptsense.settings import Installation
from adaptsense.storage import drafts, schema, sensors, spare_room
from adaptsense.storage.database import Database

APPLICATION = "adaptsense"
JOB_VERSION = "1"
"""Fixed across releases, or an upgrade would strand queued jobs. Jobs carry only ids."""
_MIGRATION_LOCK = 0x61646170
_DBOS_SCHEMA = "dbos"


class DurableJobs:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
        )

    def enqueue(self, connection: Connection, queue: Queue, task: Task, lane: int, *arguments: int) -> str:
        job = str(uuid.uuid4())
        options: EnqueueOptions = {
            "workflow_name": "run",
            "workflow_id": job,
            "queue_name": queue,
            "queue_partition_key": f"{task} {lane}",
            "app_version": JOB_VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, job, task, lane, *arguments)
        return job


def open_service(installation: Installation, *, upgrade: bool = False) -> Service:
    """An empty database gets its tables. An older one is migrated only with `upgrade`."""
    installation.make_home()
    database = Database(installation.url)
    spare_room.keep(database)
    try:
        _migrate(database, upgrade)
    except OperationalError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise BadInput(f"cannot open the database {database.url}: {cause}") from None
    drafts.tidy(database)
    engine = Engine(
        workers=installation.workers,
        heap_mb=installation.heap_mb,
        jars=installation.jars,
        home=installation.home / "weka",
        background=True,
    )
    service = Service(installation, database, DurableJobs(database), engine)
    if upgrade:  # a migration may leave work for the lanes
        with database.write() as connection:
            for name in sensors.names(connection):
                adopt(service, connection, name)
    return service


def _migrate(database: Database, upgrade: bool) -> None:
    with database.snapshot() as connection:
        current = schema.is_current(connection)
        empty = not inspect(connection).has_table("sensors")
    if not (empty or upgrade):
        if current:
            return
        raise BadInput("the database is from an older release; back it up, then run `adaptsense migrate`")
    if database.sqlite:
        DBOS.migrate(database.url.render_as_string(hide_password=False))
    with database.write() as connection:
        if not database.sqlite:
            _lock_migrations(connection)
            # The steps of `DBOS.migrate`, whose own connections and session lock cannot pass a pooler.
            ensure_dbos_schema(database.engine, _DBOS_SCHEMA)
            run_dbos_migrations(database.engine, _DBOS_SCHEMA, use_listen_notify=True)
        schema.upgrade(connection)


def _lock_migrations(connection: Connection) -> None:
    """Until the transaction ends.

    DBOS builds indexes concurrently, which waits for every open snapshot. A statement that blocks, is
    prepared or has a parameter would keep one open.
    """
    driver: Any = connection.connection.driver_connection
    attempt = f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})"
    while driver.execute(attempt, prepare=False).fetchone() != (True,):
        time.sleep(0.2)
