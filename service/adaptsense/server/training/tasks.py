"""What workers do. Any task may run twice, or be killed at any point."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count

import numpy as np

from adaptsense.domain.data import DAY, Rows, Window
from adaptsense.domain.problems import UnreadableModel
from adaptsense.online.document import Score
from adaptsense.online.lane import Version
from adaptsense.online.metrics import Tally
from adaptsense.online.step import Outcome, passed_over, skipped, step
from adaptsense.server.context import Service, Task
from adaptsense.server.queries.backlog import ADAPTATION
from adaptsense.server.queries.errors import keep_comparison, refresh_comparison
from adaptsense.server.training.scheduling import DIED, fail_searches, release
from adaptsense.server.training.setbacks import failure_of, record_failure, recorded
from adaptsense.server.training.stored_lane import StoredLane
from adaptsense.storage import audit, codec, lanes, replies, sensors, versions
from adaptsense.storage.database import now
from adaptsense.storage.record import StoredRecord, new_memo

log = logging.getLogger(__name__)

REPLY_DAYS = 7
_TURN_SECONDS = 1.0


def run(service: Service, job: str, task: Task, lane_id: int, *arguments: int) -> None:
    """An error becomes a recorded failure. What gets out is an interruption, and the job must run again.

    Whatever goes wrong because the lane was deleted meanwhile is no error.
    """
    try:
        if task == "search":
            search(service, job, lane_id)
        elif task == "refit":
            refit(service, job, lane_id, *arguments)
        else:
            advance(service, job, lane_id, task)
    except Exception:
        with service.database.read() as connection:
            if lanes.exists(connection, lane_id):
                raise


def advance(service: Service, job: str, lane_id: int, task: Task = "advance") -> None:
    """Take the job's lanes through their next batches, for one turn.

    "hurry" skips their searches. "score" takes one step without learning, and "skip" without predicting
    either.
    """
    turn_ends, lane = time.monotonic() + _TURN_SECONDS, None
    for round_ in count():
        behind = False
        for lane in _load_round(service, lane_id, job):
            if (batch := lane.stored.through + 1) > lane.sensor.batches:
                continue
            if round_ and time.monotonic() > turn_ends:
                break
            lane.lagging = batch < lane.sensor.batches or task == "hurry"
            _take_step(lane, batch, task)
            # After the history, the lane may belong on another queue, and others may wait for its search.
            behind |= 0 < batch < lane.sensor.batches
        if not behind or task not in ("advance", "hurry") or time.monotonic() > turn_ends:
            break
    if lane:
        with recorded(lane, "comparing the strategies") as failed:
            refresh_comparison(service, lane.sensor.name)
        if failed:
            keep_comparison(service, lane.sensor.name)
    release(service, lane_id, job)


def _load_round(service: Service, lane_id: int, job: str) -> list[StoredLane]:
    """The job's lanes, each for one step. They share what they read, and most of it is read here at once."""
    memo = new_memo()
    with service.database.snapshot() as connection:
        if not (found := lanes.with_job(connection, lane_id, job)):
            return []
        sensor = service.sensors.get(connection, found[0].sensor)
        if 0 < (batch := found[0].through + 1) <= sensor.batches:
            with suppress(Exception):  # the step meets the same error, and records it
                StoredRecord(lambda: nullcontext(connection), sensor, batch, memo=memo).preload()
    return [StoredLane(service, sensor, stored, memo=memo) for stored in found]


def _take_step(lane: StoredLane, batch: int, task: Task) -> None:
    """Store as much of the step as can be done. What is not learnt now is learnt with the next batch."""
    ways: list[Callable[[], Outcome]] = [
        lambda: _step(lane, batch, adapt=True),
        lambda: _step(lane, batch, adapt=False),
        lambda: skipped(lane, lane.record(batch)),
    ]
    failures = []
    lane.resume()
    if task == "score":
        ways, failures = ways[1:], [f"{ADAPTATION} failed: {DIED}"]
    elif task == "skip":
        ways, failures = ways[2:], [f"the batch was passed over: {DIED}"]
    for way in ways:
        try:
            return _commit(lane, batch, way(), failures)
        except Exception as error:
            failures = [*failures, failure_of(lane, ADAPTATION, error)][:1]
    return _commit(lane, batch, passed_over(batch), failures)


def _step(lane: StoredLane, batch: int, *, adapt: bool) -> Outcome:
    record, strategy = lane.record(batch), lane.service.strategy(lane.name)
    may_search = not batch or lane.waits_for_searches or strategy.traits(record.settings).search == "each"
    with nullcontext() if may_search else lane.service.engine.precedence.urgent():
        return step(strategy, lane, record, adapt=adapt and not (batch and record.stored.paused))


