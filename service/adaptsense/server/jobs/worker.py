"""Run jobs, take over those of dead workers, and tidy up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from adaptsense.domain.problems import NotFound
from adaptsense.server.context import Service, Task
from adaptsense.server.jobs.apart import run_apart
from adaptsense.server.jobs.queue import APPLICATION, JOB_VERSION
from adaptsense.server.training import tasks
from adaptsense.server.training.scheduling import release, set_apart
from adaptsense.storage import lanes, sensors, workers

log = logging.getLogger(__name__)

STEP_THREADS, REFIT_THREADS = 3, 2
DEATHS = 4
"""Of its workers, after which a job runs in a process of its own."""
_LOOK_SECONDS, _POLL_SECONDS = 0.1, 10.0  # our own look for work is far cheaper than the queues' poll
_IDLE_AFTER, _IDLE_LOOK_SECONDS = 5.0, 0.4  # after that many seconds without a job, it looks less often
_REST_SECONDS = 60  # after which idle fitting and searching JVMs end, and give their memory back
_BEAT_SECONDS = 2.0
_EXHAUSTED = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
_PRUNE_SECONDS = 3600.0


def work(service: Service, worker: str, stop: threading.Event) -> None:
    """Work until `stop` is set. The caller then ends the process, and unfinished jobs are retried."""

    @DBOS.step()
    def run_task(job: str, task: Task, *arguments: int) -> None:
        if task == "apart":
            run_apart(service, job, *arguments)
        else:
            tasks.run(service, job, task, *arguments)

    @DBOS.workflow(name="run", max_recovery_attempts=DEATHS - 1)
    def run(job: str, task: Task, *arguments: int) -> None:
        run_task(job, task, *arguments)

    def beat() -> None:
        with service.database.write() as connection:
            workers.beat(connection, worker)

    beat()
    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": service.database.url.render_as_string(hide_password=False),
            "system_database_engine": service.database.engine,
            "application_version": JOB_VERSION,
            "executor_id": worker,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "use_listen_notify": False,  # no job waits for a message, and LISTEN cannot pass a pooler
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    queues = {"steps": STEP_THREADS, "refits": REFIT_THREADS, "searches": service.installation.searches}
    for queue, threads in queues.items():
        DBOS.register_queue(
            queue, worker_concurrency=threads, partition_concurrency=1, polling_interval_sec=_POLL_SECONDS
        )
    worked = threading.Event()
    worked.set()
    last_job = time.monotonic()

    def look() -> None:
        nonlocal last_job
        if time.monotonic() - last_job > _IDLE_AFTER:
            stop.wait(_IDLE_LOOK_SECONDS - _LOOK_SECONDS)
        with service.database.read() as connection:
            if not lanes.any_job(connection):
                return
        last_job = time.monotonic()
        worked.set()
        for queue in queues:
            DBOS.wake_queue(queue)

    def tidy() -> None:
        if worked.is_set():
            worked.clear()
            _take_over(service, worker)
        service.engine.rest(_REST_SECONDS)

    chores = [
        (look, _LOOK_SECONDS),
        (beat, _BEAT_SECONDS),
        (tidy, _BEAT_SECONDS),
        (lambda: _prune(service), _PRUNE_SECONDS),
    ]
    for chore, seconds in chores:
        threading.Thread(target=_repeat, args=(chore, seconds, stop), daemon=True).start()
    log.info("worker started", extra={"worker": worker})
    stop.wait()
    retire(service, worker)


def retire(service: Service, worker: str) -> None:
    """Let others take over a worker's jobs now, not once its heartbeat has aged."""
    try:
        with service.database.write() as connection:
            workers.forget(connection, worker)
    except Exception as error:
        log.warning("could not retire the worker: %s", error)


def _repeat(chore: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            chore()
        except Exception as error:
            log.warning("a chore failed, and will be tried again: %s", error)
        stop.wait(seconds)


def _take_over(service: Service, me: str) -> None:
    """Recover dead workers' jobs, replace those that ended in an error, and delete finished ones.

    Lanes are read before jobs: a job that is then not active ended without releasing its lane, or has
    released it since, and releasing twice is harmless.
    """
    with service.database.read() as connection:
        busy = lanes.with_jobs(connection)
    active = DBOS.list_workflows(status=["ENQUEUED", "PENDING"], load_input=False, load_output=False)
    with service.database.read() as connection:
        alive = workers.alive(connection) | {me}
    if dead := {job.executor_id for job in active if job.status == "PENDING" and job.executor_id} - alive:
        log.warning("taking over jobs", extra={"dead_workers": sorted(dead)})
        DBOS.recover_workflows(sorted(dead))
    active_ids = {job.workflow_id for job in active}
    for job in DBOS.list_workflows(status=_EXHAUSTED, load_output=False):
        _, task, lane_id, *arguments = job.input["args"] if job.input else ()
        log.warning("setting apart a job whose workers keep dying", extra={"task": task, "lane": lane_id})
        set_apart(service, lane_id, job.workflow_id, task, arguments)
        DBOS.delete_workflow(job.workflow_id)
    for lane in busy:
        for job in {lane.job, lane.search_job, lane.refit_job} - active_ids - {None}:
            release(service, lane.id, job)
    ended = ["SUCCESS", "ERROR", "CANCELLED"]
    if finished := DBOS.list_workflows(status=ended, limit=2000, load_input=False, load_output=False):
        DBOS.delete_workflows([job.workflow_id for job in finished])


def _prune(service: Service) -> None:
    with service.database.read() as connection:
        names = sensors.names(connection)
    for name in names:
        with suppress(NotFound):
            tasks.prune(service, name)
        time.sleep(0.05)  # leaves the database to requests in between
