"""Which lanes get a job, and on which queue."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adaptsense.online.lane import INITIAL
from adaptsense.server.context import TASKS, Queue, Service, Task
from adaptsense.storage import lanes, searches, sensors
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

DIED = "its worker died each time that it was tried"


def wake(service: Service, connection: Connection, name: str) -> None:
    """As `give_jobs`, for a caller whose copy of the sensor is out of date."""
    give_jobs(service, connection, service.sensors.get(connection, name))


def give_jobs(service: Service, connection: Connection, sensor: Sensor) -> None:
    """Give a job to each of the sensor's lanes that has work and none. The caller holds the sensor's lock.

    A lane has one job at a time, which works for a short while and calls this again; so a long backlog
    costs the queue one entry, and sensors take turns. Lanes whose steps are quick share one job.
    """
    if not sensor.started:
        return
    all_lanes, shared = list(lanes.of_sensor(connection, sensor.id).values()), None
    sharing = [lane for lane in all_lanes if service.traits(lane.strategy, sensor.settings).initial]
    # One lane runs the initial search. Those that share it get no job until it is done.
    searched = any(lane.through >= 0 for lane in sharing)
    leader = None if searched else next((lane for lane in sharing if lane.job), next(iter(sharing), None))
    for lane in all_lanes:
        waits = leader is not None and lane in sharing and lane is not leader
        if lane.job is None and lane.through < sensor.batches and not waits:
            queue, task = _place(service, connection, sensor, lane, leads=lane is leader)
            job = (queue == "steps" and shared) or service.jobs.enqueue(connection, queue, task, lane.id)
            shared = job if queue == "steps" else shared
            lanes.change(connection, lane.id, job=job)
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
        job = service.jobs.enqueue(connection, "refits", "refit", lane_id, version)
        lanes.change(connection, lane_id, refit_job=job)


def release(service: Service, lane_id: int, job: str) -> None:
    """Note that a job has ended, however it did, and queue what remains to be done."""
    with service.database.write() as connection:
        if (lane := lanes.get(connection, lane_id)) is None:
            return
        service.sensors.lock(connection, lane.sensor)
        lanes.clear_job(connection, lane.sensor_id, job)
        wake(service, connection, lane.sensor)


def set_apart(service: Service, lane_id: int, job: str, task: Task, arguments: Sequence[int]) -> None:
    """The job's workers keep dying.

    Queue it to run in a process of its own, which shows if it is the cause.
    """
    with service.database.write() as connection:
        if (lane := lanes.get(connection, lane_id)) is None:
            return
        sensor = service.sensors.lock(connection, lane.sensor)
        # Lanes that share a job take their turns in this order.
        sharing = lanes.with_job(connection, lane_id, job)
        lane = next((each for each in sharing if each.through < sensor.batches), None) or (
            lanes.get(connection, lane_id) or lane
        )
        lanes.clear_job(connection, sensor.id, job)
        for column in ("job", "search_job", "refit_job"):
            if getattr(lane, column) == job:
                given = arguments if task == "apart" else (TASKS.index(task), *arguments)
                queue: Queue = "searches" if column == "search_job" else "refits"
                lanes.change(
                    connection,
                    lane.id,
                    **{column: service.jobs.enqueue(connection, queue, "apart", lane.id, *given)},
                )
        wake(service, connection, sensor.name)


def fail_searches(service: Service, lane_id: int, failure: str = DIED) -> None:
    """Fail the searches that the lane has begun or wants."""
    with service.database.write() as connection:
        if lane := lanes.get(connection, lane_id):
            service.sensors.lock(connection, lane.sensor)
            owners = [lane.strategy, *([INITIAL] if lane.through < 0 else [])]
            searches.fail_unfinished(connection, lane.sensor_id, owners, failure)
            lanes.change(connection, lane_id, wants_search=0)


def _place(
    service: Service, connection: Connection, sensor: Sensor, lane: Stored, *, leads: bool
) -> tuple[Queue, Task]:
    traits, search = service.traits(lane.strategy, sensor.settings), sensor.settings.search
    if leads:
        return ("searches" if search.tune else "refits"), "advance"
    if lane.through < 0:
        return ("refits" if traits.mends else "steps"), "advance"
    if traits.search != "never" and search.trials is not None:  # to be reproducible, it waits for searches
        return "searches", "advance"
    if traits.search == "each":
        crowded = lanes.count_searching(connection) > 2 * service.installation.searches
        return ("refits", "hurry") if crowded else ("searches", "advance")
    return ("refits" if traits.initial and not traits.incremental and traits.adapts else "steps"), "advance"
