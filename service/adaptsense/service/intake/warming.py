"""Do a model's slow first prediction before its sensor is locked, so that no other writer waits for it."""

from contextlib import suppress

import numpy as np

from adaptsense.core.data import Rows, Window
from adaptsense.service.context import Service
from adaptsense.service.intake.answering import serving_view, watched_models
from adaptsense.store.sensors import Sensor


def warm(service: Service, sensor: Sensor) -> None:
    """Load the serving version, and predict a blank row: that starts the JVM, or fits a plug-in's estimator.

    It is done once for each version and JVM.
    """

    def state() -> tuple[object, None]:
        return (sensor.lane, sensor.version, service.engine.pids["predict"]), None

    if sensor.version is None or sensor.definition.memo.get("warm") == state():
        return
    with suppress(Exception):  # the real prediction meets the same error, and reports it
        version = service.serving_version(sensor.lane, sensor.version)
        with service.database.read() as connection:
            view, _ = serving_view(connection, sensor, version.batch)
        first = np.zeros(1, dtype=np.int64)
        blank = Window(Rows(first, first, np.full((1, len(view.tags)), np.nan), np.ones(1, bool)), first)
        for watched in watched_models(service, sensor, version, view).values():
            watched.strategy.predict(watched.model, blank)
        sensor.definition.memo["warm"] = state()
