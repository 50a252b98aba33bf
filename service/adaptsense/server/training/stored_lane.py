"""A stored lane as the step function uses it, for the length of one step."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from adaptsense.domain.data import Json
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import Deleted, Interrupted, reason_of
from adaptsense.domain.strategy import HISTORY_TRIALS, Found, SearchLog, Trial
from adaptsense.online.lane import INITIAL, Predicted, Version
from adaptsense.online.learner import Learner, with_references
from adaptsense.online.step import Outcome
from adaptsense.quality.watch import Notes
from adaptsense.server.context import Service
from adaptsense.server.training.latest_steps import LatestStep
from adaptsense.storage import lanes, searches, versions
from adaptsense.storage.database import Stored
from adaptsense.storage.record import Memo, StoredRecord, new_memo
from adaptsense.storage.sensors import Sensor

_CANCEL_POLL_SECONDS = 0.5


@dataclass
class StoredLane:
    service: Service
    sensor: Sensor
    stored: Stored  # its record in `lanes`, as it was loaded
    lagging: bool = False  # a later batch is waiting, or too many searches are
    skipped_search: bool = False
    memo: Memo = field(default_factory=new_memo)  # of its records
    _versions: dict[int, Version | None] = field(default_factory=dict)  # by number
    _numbers: dict[int, int | None] = field(default_factory=dict)  # by batch, the version through it
    _notes: dict[int, Mapping[str, Notes]] = field(default_factory=dict)  # by batch
    _found: dict[tuple[str, str, int], Found | None] = field(default_factory=dict)  # by `found`'s arguments

    @property
    def id(self) -> int:
        return int(self.stored.id)

    @property
    def name(self) -> str:
        return str(self.stored.strategy)

    @property
    def waits_for_searches(self) -> bool:
        return self.sensor.settings.search.trials is not None

    @property
    def learner(self) -> Learner:
        return Learner(self.service.strategy(self.name), self)

    def record(self, batch: int) -> StoredRecord:
        return StoredRecord(self.connect, self.sensor, batch, self.stored.revision, memo=self.memo)

    def resume(self) -> None:
        """Start from what this process kept of the lane's latest step, if it did."""
        if latest := self.service.latest.take(self.id, self.stored.through):
            self._notes[latest.batch] = latest.notes
            if latest.version:
                self._versions[latest.version.number] = latest.version

    def keep(self, batch: int, outcome: Outcome) -> None:
        """For `resume`, once the outcome is committed."""
        version = outcome.version or self._versions.get(self.stored.version)
        self.service.latest.keep(self.id, LatestStep(batch, version, outcome.notes))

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
        if number is not None and number not in self._versions:
            with self.connect() as connection:
                version = versions.get(connection, self.id, number)
            self._versions[number] = version and with_references(self.record(version.batch), version)
        return None if number is None else self._versions[number]

    def version(self, through: int) -> Version | None:
        if through == self.stored.through:
            return self.numbered(self.stored.version)
        if through not in self._numbers:
            with self.connect() as connection:
                self._numbers[through] = versions.number_through(connection, self.id, through)
        return self.numbered(self._numbers[through])

    def notes(self, batch: int) -> Mapping[str, Notes]:
        if batch not in self._notes:
            with self.connect() as connection:
                self._notes[batch] = lanes.notes(connection, self.id, batch)
        return self._notes[batch]

    def restore(self, version: Version, *, replacing: bool) -> None:
        if replacing:
            packed = versions.packed(version)
            with self.connect(write=True) as connection:
                self.service.sensors.lock(connection, self.sensor.name)
                versions.restore(connection, self.id, packed)
        self._versions[version.number] = version

    def predicted(self, batch: int) -> Predicted:
        with self.connect() as connection:
            return lanes.predicted(connection, self.id, batch)

    def found(self, owner: str, output: Output, *, before: int) -> Found | None:
        if before <= 0:
            return None
        if (key := (owner, output.name, before)) not in self._found:
            with self.connect() as connection:
                found = searches.latest_found(connection, self.sensor.id, owner, output.name, before=before)
            self._found[key] = found
            if found:  # a step asks for the same one again, by its batch
                self._found[owner, output.name, found.batch + 1] = found
        return self._found[key]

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
        self._found.clear()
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
