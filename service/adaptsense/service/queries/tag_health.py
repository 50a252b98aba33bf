"""Each tag over the latest rows, as the checks of the version that serves see it."""

from contextlib import suppress

import numpy as np

from adaptsense.core.checks.norms import Range
from adaptsense.core.checks.quality import MATTERS, WORDS
from adaptsense.core.checks.screening import Fault
from adaptsense.core.data import Json, Window
from adaptsense.core.problems import UnreadableModel
from adaptsense.service.context import Service
from adaptsense.service.intake import answering
from adaptsense.store import codec, sensors
from adaptsense.store.windows import RowReader

HEALTH_ROWS = 200


def tag_health(service: Service, name: str) -> Json:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        troubles = sensors.details(connection, sensor, "troubles").troubles or {}
        view, models = sensor.view, {}
        with suppress(UnreadableModel):
            if sensor.version:
                version = service.serving_version(sensor.lane, sensor.version)
                view, _ = answering.serving_view(connection, sensor, version.batch)
                models = answering.watched_models(service, sensor, version, view)
        count = max([HEALTH_ROWS, *(model.lookback + 1 for model in models.values())])
        rows = view.rows(RowReader(connection, sensor.id, sensor.width).latest(count))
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
