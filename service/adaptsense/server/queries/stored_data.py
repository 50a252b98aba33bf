"""The way back out: rows, predictions and labels by range of time, a page at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from adaptsense.domain import times
from adaptsense.domain.data import ALWAYS, Json
from adaptsense.domain.grades import campaigns
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.reading import zone_of
from adaptsense.domain.timing import LEAST_TOLERANCE
from adaptsense.server.context import Service
from adaptsense.server.queries.unused_results import why_unused
from adaptsense.server.serving import answering
from adaptsense.storage import codec, pages, rows
from adaptsense.storage.results import is_held_for_status
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

_MOMENT = TypeAdapter(datetime)
_FORMULA_START = re.compile(r'^(?=[\t\r]|\s*[-=+@])|(?:^|(?<=[;\t\r\n]))(?=(?:"|[^\S\t\r\n])*[-=+@])')


@dataclass(frozen=True)
class Selection:
    """`start` is included and `end` is not. Both are times or, for a sensor without any, row numbers."""

    start: str | None = None
    end: str | None = None
    after: str | None = None  # the previous page's `next`
    limit: int = 1000

    def span(self, sensor: Sensor) -> pages.Span:
        first = ALWAYS[0] if self.start is None else time_of(sensor, "from", self.start)
        return first, ALWAYS[1] if self.end is None else time_of(sensor, "to", self.end) - 1

    @property
    def place(self) -> tuple[int, int]:
        time, _, key = (self.after or f"{ALWAYS[0]}_-1").partition("_")
        return int(time), int(key)


@dataclass(frozen=True)
class Page:
    items: list[Json]
    next: str | None
    columns: list[str]
    flatten: Callable[[Json], list[Any]]

    def csv(self) -> str:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(
            map(_inert, row) for row in (self.columns, *map(self.flatten, self.items))
        )
        return buffer.getvalue()


def stored_rows(service: Service, name: str, selection: Selection, *, raw: bool) -> Page:
    """As models see them or, with `raw`, every column as it came."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        found = pages.rows_after(
            connection, sensor.id, selection.span(sensor), selection.place, selection.limit, served=False
        )
        stored = rows.as_rows(found, sensor.width)
        seen = RowReader(connection, sensor.id, sensor.width).seen(sensor.view, stored)
    excluded = sensor.view.excluded(stored.times)
    tags = sensor.schema.columns if raw else sensor.view.tags
    items = [
        {
            "id": rows.id_of(row.key, row.id),
            "time": times.iso(row.time) if sensor.schema.timed else None,
            "running": bool(seen.running[place]),
            "excluded": bool(excluded[place]),
            "tags": {
                tag.name: tag.categories[int(cell)] if tag.categories and cell is not None else cell
                for tag, cell in zip(tags, codec.to_cells(x), strict=True)
            },
        }
        for place, (row, x) in enumerate(zip(found, stored.x if raw else seen.x, strict=True))
    ]
    return Page(
        items,
        _next(selection, [(row.time, row.key) for row in found]),
        ["id", "time", *(tag.name for tag in tags)],
        lambda item: [item["id"], item["time"], *item["tags"].values()],
    )


def predictions(service: Service, name: str, selection: Selection) -> Page:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        found = pages.rows_after(
            connection, sensor.id, selection.span(sensor), selection.place, selection.limit, served=True
        )
    items = [answering.reply(sensor, rows.id_of(row.key, row.id), row.time, row.served) for row in found]
    targets = [] if sensor.settings.task == "classify" else _predicted_targets(sensor, items)

    def flatten(item: Json) -> list[Any]:
        def cells() -> Iterator[Any]:
            for target in targets:
                yield item["values"].get(target)
                yield from (item["intervals"] or {}).get(target, (None, None))

        verdict = [item["state"], item["quality"], "; ".join(item["reasons"])]
        return [item["id"], item["time"], *cells(), *verdict, item["strategy"], item["version"]]

    values = [f"{target}{part}" for target in targets for part in ("", " low", " high")]
    return Page(
        items,
        _next(selection, [(row.time, row.key) for row in found]),
        ["id", "time", *values, "state", "quality", "reasons", "strategy", "version"],
        flatten,
    )


def _predicted_targets(sensor: Sensor, items: list[Json]) -> list[str]:
    """Today's targets, and any former ones that these predictions have."""
    return list(
        dict.fromkeys([*sensor.settings.targets, *(name for item in items for name in item["values"])])
    )


