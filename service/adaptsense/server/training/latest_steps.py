"""What each lane's latest step left, kept in the worker so that the next step need not read it back."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from cachetools import RRCache

from adaptsense.online.lane import Version
from adaptsense.quality.watch import Notes
from adaptsense.support.sharing import size_of

_MOST_BYTES = 200_000_000


@dataclass(frozen=True)
class LatestStep:
    batch: int
    version: Version | None  # the lane's latest, if the step had it at hand
    notes: Mapping[str, Notes]


class LatestSteps:
    """Thread-safe. Sensors take turns, so dropping the least recently used would drop each just before its
    turn. A full cache drops lanes at random instead.
    """

    def __init__(self) -> None:
        self._by_lane, self._lock = RRCache[int, LatestStep](_MOST_BYTES, getsizeof=size_of), threading.Lock()

    def keep(self, lane_id: int, step: LatestStep) -> None:
        with self._lock, suppress(ValueError):  # too large to keep
            self._by_lane[lane_id] = step

    def take(self, lane_id: int, batch: int) -> LatestStep | None:
        """None unless this process took the lane through that very batch. It is given out only once, so a
        step that fails starts again from what is stored.
        """
        with self._lock:
            step = self._by_lane.pop(lane_id, None)
        return step if step and step.batch == batch else None
