"""Copy a sensor's records from one database to another, of either kind."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Table, insert, select

from adaptsense.storage import tables

_OF_SENSOR = (
    tables.revisions,
    tables.proposals,
    tables.rows,
    tables.former_rows,
    tables.results,
    tables.labels,
    tables.batches,
    tables.replies,
)
_CHUNK = 1000
_VERSIONS_CHUNK = 10  # each holds a model


def copy_sensor(source: Connection, target: Connection, name: str, new_name: str, *, models: bool) -> None:
    """Queued jobs are left behind. Without `models`, versions keep their recipes and lose their arrays."""
    sensor = source.execute(select(tables.sensors).filter_by(name=name)).one()
    mine = {"sensor_id": sensor.id}
    owner = {"sensor_id": _add(target, tables.sensors, {**sensor._asdict(), "name": new_name})}
    for table in _OF_SENSOR:
        copy_table(source, target, table, mine, owner)
    copy_table(source, target, tables.parts, mine if models else {**mine, "template": True}, owner)
    for lane in source.execute(select(tables.lanes).filter_by(**mine).order_by(tables.lanes.c.id)).all():
        new = {
            "lane_id": _add(
                target,
                tables.lanes,
                {**lane._asdict(), **owner, "job": None, "search_job": None, "refit_job": None},
            )
        }
        copy_table(source, target, tables.scores, {"lane_id": lane.id}, new)
        bare = {} if models else {"arrays": None, "parts": None}
        copy_table(source, target, tables.versions, {"lane_id": lane.id}, new | bare)
        if models:
            copy_table(source, target, tables.memories, {"lane_id": lane.id}, new)
    for search in source.execute(
        select(tables.searches).filter_by(**mine).order_by(tables.searches.c.id)
    ).all():
        new = {"search_id": _add(target, tables.searches, {**search._asdict(), **owner})}
        copy_table(source, target, tables.trials, {"search_id": search.id}, new)


def copy_table(
    source: Connection, target: Connection, table: Table, where: Mapping[str, Any], values: Mapping[str, Any]
) -> None:
    """In order, with `values` in place of those columns. The target gives out serial ids afresh."""
    columns = [
        column for column in table.c if column.name not in values and column is not table.autoincrement_column
    ]
    query = select(*columns).filter_by(**where).order_by(*table.primary_key)
    if table in tables.DRAFTED:
        query = query.where(tables.published(table))
    size = _VERSIONS_CHUNK if table in (tables.versions, tables.parts, tables.memories) else _CHUNK
    for chunk in source.execute(query, execution_options={"yield_per": size}).partitions():
        target.execute(insert(table), [{**record._asdict(), **values} for record in chunk])


def _add(target: Connection, table: Table, record: dict[str, Any]) -> int:
    del record["id"]
    return target.execute(insert(table).values(record).returning(table.c.id)).scalar_one()
