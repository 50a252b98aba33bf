"""A child's main program. Its arguments are its set-up as JSON, and three pipes."""

import json
import os
import shutil
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from adaptsense.core.data import Json


class _Child:
    """One thread works. The main thread hears interruptions, and ends the process when the parent is gone."""

    def __init__(self, setup: Json, requests: Connection, replies: Connection) -> None:
        self._setup, self._requests, self._replies = setup, requests, replies
        self._lock = threading.Lock()
        self._current = self._cancelled = -1  # numbers of requests

    def work(self) -> None:
        try:
            self._serve()
        except (EOFError, OSError):
            self.leave(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            self.leave(1)

    def _serve(self) -> None:
        from adaptsense.weka import wire
        from adaptsense.weka.jvm import Weka
        from adaptsense.weka.work import Work

        setup = self._setup
        weka = Weka(setup["heap_mb"], setup["home"], setup["jars"], setup["extra"])
        self._work = Work(weka, setup["heap_mb"])
        os.dup2(
            sys.stdout.fileno(), sys.stderr.fileno()
        )  # WEKA prints stack traces of errors that it handles
        wire.send(self._replies, {}, {})
        while True:
            request, arrays = wire.receive(self._requests)
            with self._lock:
                self._current = request["number"]
                self._work.stopped.clear()
                if self._cancelled == self._current:
                    self._work.stopped.set()
            began = time.monotonic()
            reply, result = self._work.answer(request, arrays)
            with self._lock:
                self._current = -1
                weka.clear_interrupt()
            wire.send(self._replies, reply | {"seconds": time.monotonic() - began}, result)

    def listen(self, lifeline: Connection) -> None:
        try:
            while True:
                number = int(lifeline.recv_bytes())
                with self._lock:
                    self._cancelled = number
                    if number == self._current:
                        self._work.stopped.set()
                        self._work.weka.interrupt()
        finally:
            self.leave(0)

    def leave(self, code: int) -> None:
        shutil.rmtree(self._setup["home"], ignore_errors=True)
        os._exit(code)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    setup = json.loads(sys.argv[1])
    if setup["background"]:
        os.nice(15)
    requests, replies, lifeline = (Connection(int(descriptor)) for descriptor in sys.argv[2:])
    child = _Child(setup, requests, replies)
    threading.stack_size(64 * 2**20)  # WEKA's trees recurse, also when they are saved
    threading.Thread(target=child.work, daemon=True).start()
    child.listen(lifeline)


if __name__ == "__main__":
    main()
