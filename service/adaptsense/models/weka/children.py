"""Child processes that hold a JVM, and pools that share them fairly."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Failure, Interrupted
from adaptsense.models.weka import wire
from adaptsense.models.weka.wire import Arrays
from adaptsense.support.threads import ONE_THREAD

_TICK = 0.05  # seconds between two looks at a caller's `stop`
_GRACE = 1.5  # an interrupted child has this long to answer: about what a new one would cost
_START_SECONDS = 300
_ATTEMPTS = 10
_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT}


class _Killed(Exception):
    """The child was ended from outside."""


class Child:
    """One process, for one caller at a time. Only `kill` may be called from another thread."""

    def __init__(self, setup: Json, home: Path | None) -> None:
        if home:
            home.mkdir(parents=True, exist_ok=True)
        self._home = tempfile.mkdtemp(prefix="adaptsense-weka-", dir=home.resolve() if home else None)
        (requests, self._requests), (self._replies, replies), (lifeline, self._lifeline) = (
            Pipe(duplex=False) for _ in range(3)
        )
        with requests, replies, lifeline:
            theirs = [end.fileno() for end in (requests, replies, lifeline)]
            arguments = [json.dumps(setup | {"home": self._home}), *map(str, theirs)]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "adaptsense.models.weka.main", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=theirs,
                env=os.environ | ONE_THREAD | {"WEKA_HOME": self._home, "MALLOC_ARENA_MAX": "2"},
                process_group=0,
            )
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self.ready = self._decomposes = False
        self._number = 0

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._home, ignore_errors=True)

    def wait_until_ready(self, stop: threading.Event | None = None) -> None:
        if self.ready:
            return
        if not self._answers(_START_SECONDS, stop):
            if stop and stop.is_set():
                raise Failure("stopped", "WEKA was still starting")
            self.kill()
            raise RuntimeError(f"WEKA did not start within {_START_SECONDS} s")
        with self._watching():
            wire.receive(self._replies)
        self.ready = True

    def ask(
        self, request: Json, arrays: Arrays, seconds: float, stop: threading.Event | None
    ) -> tuple[Json, Arrays]:
        """At the deadline or on `stop` the child is interrupted, and killed if that does not help."""
        self.wait_until_ready(stop)
        if request.get("decomposes") and not self._decomposes:
            # Importing scikit-learn can take longer than a trial may, so it is a request of its own.
            self._decomposes = True
            self.ask({"action": "import"}, {}, _START_SECONDS, None)
        self._number += 1
        with self._watching():
            wire.send(self._requests, request | {"number": self._number, "seconds": seconds}, arrays)
            if not self._answers(seconds, stop):
                self._lifeline.send_bytes(b"%d" % self._number)
                if not self._answers(_GRACE, None):
                    self.kill()
                    message = "it ran out of time, and had to be killed"
                    return {"failure": "too slow", "message": message, "seconds": seconds + _GRACE}, {}
            return wire.receive(self._replies)

    def _answers(self, seconds: float, stop: threading.Event | None) -> bool:
        deadline = time.monotonic() + seconds
        while not self._poll.poll(1000 * max(0, min(_TICK, deadline - time.monotonic()))):
            if time.monotonic() >= deadline or (stop and stop.is_set()):
                return False
        return True

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE)
            self.kill()
            code = self.process.returncode
            if code in _FROM_OUTSIDE:
                raise _Killed from None
            if not self.ready:
                raise RuntimeError(f"WEKA could not start (exit code {code}); see standard error") from None
            raise Failure("failed", f"WEKA's process ended with exit code {code}") from None
        except BaseException:
            self.kill()  # its reply would be taken for the next caller's
            raise


class ChildPool:
    """Up to `size` children, started when needed. Callers are served in order of arrival. Thread-safe."""

    def __init__(self, size: int, setup: Json, home: Path | None) -> None:
        self._setup, self._home = setup, home
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._children: list[Child | None] = [None] * size
        self._free = list(range(size))  # the last was used most recently, and is the warmest
        self._closed, self._used = False, 0.0

    @property
    def pids(self) -> list[int]:
        return [child.process.pid for child in self._children if child and child.alive]

    def call(
        self,
        request: Json,
        arrays: Arrays,
        *,
        seconds: float,
        cached: Arrays | None = None,
        stop: threading.Event | None = None,
    ) -> tuple[float, Arrays]:
        """The seconds that the work took, and its result. `cached` is sent only to a child that lacks it.

        Waiting for a child and starting it do not count towards `seconds`. Raises Failure or Interrupted.
        """
        for _ in range(_ATTEMPTS):
            with suppress(_Killed), self._child(stop) as child:
                reply, result = child.ask(request, arrays, seconds, stop)
                if "unknown" in reply:
                    reply, result = child.ask(request, {**arrays, **(cached or {})}, seconds, stop)
                if "failure" in reply:
                    status = "stopped" if stop and stop.is_set() else reply["failure"]
                    raise Failure(status, reply["message"], reply["seconds"])
                return reply["seconds"], result
        raise Interrupted(f"WEKA's process was killed {_ATTEMPTS} times in a row")

    def warm(self) -> None:
        """Return once a child is ready."""
        for _ in range(_ATTEMPTS):
            if any(child and child.ready and child.alive for child in self._children):
                return
            with suppress(_Killed), self._child(None) as child:
                child.wait_until_ready()
        raise Interrupted(f"WEKA's process was killed {_ATTEMPTS} times in a row")

    def rest(self, seconds: float) -> None:
        """End the children if none has been used for so long."""
        with self._changed:
            if len(self._free) == len(self._children) and time.monotonic() - self._used > seconds:
                for child in filter(None, self._children):
                    child.kill()
                self._children = [None] * len(self._children)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for child in filter(None, self._children):
            child.kill()

    @contextmanager
    def _child(self, stop: threading.Event | None) -> Iterator[Child]:
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            try:
                while True:
                    if self._closed:
                        raise Interrupted("the WEKA engine was closed")
                    if stop and stop.is_set():
                        raise Failure("stopped", "the search ended")
                    if self._free and self._waiting[0] is ticket:
                        break
                    self._changed.wait(_TICK)
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            child = self._children[self._free[-1]]
            if child is None or not child.alive:
                if child:
                    child.kill()
                child = self._children[self._free[-1]] = Child(self._setup, self._home)
            place = self._free.pop()
        try:
            yield child
        finally:
            with self._changed:
                self._free.insert(len(self._free) if child.ready and child.alive else 0, place)
                self._used = time.monotonic()
                self._changed.notify_all()
