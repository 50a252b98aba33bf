"""Which lanes get a job, and on which queue."""

from sqlalchemy import Connection

from adaptsense.service.context import Queue, Service
from adaptsense.store import lanes, sensors
from adaptsense.store.database import Stored
from adaptsense.store.sensors import Sensor


def wake(service: Service, connection: Connection, name: str) -> None:
    """Give a job to each of the sensor's lanes that has work and none. The caller holds the sensor's lock.

    A lane has one job at a time, which works for a short while and calls this again; so a long backlog
    costs the queue one entry, and sensors take turns.
    """
    sensor = service.sensors.get(connection, name)
    if not sensor.started:
        return
    all_lanes = list(lanes.of_sensor(connection, sensor.id).values())
    sharing = [lane for lane in all_lanes if service.strategy(lane.strategy).traits(sensor.settings).initial]
    # One lane runs the initial search. Those that share it get no job until it is done.
    searched = any(lane.through >= 0 for lane in sharing)
    leader = None if searched else next((lane for lane in sharing if lane.job), next(iter(sharing), None))
    for lane in all_lanes:
        waits = leader is not None and lane in sharing and lane is not leader
        if lane.job is None and lane.through < sensor.batches and not waits:
            queue = "searches" if lane is leader else _queue(service, sensor, lane)
            lanes.change(connection, lane.id, job=service.jobs.enqueue(connection, queue, "advance", lane.id))
        if lane.wants_search and lane.search_job is None:
            job = service.jobs.enqueue(connection, "searches", "search", lane.id)
            lanes.change(connection, lane.id, search_job=job)
    if all(lane.through == sensor.batches and lane.job is None for lane in all_lanes):
        (compared,) = sensors.details(connection, sensor, "compared")
        if compared != sensor.batches:
            first = all_lanes[0].id
            lanes.change(connection, first, job=service.jobs.enqueue(connection, "steps", "advance", first))


def ask_for_refit(service: Service, connection: Connection, lane_id: int, version: int) -> None:
    """A lane has one refit in the queue at a time. The caller holds the sensor's lock."""
    lane = lanes.get(connection, lane_id)
    if lane is not None and lane.refit_job is None:
        lanes.change(
            connection,
            lane_id,
            refit_job=service.jobs.enqueue(connection, "steps", "refit", lane_id, version),
        )


def release(service: Service, lane_id: int, job: str) -> None:
    """Note that a lane's job has ended, however it did, and queue what remains to be done."""
    with service.database.write() as connection:
        if (lane := lanes.get(connection, lane_id)) is None:
            return
        service.sensors.lock(connection, lane.sensor)
        lanes.clear_job(connection, lane_id, job)
        wake(service, connection, lane.sensor)


def _queue(service: Service, sensor: Sensor, lane: Stored) -> Queue:
    search = service.strategy(lane.strategy).traits(sensor.settings).search
    searches_in_step = search == "each" or (
        search == "background" and sensor.settings.search.trials is not None
    )
    return "searches" if searches_in_step and lane.through >= 0 else "steps"
