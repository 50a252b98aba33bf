"""The service inside the caller's process: a private file for its data, and jobs that run when asked."""

import logging
import shutil
import tempfile
import uuid
from collections import deque
from pathlib import Path

from sqlalchemy import Connection

from adaptsense.library.threads import one_thread
from adaptsense.models.weka.engine import Engine
from adaptsense.server.context import Queue, Service, Task
from adaptsense.server.training import tasks
from adaptsense.server.training.setbacks import TryAgain
from adaptsense.settings import installation
from adaptsense.storage import schema
from adaptsense.storage.database import Database
from adaptsense.support import forks


class Local:
    def __init__(self) -> None:
        logging.getLogger("adaptsense").addHandler(logging.NullHandler())  # the errors list failures
        home = Path(tempfile.mkdtemp(prefix="adaptsense-"))
        site = installation().model_copy(update={"home": home, "database_url": None})
        database = Database(site.url, durable=False)
        engine = Engine(workers=site.workers, heap_mb=site.heap_mb, jars=site.jars)
        self.jobs = _Jobs()
        self.service = Service(site, database, self.jobs, engine)
        self.close = forks.finalize(self, _close, self.service, home)
        with database.write() as connection:
            schema.upgrade(connection)

    def work(self, *, searches: bool = False) -> None:
        """Run the waiting jobs. Background searches wait until `searches`, when their results are wanted."""
        jobs = self.jobs
        while queue := jobs.steps or (jobs.searches if searches else None):
            job, task, lane, arguments = queued = queue.popleft()
            try:
                with one_thread():
                    tasks.run(self.service, job, task, lane, *arguments)
            except TryAgain:
                queue.appendleft(queued)
            except BaseException:  # as for a full disk or the keyboard's interrupt: the next call carries on
                queue.appendleft(queued)
                raise


class _Jobs:
    def __init__(self) -> None:
        self.steps, self.searches = (deque[tuple[str, Task, int, tuple[int, ...]]]() for _ in range(2))

    def enqueue(self, connection: Connection, queue: Queue, task: Task, lane: int, *arguments: int) -> str:
        job = str(uuid.uuid4())
        (self.searches if task == "search" else self.steps).append((job, task, lane, arguments))
        return job


def _close(service: Service, home: Path) -> None:
    service.close()
    shutil.rmtree(home, ignore_errors=True)
