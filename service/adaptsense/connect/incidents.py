"""Troubles that come with single messages or tables, and so may come and go many times a second."""

import time

from adaptsense.connect.reporting import Troubles


class Incidents:
    """Keeps each open for a while after it last happened, so that it is seen and does not flood the log."""

    def __init__(self, troubles: Troubles, seconds: float = 10) -> None:
        self._troubles, self._seconds = troubles, seconds
        self._happened: dict[str, float] = {}
        self._ended: set[str] = set()

    def report(self, what: str, cause: str) -> None:
        self._troubles.report(what, cause)
        self._happened[what] = time.monotonic()
        self._ended.discard(what)

    def end(self, what: str) -> None:
        """It went well this time. A later `sweep` clears it, unless it happens again."""
        if what in self._happened:
            self._ended.add(what)

    def sweep(self) -> None:
        for what in list(self._ended):
            if time.monotonic() - self._happened[what] > self._seconds:
                self._ended.remove(what)
                del self._happened[what]
                self._troubles.clear(what)
