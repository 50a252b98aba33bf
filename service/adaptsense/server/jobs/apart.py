"""Run a job whose workers keep dying in a child process.

Workers may be killed from outside, and then a job must be tried until it is done. Only a child that keeps
dying while its worker lives shows that the job itself is the cause.
"""

import logging
import os
import subprocess
import sys
import threading

from adaptsense import logs
from adaptsense.domain.problems import Interrupted
from adaptsense.server.context import TASKS, Service, Task
from adaptsense.server.jobs.queue import open_service
from adaptsense.server.training import tasks
from adaptsense.server.training.scheduling import fail_searches
from adaptsense.settings import installation

log = logging.getLogger(__name__)

_TRIES = 5


def run_apart(service: Service, job: str, lane: int, place: int, *arguments: int) -> None:
    """`place` is the task's in TASKS. A step that kills is only scored or, if that kills too, passed over."""
    if _survives(job, task := TASKS[place], lane, *arguments):
        return
    log.error("giving up a job that kills its process", extra={"task": task, "lane": lane})
    if task != "refit":
        fail_searches(service, lane)
    if task in ("search", "refit"):
        tasks.give_up(service, job, lane, task)
    elif not _survives(job, "score", lane):
        tasks.run(service, job, "skip", lane)


def _survives(job: str, task: Task, *numbers: int) -> bool:
    command = [sys.executable, "-P", "-m", __name__, job, task, *map(str, numbers)]
    for _ in range(_TRIES):
        with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
            if (code := child.wait()) == os.EX_TEMPFAIL:
                raise Interrupted("a job failed in its own process, and will be queued again")
        if not code:
            return True
    return False


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(os.EX_TEMPFAIL)


def _child(job: str, task: str, *numbers: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        logs.configure((site := installation()).log_level)
        tasks.run(open_service(site), job, TASKS[TASKS.index(task)], *map(int, numbers))
    except Exception:
        log.exception("a job failed")
        os._exit(os.EX_TEMPFAIL)
    os._exit(0)


if __name__ == "__main__":
    _child(*sys.argv[1:])