def labels(
    service: Service,
    name: str,
    selection: Selection,
    *,
    revisions: bool,
    waiting: bool | None,
    target: str | None,
    held: bool | None = None,
    newest: bool = False,
) -> Page:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        found = pages.results_after(
            connection,
            sensor.id,
            selection.span(sensor),
            selection.place if selection.after else None,
            selection.limit,
            settings=sensor.settings,
            targets=sensor.settings.targets if target is None else [target],
            revisions=revisions,
            waiting=waiting,
            held=held,
            newest=newest,
        )
        unused = why_unused(connection, sensor, found)
    items = [
        {
            "id": result.row_id if result.row_key is None else rows.id_of(result.row_key, result.given_id),
            "time": times.iso(result.sampled) if sensor.schema.timed is not False else None,
            "target": result.target,
            "value": codec.value_of(result),
            "qualifier": result.qualifier,
            "status": _status(sensor, result),
            "batch": result.row_batch,
            "received": times.iso(result.received),
            "unused": reason,
            "start": times.iso(result.began),
            "entered_by": result.entered_by,
            "accepted_by": result.accepted_by,
        }
        for result, reason in zip(found, unused, strict=True)
    ]
    columns = ["id", "time", "target", "value", "qualifier", "status", "batch", "received", "unused", "start"]
    columns += ["entered_by", "accepted_by"]
    return Page(
        items,
        _next(selection, [(r.place, r.id) for r in (found[::-1] if newest else found)]),
        columns,
        lambda item: [item[column] for column in columns],
    )


def series(service: Service, name: str, selection: Selection) -> Json:
    """Served predictions and labels in at most `limit` buckets of time, which keep their extremes."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        span = pages.span_of_rows(connection, sensor.id, selection.span(sensor))

        position = partial(times.position, timed=bool(sensor.schema.timed))

        def columns(found: list[Any]) -> Json:
            table = {
                field: [getattr(row, field) for row in found] for field in (found[0]._fields if found else ())
            }
            return table | {
                name: list(map(position, table.get(name, ())))
                for name in {"time", *table}
                if name.endswith("time")
            }

        if span is None:
            return {"from": None, "to": None, "outputs": {}, "grades": None}
        width = (span[1] - span[0]) // selection.limit + 1
        # A sample may be taken after the last row.
        sampled = (
            span[0],
            min(span[1] + LEAST_TOLERANCE * bool(sensor.schema.timed), selection.span(sensor)[1]),
        )
        outputs = {
            output.name: {
                "predictions": columns(
                    pages.served_buckets(
                        connection, sensor.id, answering.slot_of(sensor, output), output, span, width
                    )
                ),
                "labels": columns(
                    pages.label_buckets(connection, sensor.id, output, sampled, width, sensor.settings)
                ),
            }
            for output in sensor.settings.outputs
        }
        grades = _campaigns(connection, sensor, span, width) if sensor.settings.grade else None
    return {"from": position(span[0]), "to": position(span[1]), "outputs": outputs, "grades": grades}


def _campaigns(connection: Connection, sensor: Sensor, span: pages.Span, width: int) -> Json | None:
    firsts = rows.as_rows(pages.first_rows(connection, sensor.id, span, width), sensor.width)
    grades = sensor.view.grades(firsts)
    return None if grades is None else campaigns(firsts.times, grades, timed=bool(sensor.schema.timed))


def _status(sensor: Sensor, result: Any) -> str:
    if not result.current:
        return "replaced"
    if codec.value_of(result) is None:
        return "withdrawn"
    if is_held_for_status(result):
        return "held"
    if result.held:
        lab = codec.lab_of(sensor.lab, result.target)
        return "held" if lab and result.row_key in lab.held else "set aside"
    return "waiting" if result.row_key is None else "matched"


def _next(selection: Selection, places: list[tuple[int, int]]) -> str | None:
    return "{}_{}".format(*places[-1]) if len(places) == selection.limit else None


def time_of(sensor: Sensor, parameter: str, text: str) -> int:
    if sensor.schema.timed is False:
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise BadInput(f"this sensor's rows have no times, so {parameter} must be a row number")
        return int(text) - 1
    try:
        moment = _MOMENT.validate_python(text)
    except ValidationError:
        raise BadInput(
            f"{parameter} must be a time such as 2026-03-02T08:00:00Z; write a + in it as %2B"
        ) from None
    return times.micros(moment if moment.tzinfo else moment.replace(tzinfo=zone_of(sensor.settings.zone)))


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe, which marks it as text.

    A spreadsheet that splits at semicolons or tabs does not see our quotes. For it, a cell also starts after
    each of those and after a line break.
    """
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
