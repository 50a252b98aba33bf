"""Lets urgent work go first among the threads of one process, which share one Python interpreter."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Precedence:
    def __init__(self) -> None:
        self._changed, self._urgent = threading.Condition(), 0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        """The work inside must never `give_way` itself."""
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def give_way(self, stop: threading.Event) -> None:
        """Return once no urgent work is under way, or `stop` is set."""
        with self._changed:
            while self._urgent and not stop.is_set():
                self._changed.wait(0.1)
