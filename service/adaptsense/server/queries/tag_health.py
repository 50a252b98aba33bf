"""Each tag, as the checks of the version that serves see it."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import NotFound, UnreadableModel
from adaptsense.domain.times import position
from adaptsense.quality.calibration import Range
from adaptsense.quality.quality import MATTERS
from adaptsense.quality.screened import WORDS, Fault
from adaptsense.server.context import Service
from adaptsense.server.queries.stored_data import Selection
from adaptsense.server.serving.opened import Opened, serving
from adaptsense.storage import codec, pages, sensors
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

HEALTH_ROWS = 200
CHECKED_ROWS = 20_000
"""A trend over more rows draws an even sample of them, and marks no suspect reading."""


def tag_health(service: Service, name: str) -> Json:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        troubles = sensors.troubles_of(connection, sensor)
        opened, present = _serving(service, connection, sensor), present_time(connection, sensor)
        view, drift = opened.view if opened else sensor.view, latest_drift(connection, sensor, present)
        reader = RowReader(connection, sensor.id, sensor.width)
        rows = reader.seen(view, reader.latest(HEALTH_ROWS, present))
        if not len(rows):
            return {"rows": 0, "tags": [], "rejected": troubles.get("rejected", [])}
        recent, matters, ranges = rows.x, np.zeros(len(view.tags), bool), dict[int, Range]()
        faults = np.where(np.isnan(recent[-1]), Fault.MISSING, Fault.NONE)
        for name, model in opened.models.items() if opened else ():
            assert opened is not None
            ((_, effects),) = opened.effects(connection, sensor, name, rows.keys[-1:], rows.times[-1:])
            known = len(model.reads)
            faults[:known] = np.maximum(faults[:known], effects.screened.faults[effects.at[0]])
            with suppress(UnreadableModel):
                matters[:known] |= model.importance > MATTERS * effects.half_widths[0]
            ranges |= dict(enumerate(model.watch.notes.ranges))
    health = [
        {
            "name": tag.name,
            "unit": tag.unit,
            "categorical": tag.categorical,
            "latest": tag.categories[int(last)] if tag.categories and last is not None else last,
            "training_range": None if tag.categorical else ranges.get(column),
            "matters": bool(matters[column]),
            "faults": [WORDS[Fault(fault)] for fault in faults[column : column + 1] if fault]
            + (["drifting"] if drift and drift["tag"] == tag.name else []),
            "missing": float(np.isnan(recent[:, column]).mean()),
            "bad_cells": troubles.get("bad_cells", {}).get(tag.name, {}),
        }
        for column, (tag, last) in enumerate(zip(view.tags, codec.to_cells(recent[-1]), strict=True))
    ]
    return {"rows": len(recent), "tags": health, "rejected": troubles.get("rejected", [])}


def _serving(service: Service, connection: Connection, sensor: Sensor) -> Opened | None:
    with suppress(UnreadableModel):
        return serving(service, connection, sensor)
    return None


def latest_drift(connection: Connection, sensor: Sensor, present: int) -> Json | None:
    """The `tag`, `size` and `start` of a drift that the latest prediction found."""
    latest = pages.last_answered(connection, sensor.id, present)
    return latest.served.get("drift") if latest else None


def trends(service: Service, name: str, tags: list[str], selection: Selection) -> Json:
    """By tag: its extremes in at most `limit` stretches of time, and in each stretch its gravest
    suspect reading.
    """
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        opened, reader = _serving(service, connection, sensor), RowReader(connection, sensor.id, sensor.width)
        view = opened.view if opened else sensor.view
        drift = latest_drift(connection, sensor, present_time(connection, sensor))
        _, keys = reader.places(*selection.span(sensor))
        rows = reader.seen(view, reader.read(keys[:: 1 + len(keys) // CHECKED_ROWS].tolist()))
        checked, faults, found = len(keys) < CHECKED_ROWS, np.zeros(rows.x.shape, np.int8), {}
        if opened and checked and len(rows):
            for own in (opened.screened(connection, sensor, name, rows).faults for name in opened.models):
                faults[:, : own.shape[1]] = np.maximum(faults[:, : own.shape[1]], own)
    import pandas as pd  # nothing else in the service needs it, and it slows the start

    stretch = (rows.times - rows.times[:1].sum()) // (
        int(np.ptp(rows.times)) // selection.limit + 1 if len(rows) else 1
    )
    places, timed = {tag.name: column for column, tag in enumerate(view.tags)}, bool(sensor.schema.timed)
    for tag in tags:
        if tag not in places:
            raise NotFound(f"the version that serves has no tag {tag!r}")
        table = pd.DataFrame(
            {
                "stretch": stretch,
                "time": rows.times,
                "value": rows.x[:, places[tag]],
                "fault": faults[:, places[tag]],
            }
        ).dropna()
        readings = table.groupby("stretch").agg(
            time=("time", "min"), min=("value", "min"), max=("value", "max")
        )
        suspect = table[table["fault"] > 0].sort_values("fault", kind="stable").groupby("stretch").last()
        found[tag] = {
            part: frame[columns].to_dict("list")
            | {"time": [position(time, timed=timed) for time in frame["time"].tolist()]}
            for part, frame, columns in (
                ("readings", readings, ["min", "max"]),
                ("suspect", suspect, ["value"]),
            )
        }
        found[tag]["suspect"]["fault"] = [WORDS[Fault(fault)] for fault in suspect["fault"]]
        found[tag]["drift"] = (
            {"size": drift["size"], "start": position(drift["start"], timed=timed)}
            if drift and drift["tag"] == tag
            else None
        )
    return {"checked": checked, "tags": found}
