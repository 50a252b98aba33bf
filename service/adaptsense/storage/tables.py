"""The tables. Every time is microseconds since 1970 in UTC."""

import json
from functools import cache
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Subquery,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    select,
    text,
    true,
)

from adaptsense.support.packing import compress, decompress, json_text

metadata = MetaData()
_Json = JSON(none_as_null=True)
_Serial = BigInteger().with_variant(Integer, "sqlite")


class _CompressedJson(TypeDecorator[Any]):
    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else compress(json_text(value).encode())

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(decompress(value))


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _owner(table: str, *, primary_key: bool = False) -> Column[int]:
    key = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(f"{table}_id", Integer, key, nullable=False, primary_key=primary_key)


sensors = Table(
    "sensors",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", Text, unique=True),
    _required("created", BigInteger),
    _required("settings", _Json),
    _required("schema", _Json),
    Column("held", _Json),  # the schema's part that changes with every request of long data
    _required("stamp", BigInteger),  # changes with settings and schema
    _required("revision", Integer, server_default="1"),  # the number of the settings in force
    _required("serve", Text),
    Column("pinned", Integer),  # a version of the serving lane
    _required("live_bias", Boolean, server_default=false()),  # the pinned version's bias follows the lab
    _required("started", Boolean, default=False),  # the history is complete
    _required("rows", BigInteger, default=0),  # how many ever came, and so the next one's key
    _required("deleted", BigInteger, server_default="0"),  # of those rows
    _required("edits", BigInteger, server_default="0"),  # counts changes to results and to stored rows
    _required("batches", Integer, default=0),
    _required("waiting", Integer, default=0),  # lab results without a row
    Column("newest", BigInteger),  # the latest row's time
    Column("row_received", BigInteger),  # when the newest row came
    Column("label_received", BigInteger),
    _required("cursor", BigInteger, default=0),  # counts changes to the errors document
    Column("served", _Json),
    Column("comparison", _Json),
    Column("compared", Integer, default=-1),  # the batch that every lane had reached at the comparison
    Column("lab", _Json),  # that of the latest batch
    Column("troubles", _Json),  # see sensors.troubles_of
    Column("incidents", _Json),  # by topic, those that alerts are following
    sqlite_autoincrement=True,
)

