"""Each sensor's newest prediction, and what of it may be written to the plant right now."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from adaptsense.client import Prediction
from adaptsense.domain.names import listing, name_key

HEARTBEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Output:
    """While its quality is bad, it has nothing but a reason."""

    quality: Literal["good", "uncertain", "bad"] = "bad"
    reason: str = ""
    time: datetime | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    state: str | None = None


STARTING = Output(reason="there is no prediction yet")
STOPPED = Output(reason="the connector is not running")


class Board:
    """Thread-safe, as long as each sensor has one sender. It starts empty, so every output starts bad."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Prediction, float]] = {}  # with the time since which it ages
        self.listeners: list[Callable[[], object]] = []

    def post(self, sensor: str, predictions: list[Prediction], read: float) -> None:
        """Keep the newest of those whose rows were read at that time, unless a newer one is here."""
        timed = [prediction for prediction in predictions if prediction.time]
        newest = max(timed, key=lambda each: each.time or 0) if timed else predictions[-1]
        moment = min(read, newest.time.timestamp()) if newest.time else read
        if sensor not in self._latest or not self._latest[sensor][1] > moment or self._is_ahead(sensor):
            self._latest[sensor] = newest, moment
            for listener in list(self.listeners):
                listener()

    def _is_ahead(self, sensor: str) -> bool:
        """As after the clock was set back."""
        return self._latest[sensor][1] > time.time()

    def output(self, sensor: str, target: str | None, stale: timedelta) -> Output:
        if sensor not in self._latest:
            return STARTING
        (prediction, moment), now = self._latest[sensor], time.time()
        if now - moment > stale.total_seconds():
            return Output(reason=f"the newest prediction is over {stale.total_seconds():g} s old")
        if prediction.time and prediction.time.timestamp() - now > stale.total_seconds():
            return Output(reason="the newest row's time is in the future; check the clocks and the zone")
        if (name := target_among(list(prediction.qualities), target)) is None:
            return Output(reason=f"`target` must name one of {listing(list(prediction.qualities))}")
        quality, reason = prediction.qualities[name], "; ".join(prediction.reasons)
        value = (prediction.values or {}).get(name)
        if quality == "bad" or (prediction.state if prediction.values is None else value) is None:
            return Output(reason=reason or "the prediction is bad")
        low, high = (prediction.intervals or {}).get(name, (None, None))
        return Output(quality, reason, prediction.time, value, low, high, prediction.state)


def target_among(targets: list[str], wanted: str | None) -> str | None:
    matches = [name for name in targets if wanted is None or name_key(name) == name_key(wanted)]
    return matches[0] if len(matches) == 1 else None
