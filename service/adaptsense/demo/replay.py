"""Play the reactor's historian and lab against a running service."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import count, islice

import httpx

from adaptsense.demo.reactor import LIMITS, STEP, TARGET, UNITS, simulate
from adaptsense.domain.data import Json

SENSOR = "reactor"
_HISTORY_ROWS = 1152  # four days
_SHIFT_ROWS = 96  # eight hours
_LAB_EVERY = 3  # rows
_ROWS_A_REQUEST = 12
_FAILING, _FAULT = "feed_flow", slice(24, 60)
_SETTINGS = {
    "name": SENSOR,
    "targets": [TARGET],
    "time": "time",
    "limits": {TARGET: LIMITS},
    "units": UNITS,
    "search": {"initial_seconds": 8, "batch_seconds": 2},
}


def replay(
    http: httpx.Client, tell: Callable[[str], None], pause: float = 0.5, seed: int = 0
) -> Iterator[Json]:
    """Send the history, then shift after shift of rows and lab results. Yields the errors after each.

    The history ends now, and the shifts run fast into the future. In the second, an instrument fails.
    """
    start = datetime.now(UTC).replace(second=0, microsecond=0) - _HISTORY_ROWS * STEP
    path, plant = f"/v1/sensors/{SENSOR}", simulate(seed, start)
    http.post("/v1/sensors", json=_SETTINGS).raise_for_status()
    history = [
        row if index % _LAB_EVERY == 0 else _tags(row)
        for index, row in enumerate(islice(plant, _HISTORY_ROWS))
    ]
    http.post(f"{path}/history", json={"rows": history}).raise_for_status()
    _wait_for(http, path, "ready", True)
    for number in count(1):
        shift = list(islice(plant, _SHIFT_ROWS))
        for row in shift[_FAULT] if number % 10 == 2 else ():
            row[_FAILING] = 0
        for first in range(0, _SHIFT_ROWS, _ROWS_A_REQUEST):
            rows = [_tags(row) for row in shift[first : first + _ROWS_A_REQUEST]]
            last = (
                http.post(f"{path}/predict", json={"rows": rows}).raise_for_status().json()["predictions"][-1]
            )
            if rows[-1][_FAILING] == 0 and first == _FAULT.start:
                value, truth = last["values"][TARGET], shift[first + _ROWS_A_REQUEST - 1][TARGET]
                tell(
                    f"The {_FAILING} transmitter fails, and reads 0. The sensor gives {value:.1f} "
                    f"for a true {truth:.1f}, as {last['quality']}: {'; '.join(last['reasons'])}."
                )
            time.sleep(pause)
        results = [{"time": row["time"], TARGET: row[TARGET]} for row in shift[::_LAB_EVERY]]
        http.post(f"{path}/labels", json={"rows": results}).raise_for_status()
        _wait_for(http, path, "pending", 0)
        yield http.get(f"{path}/errors").raise_for_status().json()


def _tags(row: Json) -> Json:
    return {name: cell for name, cell in row.items() if name != TARGET}


def _wait_for(http: httpx.Client, path: str, field: str, value: object) -> None:
    while http.get(path).raise_for_status().json()[field] != value:
        time.sleep(0.25)