revisions = Table(
    "revisions",
    metadata,
    _owner("sensor", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("time", BigInteger),
    _required("actor", Text),
    _required("settings", _Json),
    _required("changes", _Json),  # by setting, `from` and `to`
    Column("grounds", _Json),  # its reason, and who approved it
)

# Changes that wait for a second admin key, and those that did.
proposals = Table(
    "proposals",
    metadata,
    _owner("sensor", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("time", BigInteger),
    _required("actor", Text),
    _required("key_name", Text),  # of the proposer. Unlike a key's id, it outlasts a restore and a renewal
    _required("reason", Text),
    _required("kind", Text),  # settings, pin or unpin
    _required("body", _Json),
    _required("revision", Integer),  # the one that it was made from
    _required("basis", _Json),  # by name, the values that must still hold when it is approved
    _required("dry_run", _Json),
    _required("status", Text),  # pending, approved or rejected
    Column("decision", _Json),
)

# Readings as they came.
rows = Table(
    "rows",
    metadata,
    _owner("sensor", primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("id", Text),  # None where the server assigns it
    _required("time", BigInteger),
    _required("x", LargeBinary),  # little-endian float64, one per column that the sensor had by then
    Column("held", LargeBinary),  # a bit per column: its value is a copy of an earlier row's
    # False only where release 0.1 found the plant stopped: it did not store columns that only `running` used.
    _required("running", Boolean),
    _required("corrected", Boolean, server_default=false()),  # by hand, so a resend may not change it
    _required("since", Integer, server_default="0"),  # the first batch that sees these readings
    _required("seen", Integer),
    Column("batch", Integer),  # the first that labelled it
    Column("served", _Json),
    Index("rows_by_time", "sensor_id", "time", "key"),
    Index(
        "rows_by_id",
        "sensor_id",
        "id",
        unique=True,
        sqlite_where=text("id IS NOT NULL"),
        postgresql_where=text("id IS NOT NULL"),
    ),
)

# Rows as they were before they were changed or deleted, so that an older version can be fitted again.
former_rows = Table(
    "former_rows",
    metadata,
    Column("serial", _Serial, primary_key=True),
    _owner("sensor"),
    _required("key", BigInteger),
    Column("id", Text),
    _required("time", BigInteger),
    _required("x", LargeBinary),
    _required("running", Boolean),
    _required("seen", Integer),
    Column("batch", Integer),
    Column("served", _Json),
    _required("since", Integer),
    _required("until", Integer),  # the first batch that no longer sees it
    Index("former_rows_by_end", "sensor_id", "until"),
    Index("former_rows_by_key", "sensor_id", "key"),
    Index("former_rows_by_time", "sensor_id", "time", "key"),
)

# What the lab sent, for targets and other analytes; one record per correction.
# Neither `number` nor `text` means withdrawn.
results = Table(
    "results",
    metadata,
    Column("id", _Serial, primary_key=True),
    _owner("sensor"),
    _required("target", Text),
    Column("row_key", BigInteger),  # None while it waits for its row
    Column("row_id", Text),  # the id that it waited for
    Column("sampled", BigInteger),
    Column("began", BigInteger),  # of a composite sample, which then ends at `sampled`
    Column("sample", Text),  # the lab's id of it
    _required("accepted", Boolean, server_default=false()),  # by a person, so it is never held
    _required("by_time", Boolean, server_default=false()),  # its row was found by `sampled`
    _required("batch", Integer, server_default="0"),  # the first that could bring it to models
    Column("number", Double),
    Column("text", Text),
    Column("qualifier", Text),
    _required("current", Boolean),
    _required("received", BigInteger),
    Column("entered_by", Text),  # None where that was not recorded, or a tag's reading became a result
    Column("accepted_by", Text),
    Index("results_by_row", "sensor_id", "row_key", "row_id"),
    Index("results_by_time", "sensor_id", "sampled"),
    Index("results_by_sample", "sensor_id", "sample"),
)

# What models learn, by output. A record holds from `batch` until `replaced`.
labels = Table(
    "labels",
    metadata,
    Column("id", _Serial, primary_key=True),
    _owner("sensor"),
    _required("output", Text),
    _required("row_key", BigInteger),
    _required("time", BigInteger),  # of the row
    _required("seen", Integer),  # of the row
    Column("number", Double),
    Column("text", Text),
    _required("span", Integer, server_default="0"),  # the earlier rows that a composite sample also covers
    _required("first_batch", Integer),  # the first that lanes learn it in
    _required("came", Integer, server_default="0"),  # the batch that first brought a result for it
    _required("held", Boolean, server_default=false()),  # scored, but not learnt
    _required("batch", Integer),
    Column("replaced", Integer),
    _required(
        "scored", Boolean, server_default=true()
    ),  # False where a revision made it: scores stay as they are
    Index("labels_by_row", "sensor_id", "row_key"),
    Index("labels_by_batch", "sensor_id", "batch"),
    Index("labels_by_time", "sensor_id", "output", "time", "row_key"),
)

batches = Table(
    "batches",
    metadata,
    _owner("sensor", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("received", BigInteger),
    _required("rows", BigInteger),  # how many rows and columns the sensor had
    _required("tags", Integer),
    _required("revision", Integer, server_default="1"),
    Column("lab", _Json),  # by output, the LabState
    Column("reread", Integer),  # the earliest batch whose rows it changed, or NEW_VIEW
    _required("labelled", Integer),
    _required("revised", Integer),
    _required("horizon", BigInteger),  # the latest sample time among its labels
    _required("paused", Boolean),
    Column("served", _Json),
    Index("batches_by_reread", "sensor_id", "reread"),
)

lanes = Table(
    "lanes",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("sensor"),
    _required("strategy", Text),
    _required("through", Integer, default=-1),
    Column("version", Integer),
    Column("total", _Json),
    _required("failures", Integer, default=0),
    Column("failure", Text),  # of the latest step
    Column("job", Text),  # the queued or running job that will advance it
    Column("search_job", Text),  # the same for its background search
    Column("refit_job", Text),  # and for a refit of one of its versions
    _required("revision", Integer, server_default="1"),  # the one that added it
    _required("wants_search", Integer, default=0),  # the version whose search is still to run, or 0
    UniqueConstraint("sensor_id", "strategy"),
    sqlite_autoincrement=True,
)

versions = Table(
    "versions",
    metadata,
    _owner("lane", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("batch", Integer),
    _required("created", BigInteger),
    Column(
        "recipes", LargeBinary
    ),  # JSON of fits and notes, compressed with the part `template` as its dictionary
    Column("template", Text),
    Column("arrays", LargeBinary),  # those that are its own; None once pruned
    Column("parts", _Json),  # by output, the digests of the others
    _required("learns", Boolean, server_default=false()),  # it had arrays for `memories`
    Index("versions_by_batch", "lane_id", "batch"),
)

# What versions share: groups of arrays, and templates of recipes.
parts = Table(
    "parts",
    metadata,
    _owner("sensor", primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("template", Boolean),
    _required("data", LargeBinary),
)

# The arrays that only learning needs, for a lane's latest versions and its checkpoints.
memories = Table(
    "memories",
    metadata,
    _owner("lane", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("arrays", LargeBinary),
)

scores = Table(
    "scores",
    metadata,
    _owner("lane", primary_key=True),
    Column("batch", Integer, primary_key=True),
    _required("changed", BigInteger),  # the sensor's cursor at the last change
    _required("tally", _Json),
    Column("version", Integer),
    _required("failures", _Json),
    _required("skipped_search", Boolean),
    _required("predicted", LargeBinary),
    Column("notes", _CompressedJson),  # by output without a new model, what is known about the instruments
    Index("scores_by_change", "lane_id", "changed"),
)

searches = Table(
    "searches",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("sensor"),
    _required("owner", Text),
    _required("output", Text),
    _required("batch", Integer),
    _required("started", BigInteger),
    Column("finished", BigInteger),
    _required("cancelled", Boolean, default=False),
    Column("result", _Json),
    Column("failure", Text),
    UniqueConstraint("sensor_id", "owner", "output", "batch"),
    sqlite_autoincrement=True,
)

trials = Table(
    "trials",
    metadata,
    Column("search_id", Integer, ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("trial", _CompressedJson),
)

replies = Table(
    "replies",
    metadata,
    _owner("sensor", primary_key=True),
    Column("key", Text, primary_key=True),  # an Idempotency-Key
    _required("digest", Text),
    _required("received", BigInteger),
    _required("reply", _Json),
)

keys = Table(
    "api_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", Text),
    _required("digest", Text, unique=True),
    _required("scope", Text),
    Column("sensor", Text),
    _required("created", BigInteger),
    Column("revoked", BigInteger),
    Column("made_by", Text),
    Column("expires", BigInteger),
    sqlite_autoincrement=True,
)

audit = Table(
    "audit",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("time", BigInteger),
    _required("actor", Text),
    Column("sensor", Text),
    _required("action", Text),
    _required("detail", _Json),
    Index("audit_by_sensor", "sensor", "id"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("beat", Double),  # seconds on the database's clock
)

# Alerts that are still to be delivered.
messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("address", Text),  # a digest, since an address may hold a password
    _required("created", BigInteger),
    _required("due", BigInteger),  # no process tries to deliver it before then
    _required("message", _Json),
    sqlite_autoincrement=True,
)

# The large upload that is not published yet, if there is one; see `drafts.py`.
drafts = Table(
    "drafts",
    metadata,
    _owner("sensor", primary_key=True),
    # By table, the last key or id that was published. The sensor's later records there are the draft's.
    _required("rows", BigInteger),
    _required("results", BigInteger),
    _required("labels", BigInteger),
)
DRAFTED = {rows: rows.c.key, results: results.c.id, labels: labels.c.id}
UNPUBLISHED_NAME = ""
"""Of a sensor that is itself part of a draft."""


@cache
def published(table: Table) -> ColumnElement[bool]:
    """Leaves out a draft's records. A query on a table in DRAFTED needs it, unless the sensor is locked."""
    sensor, last = (select(drafts.c[name]).scalar_subquery() for name in ("sensor_id", table.name))
    return sensor.is_(None) | (table.c.sensor_id != sensor) | (DRAFTED[table] <= last)


def published_part(table: Table) -> Subquery:
    """To read in the table's place."""
    return select(table).where(published(table)).subquery(f"published_{table.name}")
