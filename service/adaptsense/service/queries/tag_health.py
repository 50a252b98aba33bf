"""Each tag, as the checks of the version that serves see it."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.checks.effects import Watched
from adaptsense.core.checks.norms import Range
from adaptsense.core.checks.quality import MATTERS, WORDS
from adaptsense.core.checks.screening import Fault
from adaptsense.core.data import Json, Window
from adaptsense.core.problems import NotFound, UnreadableModel
from adaptsense.core.times import position
from adaptsense.service.context import Service
from adaptsense.service.intake import answering
from adaptsense.service.queries.stored_data import Selection
from adaptsense.store import codec, sensors
from adaptsense.store.present import present_time
from adaptsense.store.sensors import Sensor
from adaptsense.store.windows import RowReader
from adaptsense.view.rows import View

HEALTH_ROWS = 200
CHECKED_ROWS = 20_000
"""A trend over more rows draws an even sample of them, and marks no suspect reading."""


def tag_health(service: Service, name: str) -> Json:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        troubles = sensors.details(connection, sensor, "troubles").troubles or {}
        view, models = _serving(service, connection, sensor)
        count = max([HEALTH_ROWS, *(model.lookback + 1 for model in models.values())])
        reader = RowReader(connection, sensor.id, sensor.width)
        rows = view.rows(reader.latest(count, present_time(connection, sensor)))
    if not len(rows):
        return {"rows": 0, "tags": [], "rejected": troubles.get("rejected", [])}
    recent = rows.x[-HEALTH_ROWS:]
    faults, matters = (
        np.where(np.isnan(recent[-1]), Fault.MISSING, Fault.NONE),
        np.zeros(len(view.tags), bool),
    )
    ranges: dict[int, Range] = {}
    for model in models.values():
        effects, known = model.examine(Window(rows, np.array([len(rows) - 1]))), len(model.reads)
        faults[:known] = np.maximum(faults[:known], effects.screened.faults[-1])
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
            "faults": [WORDS[Fault(faults[column])]] if faults[column] else [],
            "missing": float(np.isnan(recent[:, column]).mean()),
            "bad_cells": troubles.get("bad_cells", {}).get(tag.name, {}),
        }
        for column, (tag, last) in enumerate(zip(view.tags, codec.to_cells(recent[-1]), strict=True))
    ]
    return {"rows": len(recent), "tags": health, "rejected": troubles.get("rejected", [])}


def _serving(service: Service, connection: Connection, sensor: Sensor) -> tuple[View, dict[str, Watched]]:
    with suppress(UnreadableModel):
        if sensor.version:
            version = service.serving_version(sensor.lane, sensor.version)
            view, _ = answering.serving_view(connection, sensor, version.batch)
            return view, answering.watched_models(service, sensor, version, view)
    return sensor.view, {}


def trends(service: Service, name: str, tags: list[str], selection: Selection) -> Json:
    """By tag: its extremes in at most `limit` stretches of time, and in each stretch its gravest
    suspect reading.
    """
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        (view, models), reader = (
            _serving(service, connection, sensor),
            RowReader(connection, sensor.id, sensor.width),
        )
        _, keys = reader.places(*selection.span(sensor))
        stored = reader.read(keys[:: 1 + len(keys) // CHECKED_ROWS].tolist())
    rows, checked = view.rows(stored), len(keys) < CHECKED_ROWS
    faults, found = np.zeros(rows.x.shape, np.int8), {}
    for model in models.values() if checked and len(rows) else ():
        own = model.examine(Window(rows, np.arange(len(rows)))).screened.faults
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
    return {"checked": checked, "tags": found}
