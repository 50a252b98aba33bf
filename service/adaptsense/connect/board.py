"""Each sensor's newest prediction, and what of it may be written to the plant right now."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from adaptsense.client import Prediction
from adaptsense.domain.names import listing, name_key

HEARTBEAT_SECONDS = 1.0
_CLOCK_SLACK_SECONDS = 60  # a row that is further ahead has a wrong time, and holds no later one back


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
        # The newest prediction that was not stamped ahead, then those that were; and when they were read.
        self._latest: dict[str, tuple[list[Prediction], float]] = {}
        self.listeners: list[Callable[[], object]] = []

    def post(self, sensor: str, predictions: list[Prediction], read: float) -> None:
        """Keep the newest of those whose rows were read at that time, unless a newer one is here."""
        timed = sorted((each for each in predictions if each.time), key=lambda each: _stamp(each, read))
        ahead = [each for each in timed if _stamp(each, read) > read]
        newest = timed[: len(timed) - len(ahead)][-1:] + ahead or predictions[-1:]
        if not self._has_newer(sensor, min(read, _stamp(_newest(newest, read, _CLOCK_SLACK_SECONDS), read))):
            self._latest[sensor] = newest, read
            for listener in list(self.listeners):
                listener()

    def _has_newer(self, sensor: str, moment: float) -> bool:
        if sensor not in self._latest:
            return False
        predictions, read = self._latest[sensor]
        stamp = _stamp(_newest(predictions, read, _CLOCK_SLACK_SECONDS), read)
        # What lies in the future does not count, as after the clock was set back.
        return stamp <= read + _CLOCK_SLACK_SECONDS and moment < min(read, stamp) <= time.time()

    def output(self, sensor: str, target: str | None, stale: timedelta) -> Output:
        if sensor not in self._latest:
            return STARTING
        (predictions, read), now = self._latest[sensor], time.time()
        prediction = _newest(predictions, read, stale.total_seconds())
        moment = min(read, _stamp(prediction, read))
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


def forecast_key(sensor: str, ahead: timedelta | None) -> str:
    """Under which the board keeps a sensor's forecast for that horizon. No sensor's name has a space."""
    return f"{sensor} {ahead}" if ahead else sensor


def _stamp(prediction: Prediction, read: float) -> float:
    return prediction.time.timestamp() if prediction.time else read


def _newest(in_order: list[Prediction], read: float, slack: float) -> Prediction:
    """One that is stamped over `slack` seconds ahead is taken only if there is no other."""
    return next((each for each in reversed(in_order) if _stamp(each, read) <= read + slack), in_order[0])


def target_among(targets: list[str], wanted: str | None) -> str | None:
    matches = [name for name in targets if wanted is None or name_key(name) == name_key(wanted)]
    return matches[0] if len(matches) == 1 else None
