"""A stored lane as the step function uses it, for the length of one step."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from adaptsense.core.checks.watch import Notes
from adaptsense.core.data import Json
from adaptsense.core.lane import INITIAL, Predicted, Version
from adaptsense.core.learner import Learner, with_references
from adaptsense.core.outputs import Output
from adaptsense.core.problems import Deleted, Interrupted, reason_of
from adaptsense.core.strategy import HISTORY_TRIALS, Found, SearchLog, Trial
from adaptsense.service.context import Service
from adaptsense.store import lanes, searches, versions
from adaptsense.store.database import Stored
from adaptsense.store.record import Memo, StoredRecord, new_memo
from adaptsense.store.sensors import Sensor

_CANCEL_POLL_SECONDS = 0.5


@dataclass
class StoredLane:
    service: Service
    sensor: Sensor
    id: int
    name: str
    revision: int = 1  # the one that added the lane
    lagging: bool = False  # a later batch is waiting, or too many searches are
    skipped_search: bool = False
    memo: Memo = field(default_factory=new_memo)  # of its records
    _numbers: dict[int, int | None] = field(default_factory=dict)  # by batch, the version through it
    _loaded: dict[int, Version | None] = field(default_factory=dict)

    @property
    def waits_for_searches(self) -> bool:
        return self.sensor.settings.search.trials is not None

    @property
    def learner(self) -> Learner:
        return Learner(self.service.strategy(self.name), self)

    def record(self, batch: int) -> StoredRecord:
        return StoredRecord(self.connect, self.sensor, batch, self.revision, memo=self.memo)

    @contextmanager
    def connect(self, *, write: bool = False) -> Iterator[Connection]:
        """Trouble with the database, or a deletion, interrupts a step. Neither is a strategy's failure."""
        database = self.service.database
        try:
            with database.write() if write else database.snapshot() as connection:
                if not lanes.exists(connection, self.id):
                    raise Deleted(f"the lane {self.name} of {self.sensor.name} was deleted")
                yield connection
        except SQLAlchemyError as error:
            raise Interrupted(f"the database failed: {error}") from error

    def numbered(self, number: int | None) -> Version | None:
        if number is not None and number not in self._loaded:
            with self.connect() as connection:
                version = versions.get(connection, self.id, number)
            self._loaded[number] = version and with_references(self.record(version.batch), version)
        return None if number is None else self._loaded[number]

    def version(self, through: int) -> Version | None:
        if through not in self._numbers:
            with self.connect() as connection:
                self._numbers[through] = versions.number_through(connection, self.id, through)
        return self.numbered(self._numbers[through])

    def notes(self, batch: int) -> Mapping[str, Notes]:
        with self.connect() as connection:
            return lanes.notes(connection, self.id, batch)

    def restore(self, version: Version, *, replacing: bool) -> None:
        if replacing:
            packed = versions.packed(version)
            with self.connect(write=True) as connection:
                self.service.sensors.lock(connection, self.sensor.name)
                versions.restore(connection, self.id, packed)
        self._loaded[version.number] = version

    def predicted(self, batch: int) -> Predicted:
        with self.connect() as connection:
            return lanes.predicted(connection, self.id, batch)

    def found(self, owner: str, output: Output, *, before: int) -> Found | None:
        with self.connect() as connection:
            return searches.latest_found(connection, self.sensor.id, owner, output.name, before=before)

    def search(
        self, owner: str, output: Output, batch: int, run: Callable[[SearchLog], Json]
    ) -> Found | None:
        identity = {"sensor_id": self.sensor.id, "owner": owner, "output": output.name, "batch": batch}
        with self.connect(write=True) as connection:
            search = searches.find(connection, **identity)
            if search is None and self.lagging and owner != INITIAL and not self.waits_for_searches:
                self.skipped_search = True
                return None
            search = search or searches.begin(connection, **identity)
        if search.finished is None:
            try:
                result = run(_Log(self, search))
            except Interrupted:
                raise
            except Exception as error:
                with self.connect(write=True) as connection:
                    searches.finish(connection, search.id, failure=reason_of(error))
                raise
            with self.connect(write=True) as connection:
                searches.finish(connection, search.id, result=result)
        found = self.found(owner, output, before=batch + 1)
        return found if found and found.batch == batch else None


def history_owners(service: Service, sensor: Sensor, owner: str) -> list[str]:
    """Whose trials make up an owner's search history."""
    inherits = owner != INITIAL and service.strategy(owner).traits(sensor.settings).initial
    return [INITIAL, owner] if inherits else [owner]


@dataclass
class _Log:
    lane: StoredLane
    search: Stored
    _cancelled: bool = False
    _asked: float = float("-inf")

    def history(self) -> Sequence[Trial]:
        search, owners = self.search, history_owners(self.lane.service, self.lane.sensor, self.search.owner)
        with self.lane.connect() as connection:
            return searches.history(
                connection, search.sensor_id, owners, search.output, before=search.id, limit=HISTORY_TRIALS
            )

    def resumed(self) -> Sequence[Trial]:
        with self.lane.connect() as connection:
            return searches.trials_of(connection, self.search.id)

    def record(self, trials: Sequence[Trial]) -> None:
        with self.lane.connect(write=True) as connection:
            searches.add_trials(connection, self.search.id, trials)

    def cancelled(self) -> bool:
        if not self._cancelled and time.monotonic() - self._asked > _CANCEL_POLL_SECONDS:
            with self.lane.connect() as connection:
                self._cancelled = searches.is_cancelled(connection, self.search.id)
            self._asked = time.monotonic()
        return self._cancelled
