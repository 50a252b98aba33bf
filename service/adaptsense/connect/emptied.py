"""Readings that have become null at the source, as corrections.

The service does not take a resent row's empty cell for a change, and nor does `PATCH …/rows` in a wide table.
"""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from adaptsense.connect.sources import BAD
from adaptsense.domain.names import name_key
from adaptsense.domain.settings.reading import zone_of

Rows = list[dict[str, Any]]


def may_remove(rows: Rows, sensor: dict[str, Any], zone: str | None) -> bool:
    """Whether a null may stand for a reading that is gone.

    Not if a local time names two rows, since the correction could then go to the wrong one.
    """
    names = _tag_columns(rows, sensor)
    if names and sensor["on_change"]:
        return False
    has_null = any(row[name] is None for row in rows for name in names or row)
    local = zone_of(zone or sensor["zone"])
    return has_null and not any(_comes_twice(cell, local) for row in rows for cell in row.values())


def with_removals(rows: Rows, sensor: dict[str, Any]) -> Rows:
    """A fault in place of each null reading. With `on_change`, a null says that nothing changed."""
    names = [] if sensor["on_change"] else _tag_columns(rows, sensor)
    return [row | {name: BAD for name in names if row[name] is None} for row in rows]


def _tag_columns(rows: Rows, sensor: dict[str, Any]) -> list[str]:
    """A long table has none."""
    tags = set(
        map(name_key, [*(sensor["tags"] or ()), *sensor["aliases"], *filter(None, [sensor.get("lot")])])
    )
    return [name for name in rows[0] if name_key(name) in tags]


def _comes_twice(cell: Any, zone: tzinfo) -> bool:
    with suppress(TypeError, ValueError):
        moment = datetime.fromisoformat(cell)
        return not moment.tzinfo and zone.utcoffset(moment) != zone.utcoffset(moment.replace(fold=1))
    return False
