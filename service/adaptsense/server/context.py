"""What one process of the service holds."""

import threading
from contextlib import nullcontext
from functools import cache, lru_cache
from typing import Literal, Protocol, get_args
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from adaptsense.domain.problems import NotFound, UnreadableModel
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Traits
from adaptsense.models.weka.engine import Engine
from adaptsense.online.comparison import RecentLosses
from adaptsense.online.lane import Version
from adaptsense.online.learner import with_references
from adaptsense.online.strategies import make_strategy
from adaptsense.server.training.latest_steps import LatestSteps
from adaptsense.settings import Installation
from adaptsense.storage import lanes, versions
from adaptsense.storage.database import Database
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensors

Queue = Literal["steps", "refits", "searches"]
"""Quick steps, fits that may take seconds, and searches: none waits for a slower kind."""
Task = Literal["advance", "hurry", "score", "skip", "search", "refit", "apart"]
TASKS: tuple[Task, ...] = get_args(Task)
_OPEN_VERSIONS = 32  # besides the one that each sensor keeps for serving
_COMPARED_SENSORS = 1200  # each takes up to 320 kB for one target


class Jobs(Protocol):
    def enqueue(self, connection: Connection, queue: Queue, task: Task, lane: int, *arguments: int) -> str:
        """Queue a job if the transaction commits, and return its id."""


class Service:
    def __init__(self, installation: Installation, database: Database, jobs: Jobs, engine: Engine) -> None:
        self.installation = installation
        self.database = database
        self.jobs = jobs
        self.engine = engine
        self.sensors = Sensors(database)
        self.strategy = cache(lambda name: make_strategy(name, engine))
        self.losses = lru_cache(_COMPARED_SENSORS)(lambda lanes: RecentLosses())
        self.version = lru_cache(_OPEN_VERSIONS)(self._whole_version)
        """By lane and number. Raises UnreadableModel."""
        self.latest = LatestSteps()
        self.answering = WeakValueDictionary[str, threading.Lock]()
        """By sensor, the lock that lets one request at a time be predicted."""

    def traits(self, strategy: str, settings: SensorSettings) -> Traits:
        """A plug-in that is broken or gone must hold up nothing else. Its own step records the error."""
        try:
            return self.strategy(strategy).traits(settings)
        except Exception:
            return Traits()

    def forget_versions(self) -> None:
        self.version.cache_clear()

    def close(self) -> None:
        self.engine.close()
        self.database.close()

    def _whole_version(self, lane: int, number: int) -> Version:
        with self.database.snapshot() as connection:
            version = versions.get(connection, lane, number, learning=False)
            if version is None or not version.whole:
                raise UnreadableModel(f"version {number} has no readable model")
            if all(fit.watch.reference for fit in version.fits.values()):
                return version
            if (stored := lanes.get(connection, lane)) is None:
                raise NotFound("the sensor was deleted")
            sensor = self.sensors.get(connection, stored.sensor)
            record = StoredRecord(lambda: nullcontext(connection), sensor, version.batch, stored.revision)
            return with_references(record, version)
