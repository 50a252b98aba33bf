"""What one process of the service holds."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Literal, Protocol, get_args

from sqlalchemy import Connection

from adaptsense.core.checks.watching import survey
from adaptsense.core.comparison import RecentLosses
from adaptsense.core.lane import Version
from adaptsense.core.problems import NotFound, UnreadableModel
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.strategy import Traits
from adaptsense.settings import Installation
from adaptsense.store import lanes, versions
from adaptsense.store.database import Database
from adaptsense.store.record import StoredRecord
from adaptsense.store.sensors import Sensors
from adaptsense.strategies import make_strategy
from adaptsense.weka.engine import Engine

Queue = Literal["steps", "refits", "searches"]
"""Quick steps, fits that may take seconds, and searches: none waits for a slower kind."""
Task = Literal["advance", "hurry", "score", "skip", "search", "refit", "apart"]
TASKS: tuple[Task, ...] = get_args(Task)
_SERVING_LANES, _COMPARED_SENSORS = 400, 400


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
        # Two for each lane: the one that serves, and one that somebody looks at.
        self._versions = lru_cache(_SERVING_LANES)(
            lambda lane: lru_cache(2)(partial(self._whole_version, lane))
        )

    def traits(self, strategy: str, settings: SensorSettings) -> Traits:
        """A plug-in that is broken or gone must hold up nothing else. Its own step records the error."""
        try:
            return self.strategy(strategy).traits(settings)
        except Exception:
            return Traits()

    def serving_version(self, lane: int, number: int) -> Version:
        """Raises UnreadableModel."""
        return self._versions(lane)(number)

    def forget_versions(self, lane: int) -> None:
        self._versions(lane).cache_clear()

    def close(self) -> None:
        self.engine.close()
        self.database.close()

    def _whole_version(self, lane: int, number: int) -> Version:
        with self.database.snapshot() as connection:
            version = versions.get(connection, lane, number, learning=False)
        if version is None or not version.whole:
            raise UnreadableModel(f"version {number} has no readable model")
        return (
            version if all(fit.watch.norms for fit in version.fits.values()) else self._checked(lane, version)
        )

    def _checked(self, lane: int, version: Version) -> Version:
        """A version without norms, as from release 0.1.0, is judged by them but keeps its own values."""
        with self.database.snapshot() as connection:
            if (stored := lanes.get(connection, lane)) is None:
                raise NotFound("the sensor was deleted")
            sensor, fits = self.sensors.get(connection, stored.sensor), dict(version.fits)
            record = StoredRecord(lambda: nullcontext(connection), sensor, version.batch)
            for output in (output for output in record.settings.outputs if output.name in fits):
                watch = survey(record, output, fits[output.name].through)
                watch = replace(watch, notes=replace(watch.notes, mends=False))
                fits[output.name] = replace(fits[output.name], watch=watch)
        return replace(version, fits=fits)
