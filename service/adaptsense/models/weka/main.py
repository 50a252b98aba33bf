"""A child's main program. Its arguments are its set-up as JSON, and three pipes."""

import json
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from adaptsense.domain.data import Json
from adaptsense.models.weka import wire
from adaptsense.models.weka.jvm import Weka
from adaptsense.models.weka.work import Work


class _Child:
    """One thread works. Another hears interruptions, and ends the process when the parent is gone.

    The main thread only starts the JVM: JPype crashes when the thread that did so is interrupted.
    """

    def __init__(self, setup: Json, requests: Connection, replies: Connection, lifeline: Connection) -> None:
        self._setup, self._requests, self._replies, self._lifeline = setup, requests, replies, lifeline
        self._lock = threading.Lock()
        self._current = self._cancelled = -1  # numbers of requests

    def run(self) -> None:
        threading.stack_size(64 * 2**20)  # WEKA's trees recurse, also when they are saved
        threading.Thread(target=self._then_exit, args=[self._listen]).start()
        self._then_exit(self._start)

    def _start(self) -> None:
        self._weka = Weka(*(self._setup[name] for name in ("heap_mb", "home", "jars", "extra")))
        os.dup2(
            sys.stdout.fileno(), sys.stderr.fileno()
        )  # WEKA prints stack traces of errors that it handles
        threading.Thread(target=self._then_exit, args=[self._serve]).start()
        threading.Event().wait()

    def _serve(self) -> None:
        work = Work(self._weka, self._setup["heap_mb"])
        wire.send(self._replies, {}, {})
        while True:
            request, arrays = wire.receive(self._requests)
            with self._lock:
                self._current = request["number"]
                self._weka.stopped.clear()
                if self._cancelled == self._current:
                    self._weka.interrupt()
            began = time.monotonic()
            reply, result = work.answer(request, arrays)
            wire.send(self._replies, reply | {"seconds": time.monotonic() - began}, result)

    def _listen(self) -> None:
        while True:
            number = int(self._lifeline.recv_bytes())
            with self._lock:
                self._cancelled = number
                if number == self._current:
                    self._weka.interrupt()

    def _then_exit(self, job: Callable[[], None]) -> None:
        try:
            job()
        except (EOFError, BrokenPipeError):
            pass  # the parent is gone
        except Exception:
            traceback.print_exc()
        finally:
            shutil.rmtree(self._setup["home"], ignore_errors=True)
            os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    setup = json.loads(sys.argv[1])
    if setup["background"]:
        os.nice(15)
    _Child(setup, *(Connection(int(descriptor)) for descriptor in sys.argv[2:])).run()


if __name__ == "__main__":
    main()