def search(service: Service, job: str, lane_id: int) -> None:
    """Run the background search that one of the lane's versions asked for."""
    if (lane := _load(service, lane_id)) is None:
        return
    wanted, failures = lane.stored.wants_search, []
    for output in lane.sensor.settings.outputs:
        with recorded(lane, f"the search for {output.name}") as failed:
            _search(lane, wanted, output.name)
        failures += failed
    if failures:
        fail_searches(service, lane_id, failures[0])
    with service.database.write() as connection:
        lanes.search_done(connection, lane_id, wanted)
    release(service, lane_id, job)


def _search(lane: StoredLane, number: int, name: str) -> None:
    if version := lane.numbered(number or None):
        record = lane.record(version.batch)
        for output in (output for output in record.settings.outputs if output.name == name):
            version = version if version.whole else lane.learner.refit(record, version)
            lane.learner.search_in_background(record, output, version)


def refit(service: Service, job: str, lane_id: int, number: int) -> None:
    """Refit a version from its recipe, unless it predicts as it is."""
    if (lane := _load(service, lane_id)) is None:
        return
    with recorded(lane, f"refitting version {number}"):
        if (version := lane.numbered(number)) and not _predicts(lane, version):
            lane.learner.refit(lane.record(version.batch), replace(version, whole=False))
            with service.database.write() as connection:
                detail = {"strategy": lane.name, "version": number}
                audit.add(connection, "worker", lane.sensor.name, "refit version", **detail)
    release(service, lane_id, job)


def give_up(service: Service, job: str, lane_id: int, work: str) -> None:
    """End a search or a refit that kills its process."""
    if lane := _load(service, lane_id):
        record_failure(lane, f"the {work} failed: {DIED}")
    release(service, lane_id, job)


def _predicts(lane: StoredLane, version: Version) -> bool:
    blank = np.full((1, len(lane.record(version.batch).tags)), np.nan)
    first = np.zeros(1, dtype=np.int64)
    window = Window(Rows(first, first, blank, np.ones(1, dtype=bool)), first)
    try:
        for fit in version.fits.values() if version.whole else ():
            lane.service.strategy(lane.name).predict(fit.model, window)
    except UnreadableModel:
        return False
    return version.whole


def prune(service: Service, name: str) -> None:
    """Drop the models that no late label should need, and old replies. Rows, labels and recipes stay."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        replies.prune(connection, sensor.id, before=now() - REPLY_DAYS * DAY)
        cutoff = now() - int(sensor.settings.keep_days * DAY)
        pruned = {
            strategy: versions.prune(
                connection,
                lane.id,
                replaced_before=cutoff,
                pinned=sensor.pinned if lane.id == sensor.lane else None,
            )
            for strategy, lane in lanes.of_sensor(connection, sensor.id).items()
        }
        if any(pruned.values()):
            versions.drop_unused_parts(connection, sensor.id)
            audit.add(connection, "worker", name, "prune models", versions=pruned)


def _load(service: Service, lane_id: int) -> StoredLane | None:
    """None once the lane is deleted."""
    with service.database.snapshot() as connection:
        if (stored := lanes.get(connection, lane_id)) is None:
            return None
        return StoredLane(service, service.sensors.get(connection, stored.sensor), stored)


def _commit(lane: StoredLane, batch: int, outcome: Outcome, earlier_failures: list[str]) -> None:
    """Store version, scores and progress together, unless another run of this step got there first."""
    version, failures = outcome.version, [*earlier_failures, *outcome.failures]
    number = version.number if version else lane.stored.version
    score = Score(batch, outcome.tallies[batch], number, failures, lane.skipped_search)
    rescored = {earlier: tally for earlier, tally in outcome.tallies.items() if earlier != batch}
    packed, predicted = version and versions.packed(version), lanes.pack_predicted(outcome.predicted)
    changes = {"version": number, "total": codec.dump(codec.load(Tally, lane.stored.total) + score.tally)}
    if version and not lane.waits_for_searches and any(f.model.wants_search for f in version.fits.values()):
        changes["wants_search"] = number
    # A step in a pause has not tried to adapt, so it does not show that a failure is over.
    if failures or not lane.record(batch).stored.paused:
        changes["failure"] = next(iter(failures), None)
    with lane.service.database.write() as connection:
        sensor = lane.service.sensors.lock(connection, lane.sensor.name)
        if not lanes.advance(connection, lane.id, batch, len(failures), **changes):
            return
        cursor = sensor.cursor + 1
        lanes.add_score(connection, lane.id, score, predicted, outcome.notes, cursor)
        if rescored:
            lanes.rescore(connection, lane.id, rescored, cursor)
            lanes.change(connection, lane.id, total=codec.dump(lanes.total(connection, lane.id)))
        if packed:
            versions.add(connection, lane.id, packed)
        sensors.change(connection, sensor, cursor=cursor)
    lane.keep(batch, outcome)
    log.info(
        "step done", extra={"sensor": sensor.name, "strategy": lane.name, "batch": batch, "version": number}
    )
