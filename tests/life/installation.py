"""Two API processes and a worker on one real database, all inside this process, so that a seed replays.

A killed process fails at some statement and at every later one, which is all that its database sees of a
`kill -9`. tests/chaos.py kills real processes.
"""

import asyncio
import itertools
import sqlite3
from collections import deque
from contextlib import suppress

import httpx
from sqlalchemy import event

from adaptsense.server.admin import api_keys, archives
from adaptsense.server.api.app import make_app
from adaptsense.server.context import Service
from adaptsense.server.training import tasks
from adaptsense.settings import Installation as Settings
from adaptsense.storage import schema, workers
from adaptsense.storage.database import Database

KEY = "key-for-a-life"
_MOST_TRIES = 3  # of a job that raises, before it counts as stuck


class Killed(BaseException):
    """No handler of the product's may catch it."""


class Process:
    def __init__(self, settings, queue, engine):
        self.service = Service(settings, Database(settings.url, durable=False), queue, engine)
        self.statements_left = None  # until it is killed
        self.inserts_left = None  # until the disk is full
        self._client = None
        event.listen(self.service.database.engine, "before_cursor_execute", self._before_statement)
        queue.follow(self.service.database)

    def _before_statement(self, connection, cursor, statement, *_):
        if self.statements_left is not None:
            self.statements_left -= 1
            if self.statements_left < 0:
                raise Killed
        if self.inserts_left is not None and statement.lstrip().startswith("INSERT"):
            self.inserts_left -= 1
            if self.inserts_left < 0:
                cursor.execute("PRAGMA max_page_count = 1")

    @property
    def client(self):
        if self._client is None:
            transport = httpx.ASGITransport(make_app(self.service))
            headers = {"Authorization": f"Bearer {KEY}"}
            self._client = httpx.AsyncClient(transport=transport, base_url="http://life", headers=headers)
        return self._client


class Queue:
    """Like the durable one, it gets a job only if the job's transaction commits."""

    def __init__(self):
        self.jobs, self._numbers = deque(), itertools.count()

    def follow(self, database):
        event.listen(database.engine, "commit", lambda c: self.jobs.extend(c.info.pop("jobs", ())))
        event.listen(database.engine, "rollback", lambda c: c.invalidated or c.info.pop("jobs", ()))

    def enqueue(self, connection, queue, task, *arguments):
        job = f"job {next(self._numbers)}"
        connection.info.setdefault("jobs", []).append((job, task, arguments))
        return job


class Installation:
    def __init__(self, home, database_url, engine):
        self._settings = Settings(home=home, database_url=database_url, api_key=KEY)
        self._settings.make_home()
        self._engine, self._queue, self._loop = engine, Queue(), asyncio.new_event_loop()
        self.processes = {role: self._start() for role in ("api", "other api", "worker")}
        with self.worker.database.write() as connection:
            schema.upgrade(connection)
        api_keys.ensure_first_key(self.worker)

    def _start(self):
        return Process(self._settings, self._queue, self._engine)

    @property
    def worker(self):
        return self.processes["worker"].service

    def restart(self, role):
        self.processes[role].service.database.close()
        self.processes[role] = self._start()

    def request(self, role, method, path, **options):
        """The reply, or None if the process was killed first."""
        try:
            return self._loop.run_until_complete(self.processes[role].client.request(method, path, **options))
        except (Killed, BaseExceptionGroup, sqlite3.Error):
            if self.processes[role].statements_left is None:
                raise
            self.restart(role)
            return None

    def work(self):
        """Run all jobs. One that keeps raising is dropped, and so leaves its lane behind."""
        while self._queue.jobs:
            job, task, arguments = self._queue.jobs.popleft()
            for _ in range(_MOST_TRIES):
                try:
                    with suppress(Exception):
                        tasks.run(self.worker, job, task, *arguments)
                        break
                except Killed:
                    self.restart("worker")

    def beat(self):
        with self.worker.database.write() as connection:
            workers.beat(connection, "worker")

    def prune(self, name):
        tasks.prune(self.worker, name)

    def export_and_import(self, name):
        path = self._settings.home / "moved.export"
        archives.export_sensor(self.worker, name, path)
        assert self.request("api", "DELETE", f"/v1/sensors/{name}").is_success
        archives.import_sensor(self.worker, "life", path, None)
        path.unlink()

    def close(self):
        for process in self.processes.values():
            process.service.database.close()
        self._loop.close()
