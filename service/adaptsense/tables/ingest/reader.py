"""The one path from bytes to an upload."""

from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Ints, Values
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import ReadingSettings
from adaptsense.domain.upload import Upload
from adaptsense.tables.ingest.columns.lab_results import Results
from adaptsense.tables.ingest.columns.layout import find_layout
from adaptsense.tables.ingest.columns.staircases import steps_only
from adaptsense.tables.ingest.columns.tags import Tags
from adaptsense.tables.ingest.formats import open_table
from adaptsense.tables.ingest.shapes.long import LongTable
from adaptsense.tables.ingest.shapes.wide import WideTable
from adaptsense.tables.ingest.table import Clock, Expect, Frame, Memory, Parsing, RawTable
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
) -> Upload:
    """Reads a table in any supported form. Pure, and safe to call from several threads.

    The form is told from the bytes; `content_type` only improves the message for a broken body. The
    upload's schema is the given object if the table changed nothing. A target without results has no entry.
    With a `clock`, times that jump into the future are rejected.
    A `memory` saves working out a header again, and must last only as long as the settings and the schema.
    Raises BadInput for a table that is unreadable, ambiguous or not this sensor's, and TooLarge past a limit.
    """
    parsing = Parsing(data, settings, schema, expect, clock, memory)
    return read_table(parsing, open_table(parsing, content_type))


def read_table(parsing: Parsing, table: RawTable) -> Upload:
    tags, before = Tags(parsing, table.nominal), parsing.schema
    if table.names or next(iter(table.rows()), None) is not None:
        layout = find_layout(parsing, table)
        rows, results = (LongTable if layout.long else WideTable)(parsing, table, layout, tags).read()
    else:
        rows, results = tags.no_rows(), {}
    timed = rows.times is not None if before.timed is None and len(rows) else before.timed
    schema = Schema(
        tuple(tags.all), timed, before.targets, parsing.numeric, parsing.units, parsing.habits, parsing.held
    )
    schema = extended(schema, parsing.settings)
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
