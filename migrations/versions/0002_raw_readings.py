"""Readings as they came, revisions of the settings, and held results. No stored reading is rewritten."""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    _change_tables()
    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection, only=["sensors", "revisions", "batches", "audit", "rows", "results"])
    sensors = tables.tables["sensors"]
    for sensor in connection.execute(sa.select(sensors)).all():
        schema, held = _schema(sensor)
        number = _add_revisions(connection, tables, sensor)
        mine = sa.update(sensors).where(sensors.c.id == sensor.id)
        connection.execute(mine.values(schema=schema, held=held, revision=number))
    _describe_results(tables)
    _tidy_ids(connection, tables)


def _added(name: str, kind: Any, default: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _owner() -> sa.Column[int]:
    return sa.Column("sensor_id", sa.Integer, sa.ForeignKey("sensors.id", ondelete="CASCADE"), nullable=False)


def _change_tables() -> None:
    op.execute("ALTER TABLE sensors RENAME COLUMN revision TO stamp")
    new: dict[str, list[sa.Column[Any]]] = {
        "sensors": [
            sa.Column("held", _JSON),
            sa.Column("lab", _JSON),
            _added("revision", sa.Integer, "1"),
            _added("deleted", sa.BigInteger, "0"),
            _added("edits", sa.BigInteger, "0"),
        ],
        "rows": [
            sa.Column("held", sa.LargeBinary),
            _added("corrected", sa.Boolean, sa.false()),
            _added("since", sa.Integer, "0"),
        ],
        "results": [
            _added("accepted", sa.Boolean, sa.false()),
            sa.Column("sample", sa.Text),
            _added("by_time", sa.Boolean, sa.false()),
            _added("batch", sa.Integer, "0"),
        ],
        "labels": [
            _added("scored", sa.Boolean, sa.true()),
            _added("came", sa.Integer, "0"),
            _added("held", sa.Boolean, sa.false()),
        ],
        "batches": [
            _added("revision", sa.Integer, "1"),
            sa.Column("reread", sa.Integer),
            sa.Column("lab", _JSON),
        ],
        "lanes": [sa.Column("refit_job", sa.Text), _added("revision", sa.Integer, "1")],
    }
    for table, columns in new.items():
        for column in columns:
            op.add_column(table, column)
    op.execute("UPDATE labels SET came = first_batch WHERE first_batch > 0")
    op.create_index("results_by_sample", "results", ["sensor_id", "sample"])
    op.create_index("batches_by_reread", "batches", ["sensor_id", "reread"])
    op.create_table(
        "revisions",
        _owner(),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("settings", _JSON, nullable=False),
        sa.Column("changes", _JSON, nullable=False),
        sa.PrimaryKeyConstraint("sensor_id", "number"),
    )
    op.create_table(
        "former_rows",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        _owner(),
        sa.Column("key", sa.BigInteger, nullable=False),
        sa.Column("id", sa.Text),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("x", sa.LargeBinary, nullable=False),
        sa.Column("running", sa.Boolean, nullable=False),
        sa.Column("seen", sa.Integer, nullable=False),
        sa.Column("batch", sa.Integer),
        sa.Column("served", _JSON),
        sa.Column("since", sa.Integer, nullable=False),
        sa.Column("until", sa.Integer, nullable=False),
    )
    op.create_index("former_rows_by_end", "former_rows", ["sensor_id", "until"])
    op.create_index("former_rows_by_key", "former_rows", ["sensor_id", "key"])
    op.create_index("former_rows_by_time", "former_rows", ["sensor_id", "time", "key"])


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _schema(sensor: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Columns that only `running` used were kept aside. From now on they are stored like the others."""
    old = sensor.schema
    memory = {
        topic: {key: value for key, value in entries.items() if value is not None}
        for topic, entries in old["memory"].items()
    }
    stored = {_key(tag["name"]) for tag in old["tags"]}
    aside = [
        {"name": name, "categories": categories, "left_out": memory.get("left_out", {}).get(key)}
        for key, (name, categories) in memory.get("aside", {}).items()
        if key not in stored
    ]
    habits = {
        topic: memory.get(topic, {}) for topic in ("decimal", "day_order", "elapsed", "states", "stairs")
    }
    schema = {
        **{part: old[part] for part in ("timed", "numeric", "units")},
        "columns": [*old["tags"], *aside],
        "targets": sensor.settings["targets"],
        "habits": habits | {"unreadable": memory.get("left_out", {}), "autumn": memory.get("autumn")},
    }
    return schema, memory.get("held", {})


def _add_revisions(connection: sa.Connection, tables: sa.MetaData, sensor: Any) -> int:
    """Work back through the audit log, so that each batch gets the settings that it had. Returns the last."""
    audit, batches = tables.tables["audit"], tables.tables["batches"]
    log = sa.select(audit).where(audit.c.sensor == sensor.name, audit.c.time >= sensor.created)
    entries = connection.execute(log.order_by(audit.c.id)).all()
    settings, found = sensor.settings, []
    for entry in reversed([entry for entry in entries if entry.action == "change settings"]):
        found.append(
            {"time": entry.time, "actor": entry.actor, "settings": settings, "changes": entry.detail}
        )
        settings = settings | {name: change["from"] for name, change in entry.detail.items()}
    creator = next((entry.actor for entry in entries if entry.action == "create sensor"), "")
    found.append({"time": sensor.created, "actor": creator, "settings": settings, "changes": {}})
    found.reverse()
    started = next((entry.time for entry in entries if entry.action == "complete history"), 2**62)
    for number, each in enumerate(found, 1):
        each["settings"] = _with_stored_tags(each["settings"], sensor)
        later = batches.c.received >= each["time"] if each["time"] > started else sa.true()
        connection.execute(
            sa.update(batches).where(batches.c.sensor_id == sensor.id, later).values(revision=number)
        )
    if found[-1]["settings"] != sensor.settings:
        _leave_out_tags(connection, batches, sensor, len(found) + 1)
        found.append(
            {"time": found[-1]["time"], "actor": "upgrade", "settings": sensor.settings, "changes": {}}
        )
    records = [{"sensor_id": sensor.id, "number": number, **each} for number, each in enumerate(found, 1)]
    connection.execute(sa.insert(tables.tables["revisions"]), records)
    return len(found)


def _with_stored_tags(settings: dict[str, Any], sensor: Any) -> dict[str, Any]:
    """Models used every stored tag, even one that `tags` or `ignore` left out later."""
    names = {_key(tag["name"]): tag["name"] for tag in sensor.schema["tags"]}
    tags = settings["tags"]
    if tags is not None:
        named = set(map(_key, tags))
        tags = [
            *tags,
            *(
                name
                for key, name in names.items()
                if key.removesuffix(" (as text)") not in named and key not in named
            ),
        ]
    ignore = [name for name in settings["ignore"] if _key(name) not in names]
    if settings["targets"] != sensor.settings["targets"]:  # possible only before any data, and any model
        return settings
    return settings | {"tags": tags, "ignore": ignore}


def _leave_out_tags(connection: sa.Connection, batches: sa.Table, sensor: Any, number: int) -> None:
    """A batch without labels, at which the lanes rebuild without the tags that the settings leave out."""
    last = connection.execute(sa.select(batches).filter_by(sensor_id=sensor.id, number=sensor.batches)).one()
    changes = {"labelled": 0, "revised": 0, "served": sa.null(), "revision": number, "reread": -1}
    sizes = {"rows": sensor.rows, "tags": len(sensor.schema["tags"]), "paused": sensor.settings["paused"]}
    if sensor.started:
        connection.execute(
            sa.insert(batches).values(last._asdict() | changes | sizes | {"number": last.number + 1})
        )
        sensors = batches.metadata.tables["sensors"]
        connection.execute(sa.update(sensors).filter_by(id=sensor.id).values(batches=last.number + 1))


def _describe_results(tables: sa.MetaData) -> None:
    results, rows = tables.tables["results"], tables.tables["rows"]
    its_row = (rows.c.sensor_id == results.c.sensor_id) & (rows.c.key == results.c.row_key)
    batch, time = (
        sa.select(column).where(its_row).scalar_subquery() for column in (rows.c.batch, rows.c.time)
    )
    by_time = results.c.row_id.is_(None) & (results.c.row_key.is_(None) | (results.c.sampled != time))
    op.execute(sa.update(results).values(batch=sa.func.coalesce(batch, 0), by_time=by_time))


def _tidy_ids(connection: sa.Connection, tables: sa.MetaData) -> None:
    """The ids 7.0 and 7 are now one. Where a sensor has both as rows, both stay."""
    rows, results = tables.tables["rows"], tables.tables["results"]
    for column in (rows.c.id, results.c.row_id):
        table, ends = column.table, sa.or_(*(column.like(f"%{end}") for end in (".0", ",0", ".00", ",00")))
        for sensor, old in connection.execute(
            sa.select(table.c.sensor_id, column).where(ends).distinct()
        ).all():
            if whole := re.fullmatch(r"(-?\d+)[.,]00?", old):
                twin = sa.select(rows.c.key).filter_by(sensor_id=sensor, id=whole[1])
                if table is results or connection.scalar(twin) is None:
                    mine = sa.update(table).where(table.c.sensor_id == sensor, column == old)
                    connection.execute(mine.values({column: whole[1]}))
