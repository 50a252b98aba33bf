"""All of a site's sensors, each in one line."""

from adaptsense.domain.data import Json
from adaptsense.domain.problems import NotFound
from adaptsense.server.context import Service
from adaptsense.server.queries.overview import describe_all
from adaptsense.server.serving.answering import slot_of
from adaptsense.storage import pages
from adaptsense.storage.present import present_time

_SHOWN = ("name", "area", "targets", "task", "units", "limits", "grade_limits", "scales")
_PROGRESS = ("started", "pending", "waiting", "row_received", "latest")
_TREND_ROWS = 120


def lines(service: Service, only: str | None) -> Json:
    site = describe_all(service, only)
    return site | {"sensors": list(map(_line, site["sensors"]))}


def _line(sensor: Json) -> Json:
    return {name: sensor[name] for name in (*_SHOWN, *_PROGRESS, "served")} | {
        "units": {name: unit for name, unit in sensor["units"].items() if name in sensor["targets"]},
        "verdict": {part: sensor["verdict"][part] for part in ("level", "title", "text", "topic")},
        "failures": sum(lane["failures"] for lane in sensor["lanes"].values()),
    }


def trends(service: Service, names: list[str]) -> Json:
    """By sensor and numeric target, the latest served values, oldest first."""
    found = {}
    with service.database.snapshot() as connection:
        for name in names:
            try:
                sensor = service.sensors.get(connection, name)
            except NotFound:
                continue
            rows = pages.last_rows(
                connection, sensor.id, _TREND_ROWS, through=present_time(connection, sensor)
            )
            values = [row.served["y"] for row in reversed(rows) if row.served]
            slots = {
                each.name: slot_of(sensor, each)
                for each in sensor.settings.outputs
                if each.numeric and values
            }
            found[name] = {
                target: [own[slot] for own in values if slot < len(own)] for target, slot in slots.items()
            }
    return found
