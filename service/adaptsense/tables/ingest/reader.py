"""The one path from bytes to an upload."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Ints, Values
from adaptsense.domain.names import listing
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions, ReadingSettings
from adaptsense.domain.upload import LabResults, NewRows, Upload
from adaptsense.tables.ingest.columns.lab_results import Results
from adaptsense.tables.ingest.columns.layout import find_layout
from adaptsense.tables.ingest.columns.staircases import steps_only
from adaptsense.tables.ingest.columns.tags import Tags
from adaptsense.tables.ingest.earlier import Earlier
from adaptsense.tables.ingest.formats import open_table
from adaptsense.tables.ingest.joining import has_sparse_results, is_the_labs, joined, without_own_counter
from adaptsense.tables.ingest.known_files import recalled, remembered
from adaptsense.tables.ingest.shapes.long import LongTable
from adaptsense.tables.ingest.shapes.wide import WideTable
from adaptsense.tables.ingest.table import (
    NO_EARLIER,
    NO_OPTIONS,
    Clock,
    Expect,
    Frame,
    Memory,
    Parsing,
    RawTable,
)
from adaptsense.tables.view.compatibility import extended, misfits, refuse
from adaptsense.tables.view.rows import View

NO_TARGETS = ReadingSettings.model_construct(targets=[])


def read(
    data: bytes | Frame,
    settings: ReadingSettings,
    schema: Schema,
    *,
    expect: Expect,
    content_type: str | None = None,
    clock: Clock | None = None,
    memory: Memory | None = None,
    options: FileOptions = NO_OPTIONS,
    earlier: Earlier = NO_EARLIER,
    remember: bool = False,
) -> Upload:
    """Reads a table in any supported form. Changes nothing, and is safe to call from several threads.

    The form is told from the bytes; `content_type` only improves the message for a broken body. The
    upload's schema is the given object if the table changed nothing. A target without results has no entry.
    With a `clock`, times that jump into the future are rejected.
    A `memory` saves working out a header again, and must last only as long as the settings and the schema.
    With `remember`, the `options` also hold for later tables of this form and with such columns.
    Raises BadInput for a table that is unreadable, ambiguous or not this sensor's, and TooLarge past a limit.
    """
    first = Parsing(data, settings, schema, expect, clock, memory, options, earlier)
    table = open_table(first, content_type)
    _, upload = read_table(first, table)
    if remember:
        first.use(options)
        return replace(
            upload, schema=remembered(first, table, upload.schema, has_rows=bool(len(upload.rows)))
        )
    return upload


class _Reading(NamedTuple):
    tags: Tags
    rows: NewRows
    results: dict[str, LabResults]
    named: Sequence[str] = ()  # the keys of the columns or series that may be tags
    times: Ints | None = None  # of its lines


def read_table(parsing: Parsing, table: RawTable) -> tuple[Parsing, Upload]:
    """A table that may be the lab's or the plant's is read both ways. Returns the parsing that counts."""
    if options := recalled(parsing, table):
        parsing.use(parsing.options.model_copy(update=options))
    opening = list(parsing.notes)
    reading = _read(parsing, table)
    if parsing.expect != "both" or not parsing.schema.columns or not reading.named:
        return parsing, _upload(parsing, reading)
    before, open_question = Tags(parsing, table.nominal), parsing.options.lab is None
    lacks, strange = before.lack_some(reading.named), before.are_strange(reading.named)
    if open_question and lacks and is_the_labs(parsing, reading.rows, reading.results):
        parsing = parsing.again(opening, lab=True)
        parsing.note(
            f"The table was read as the lab's, so it makes no rows, and its {listing(list(reading.named))} "
            "is no reading. If it is the plant's, mark it with `lab` as false."
        )
        return parsing, _upload(parsing, _read(parsing, table))
    if not parsing.earlier.history:
        return parsing, _upload(parsing, reading)
    if len(reading.rows):
        return parsing, _upload(
            parsing, _in_the_history(parsing, table, reading, lacks=lacks, strange=strange)
        )
    if open_question and strange and has_sparse_results(parsing, reading.times, reading.results):
        other = parsing.again(opening, lab=False)
        export = _read(other, table)
        if found := len(export.rows) and joined(other, export.rows, export.results):
            return other, _upload(other, _Reading(export.tags, *found))
    return parsing, _upload(parsing, reading)


def _read(parsing: Parsing, table: RawTable) -> _Reading:
    tags = Tags(parsing, table.nominal)
    if not table.names and next(iter(table.rows()), None) is None:
        return _Reading(tags, tags.no_rows(), {})
    layout = find_layout(parsing, table)
    shape = (LongTable if layout.long else WideTable)(parsing, table, layout, tags)
    return _Reading(tags, *shape.read(), shape.named, shape.times)


def _in_the_history(
    parsing: Parsing, table: RawTable, own: _Reading, *, lacks: bool, strange: bool
) -> _Reading:
    """With its rows fitted to those of the history's earlier tables."""
    if (strange or (lacks and not own.rows.partial)) and (found := joined(parsing, own.rows, own.results)):
        return _Reading(own.tags, *found)
    if strange and parsing.options.lab is None and not (own.rows.partial and parsing.schema.held):
        raise BadInput(
            f"The table has no target and none of the sensor's tags, and its times do not cover those of the "
            f"earlier rows. Its columns are {listing(list(table.names))}. If they are further tags, "
            "mark it with `lab` as false."
        )
    return own._replace(rows=without_own_counter(parsing, own.rows))


def _upload(parsing: Parsing, reading: _Reading) -> Upload:
    before, (tags, rows, results, *_) = parsing.schema, reading
    timed = rows.times is not None if before.timed is None and len(rows) else before.timed
    schema = Schema(
        tuple(tags.all), timed, before.targets, parsing.numeric, parsing.units, parsing.habits, parsing.held
    )
    schema = extended(schema, parsing.sensor_settings)
    if (
        parsing.settings.running
        and parsing.expect == "both"
        and len(rows)
        and not (before.columns or rows.partial)
    ):
        view = View(parsing.settings, schema.columns)
        refuse([misfit for misfit in misfits(view, timed=timed) if misfit[0] == "running"])
    bad_cells = {name: dict(counts) for name, counts in parsing.bad_cells.items()}
    return Upload(
        before if schema == before else schema,
        rows,
        results,
        parsing.rejections(),
        tuple(parsing.notes),
        bad_cells,
    )


def results_among(
    values: Values, times: Ints | None, target: str, settings: ReadingSettings, schema: Schema
) -> tuple[Ints, Schema]:
    """Which of a stored column's readings are lab results, now that it is a target; and the next schema."""
    parsing = Parsing(b"", settings, schema, "both")
    found = steps_only(parsing, target, Results(np.arange(len(values)), values, {}), times, beside_tags=True)
    numeric = {**schema.numeric, target: values.dtype != object} if len(values) else schema.numeric
    return found.at, replace(schema, habits=parsing.habits, numeric=numeric)


def arff_class(data: bytes) -> str | None:
    """The last attribute if the data is ARFF, else None."""
    table = open_table(Parsing(data, NO_TARGETS, Schema(), "both"), None)
    return table.names[-1] if table.form == "ARFF" else None
