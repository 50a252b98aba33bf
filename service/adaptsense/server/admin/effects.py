"""What a revision would do, for its dry run."""

from collections import Counter
from dataclasses import replace

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.server.admin.rejudging import Rejudged
from adaptsense.storage import rows
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader
from adaptsense.tables.view.rows import differing

_LABEL_COUNTS = ("before", "after", "added", "removed", "changed")


def describe(connection: Connection, old: Sensor, new: Sensor, rejudged: Rejudged | None) -> Json:
    before, after = ([tag.name for tag in sensor.view.tags] for sensor in (old, new))
    counts = rejudged.labels.counts if rejudged else {}
    labels = {
        output.name: {name: counts[output.name][name] for name in _LABEL_COUNTS}
        for output in (new.settings.outputs if rejudged else ())
    }
    notes = [
        f"{name} has no label yet, so it gets no model until one comes."
        for name, c in labels.items()
        if not c["after"]
    ]
    if rejudged and rejudged.rebuilds:
        if new.pinned:
            notes.append(f"Version {new.pinned} is pinned, and goes on serving with its own tags.")
        if new.settings.paused:
            notes.append("The sensor is paused, so the lanes rebuild with the first batch after the pause.")
    return {
        "rebuilds": bool(rejudged and rejudged.rebuilds),
        "tags": {
            "added": [name for name in after if name not in before],
            "removed": [name for name in before if name not in after],
        },
        "rows": _rows(connection, old, new, [name for name in before if name in after]) if rejudged else None,
        "labels": labels,
        "notes": notes,
    }


def _rows(connection: Connection, old: Sensor, new: Sensor, shared: list[str]) -> dict[str, int]:
    """`changed` counts the rows that differ in `running`, or in a tag that both revisions have."""
    counts = Counter({"total": 0, "changed": 0, "not_running_before": 0, "not_running_after": 0})
    places = [[[tag.name for tag in each.view.tags].index(name) for name in shared] for each in (old, new)]
    reader = RowReader(connection, old.id, old.width)
    for records in rows.every(connection, old.id):
        stored = rows.as_rows(records, old.width)
        before, after = reader.seen(old.view, stored), reader.seen(new.view, stored)
        changed = differing(
            replace(before, x=before.x[:, places[0]]), replace(after, x=after.x[:, places[1]])
        )
        counts.update(
            total=len(stored),
            changed=int(changed.sum()),
            not_running_before=int((~before.running).sum()),
            not_running_after=int((~after.running).sum()),
        )
    return dict(counts)
