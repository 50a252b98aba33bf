"""What one process of the service holds."""

from functools import cache, lru_cache
from typing import Literal, Protocol

from sqlalchemy import Connection

from adaptsense.core.lane import Version
from adaptsense.core.problems import UnreadableModel
from adaptsense.settings import Installation
from adaptsense.store import versions
from adaptsense.store.database import Database
from adaptsense.store.sensors import Sensors
from adaptsense.strategies import make_strategy
from adaptsense.weka.engine import Engine

Queue = Literal["steps", "searches"]
Task = Literal["advance", "search", "refit"]
_SERVING_VERSIONS = 128


class Jobs(Protocol):
    def enqueue(self, connection: Connection, queue: Queue, task: Task, lane: int, *arguments: int) -> str:
        """Queue a job if the transaction commits, and return its id."""


class Service:
    def __init__(self, installation: Installation, database: Database, jobs: Jobs, engine: Engine) -> None:
        self.installation = installation
        self.database = database
        self.jobs = jobs
        self.engine = engine
        self.sensors = Sensors()
        self.strategy = cache(lambda name: make_strategy(name, engine))
        self.serving_version = lru_cache(_SERVING_VERSIONS)(self._whole_version)

    def close(self) -> None:
        self.engine.close()
        self.database.close()

    def _whole_version(self, lane: int, number: int) -> Version:
        with self.database.read() as connection:
            version = versions.get(connection, lane, number)
        if version is None or not version.whole:
            raise UnreadableModel(f"version {number} has no readable model")
        return version
