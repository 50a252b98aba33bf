"""Which limits a sensor's forecast is about to cross."""

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.server.context import Service
from adaptsense.server.serving.forecasting import Question, forecast_of
from adaptsense.storage.sensors import Sensor

_LIKELY = 0.5


def coming_limits(service: Service, connection: Connection, sensor: Sensor) -> list[Json]:
    """For each target, the first step within `warn_ahead` that is likely off specification: its `target`,
    `side`, `chance`, `time` and `steps`. Or else the `problem` that keeps the forecast from being made."""
    if not (horizon := sensor.settings.warn_ahead) or sensor.version is None:
        return []

    def look() -> list[Json]:
        try:
            coming = forecast_of(service, connection, sensor, Question(horizon=horizon))["forecast"]
        except (BadInput, Conflict) as error:
            return [{"problem": str(error)}]
        found: Json = {}
        for steps, each in enumerate(coming, 1):
            for target, chances in (each["probabilities"] or {}).items():
                side = max(("low", "high"), key=chances.__getitem__)
                if chances[side] >= _LIKELY and each["qualities"][target] != "bad":
                    crossing = {"side": side, "chance": chances[side], "time": each["time"], "steps": steps}
                    found.setdefault(target, {"target": target} | crossing)
        return list(found.values())

    state = sensor.lane, sensor.version, sensor.through, sensor.rows, sensor.edits
    return sensor.definition.remembered("coming limits", state, look)
