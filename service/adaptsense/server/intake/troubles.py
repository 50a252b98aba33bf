"""What went wrong with a sensor's latest tables. It is kept, since a sender rarely reads its replies."""

from collections import Counter
from dataclasses import asdict

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.times import iso
from adaptsense.domain.upload import Rejected, Upload
from adaptsense.storage import sensors
from adaptsense.storage.database import now
from adaptsense.storage.sensors import Sensor

_KEPT_REJECTIONS = 100
_KEPT_BAD_TEXTS = 20


def note(
    connection: Connection, sensor: Sensor, call: str, rejected: list[Rejected], upload: Upload | None
) -> None:
    """Remember the latest rejections and count bad cells, if an upload is given."""
    bad_cells = upload.bad_cells if upload else {}
    if not rejected and not bad_cells:
        return
    troubles: Json = {"rejected": [], "bad_cells": {}} | sensors.troubles_of(connection, sensor)
    known = {
        (entry["call"], entry["row"], entry["column"], entry["reason"]) for entry in troubles["rejected"]
    }
    fresh = [
        {"received": iso(now()), "call": call, **asdict(rejection)}
        for rejection in rejected[:_KEPT_REJECTIONS]
        if (call, rejection.row, rejection.column, rejection.reason) not in known
    ]
    troubles["rejected"] = [*fresh, *troubles["rejected"]][:_KEPT_REJECTIONS]
    for tag, texts in bad_cells.items():
        counts = Counter(troubles["bad_cells"].get(tag, {})) + Counter(texts)
        troubles["bad_cells"][tag] = dict(counts.most_common(_KEPT_BAD_TEXTS))
    sensors.change(connection, sensor, troubles=troubles)
