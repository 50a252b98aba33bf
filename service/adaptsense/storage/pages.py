"""Rows, lab results and batches, read for people: by page, or thinned for a chart."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    exists,
    func,
    literal,
    select,
    tuple_,
)

from adaptsense.domain.data import ALWAYS
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.storage import tables
from adaptsense.storage.database import Stored
from adaptsense.storage.results import HELD_FOR_STATUS, is_result
from adaptsense.storage.tables import batches, published, published_part, results

rows, labels = published_part(tables.rows), published_part(tables.labels)

Span = tuple[int, int]
"""First and last time, both included."""
_LAST = (
    select(*rows.c["key", "id", "time", "served", "seen"])
    .where(rows.c.sensor_id == bindparam("sensor"), rows.c.time <= bindparam("through"))
    .order_by(rows.c.time.desc(), rows.c.key.desc())
    .limit(bindparam("limit"))
)
_last = _LAST.subquery()
_LAST_PREDICTED = select(_last).where(_last.c.served.is_not(None)).order_by(_last.c.key.desc()).limit(1)


def _past(
    columns: tuple[ColumnElement[Any], ...], place: tuple[int, int], *, backwards: bool = False
) -> ColumnElement[bool]:
    own, last = tuple_(*columns), tuple_(*(literal(value, BigInteger) for value in place))
    return own < last if backwards else own > last


def rows_after(
    connection: Connection, sensor_id: int, span: Span, place: tuple[int, int], limit: int, *, served: bool
) -> list[Stored]:
    """In order of time and key. With `served`, only the rows that clients got a prediction for."""
    order = (rows.c.time, rows.c.key)
    query = select(rows).where(
        rows.c.sensor_id == sensor_id, rows.c.time.between(max(span[0], place[0]), span[1])
    )
    if served:
        query = query.where(rows.c.served.is_not(None))
    return list(connection.execute(query.where(_past(order, place)).order_by(*order).limit(limit)))


def last_rows(
    connection: Connection, sensor_id: int, limit: int, *, through: int = ALWAYS[1]
) -> list[Stored]:
    """Newest first."""
    return list(connection.execute(_LAST, {"sensor": sensor_id, "through": through, "limit": limit}))


def last_predicted(connection: Connection, sensor_id: int, limit: int, *, through: int) -> Stored | None:
    """Of the `last_rows` that have a prediction, the one that arrived last."""
    values = {"sensor": sensor_id, "through": through, "limit": limit}
    return connection.execute(_LAST_PREDICTED, values).first()


def results_after(
    connection: Connection,
    sensor_id: int,
    span: Span,
    place: tuple[int, int] | None,
    limit: int,
    *,
    settings: SensorSettings,
    targets: list[str],
    revisions: bool,
    waiting: bool | None,
    held: bool | None,
    newest: bool = False,
) -> list[Stored]:
    """In order of sample time and id. Those that wait for a row id have no time, and come first.

    With `newest`, pages run backwards: these are the last results before `place`.
    """
    time = func.coalesce(results.c.sampled, literal(ALWAYS[0], BigInteger))
    of_row = (rows.c.sensor_id == results.c.sensor_id) & (rows.c.key == results.c.row_key)
    its_label = (labels.c.sensor_id == results.c.sensor_id) & (labels.c.row_key == results.c.row_key)
    its_label &= (labels.c.output + "" == results.c.target) & (labels.c.number == results.c.number)
    is_held = exists().where(its_label, labels.c.held, labels.c.replaced.is_(None)) | HELD_FOR_STATUS
    query = select(
        results,
        is_held.label("held"),
        time.label("place"),
        rows.c.id.label("given_id"),
        rows.c.batch.label("row_batch"),
    ).outerjoin(rows, of_row)
    query = query.where(
        results.c.sensor_id == sensor_id,
        published(results),
        results.c.target.in_(targets),
        time.between(*span),
    )
    if place:
        query = query.where(_past((time, results.c.id), place, backwards=newest))
    if not revisions:
        query = query.where(results.c.current, is_result(settings))
    if held is not None:
        query = query.where(is_held if held else ~is_held)
    if waiting is not None:
        query = query.where(results.c.row_key.is_(None) if waiting else results.c.row_key.is_not(None))
    if newest:
        return list(connection.execute(query.order_by(time.desc(), results.c.id.desc()).limit(limit)))[::-1]
    return list(connection.execute(query.order_by(time, results.c.id).limit(limit)))


def newest_batches(connection: Connection, sensor_id: int, *, before: int | None, limit: int) -> list[Stored]:
    query = select(batches).where(batches.c.sensor_id == sensor_id, batches.c.number > 0)
    return newest_first(connection, query, batches.c.number, before, limit)


def newest_first(
    connection: Connection, query: Select[Any], number: Column[int], before: int | None, limit: int
) -> list[Stored]:
    """A page of numbered records. `before` is the last number on the page before."""
    if before is not None:
        query = query.where(number < before)
    return list(connection.execute(query.order_by(number.desc()).limit(limit)))


def span_of_rows(connection: Connection, sensor_id: int, within: Span) -> Span | None:
    times = select(rows.c.time).where(rows.c.sensor_id == sensor_id, rows.c.time.between(*within)).limit(1)
    first, last = (connection.scalar(times.order_by(order)) for order in (rows.c.time, rows.c.time.desc()))
    return None if first is None or last is None else (first, last)


def first_rows(connection: Connection, sensor_id: int, span: Span, width: int) -> list[Stored]:
    """The first row of each bucket of time, and the last row of all."""
    bucket = (rows.c.time - literal(span[0], BigInteger)) // literal(width, BigInteger)
    mine = rows.c.sensor_id == sensor_id
    points = select(rows.c.time, bucket.label("bucket")).where(mine, rows.c.time.between(*span)).subquery().c
    times = [*connection.scalars(select(func.min(points.time)).group_by(points.bucket)), span[1]]
    query = select(rows).where(mine, rows.c.time.in_(times)).order_by(rows.c.time, rows.c.key)
    return list(connection.execute(query))


def served_buckets(
    connection: Connection, sensor_id: int, index: int, output: Output, span: Span, width: int
) -> list[Stored]:
    """Per bucket of time: its first time, and the extremes of the predictions and of their intervals.

    For states, per bucket and state: its first time, the state and its count.
    """
    value, low, high = (rows.c.served[(field, index)] for field in ("y", "low", "high"))
    within = (rows.c.sensor_id == sensor_id) & rows.c.time.between(*span) & rows.c.served.is_not(None)
    if not output.numeric:
        return _buckets(connection, rows.c.time, within, span, width, state=value.as_string())
    return _buckets(
        connection,
        rows.c.time,
        within,
        span,
        width,
        value=value.as_float(),
        low=low.as_float(),
        high=high.as_float(),
    )


def label_buckets(
    connection: Connection, sensor_id: int, output: Output, span: Span, width: int, settings: SensorSettings
) -> list[Stored]:
    """The same for labels, which have no intervals. Numbers also have the sample times of their extremes."""
    if output.numeric:
        return _result_buckets(connection, sensor_id, output, span, width, settings)
    within = (
        (labels.c.sensor_id == sensor_id) & (labels.c.output == output.name) & labels.c.replaced.is_(None)
    )
    return _buckets(
        connection, labels.c.time, within & labels.c.time.between(*span), span, width, state=labels.c.text
    )


def _result_buckets(
    connection: Connection, sensor_id: int, output: Output, span: Span, width: int, settings: SensorSettings
) -> list[Stored]:
    time, value = results.c.sampled, results.c.number
    bucket = (time - literal(span[0], BigInteger)) // literal(width, BigInteger)
    mine = (results.c.sensor_id == sensor_id) & (results.c.target + "" == output.name) & results.c.current
    mine &= time.between(*span) & results.c.row_key.is_not(None) & is_result(settings) & published(results)
    ends = (
        func.first_value(time).over(partition_by=bucket, order_by=order).label(name)
        for name, order in (("min_time", value), ("max_time", value.desc()))
    )
    points = select(bucket.label("bucket"), time, value, *ends).where(mine).subquery().c
    first = func.min(points.sampled).label("time")
    extremes = func.min(points.number).label("min"), func.max(points.number).label("max")
    times = (func.min(points[name]).label(name) for name in ("min_time", "max_time"))
    return list(connection.execute(select(first, *extremes, *times).group_by(points.bucket).order_by(first)))


def _buckets(
    connection: Connection,
    time: ColumnElement[int],
    within: ColumnElement[bool],
    span: Span,
    width: int,
    **cells: ColumnElement[Any],
) -> list[Stored]:
    bucket = (time - literal(span[0], BigInteger)) // literal(width, BigInteger)
    named = (cell.label(name) for name, cell in cells.items())
    points = select(time.label("time"), bucket.label("bucket"), *named).where(within).subquery().c
    first = func.min(points.time).label("time")
    if "state" in cells:
        query = select(first, points.state, func.count().label("rows")).where(points.state.is_not(None))
        return list(connection.execute(query.group_by(points.bucket, points.state).order_by(first)))
    query = select(first, func.min(points.value).label("min"), func.max(points.value).label("max"))
    if "low" in cells:
        query = query.add_columns(func.min(points.low).label("low"), func.max(points.high).label("high"))
    return list(
        connection.execute(query.where(points.value.is_not(None)).group_by(points.bucket).order_by(first))
    )


def last_answered(connection: Connection, sensor_id: int, through: int) -> Stored | None:
    """The latest row with a prediction, if it is among the last few."""
    return next((row for row in last_rows(connection, sensor_id, 20, through=through) if row.served), None)
