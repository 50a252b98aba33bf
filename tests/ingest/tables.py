"""Short ways to read a table and to look at the result."""

import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl

from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.upload import Schema
from adaptsense.ingest import read


def body(table):
    if isinstance(table, list | dict):
        table = json.dumps({"rows": table} if isinstance(table, list) else table)
    return table.encode() if isinstance(table, str) else table


def load(table, after=None, expect="both", **settings):
    """`after` is the earlier upload, whose schema goes through JSON as it does in the service."""
    schema = Schema() if after is None else after.schema
    assert json.loads(json.dumps(schema.memory, allow_nan=False)) == schema.memory
    return read(body(table), SensorSettings(**{"targets": ["y"], **settings}), schema, expect=expect)


def tags(upload):
    """Each tag's cells: numbers, categories or None."""
    return {
        tag.name: [None if np.isnan(v) else tag.categories[int(v)] if tag.categorical else v for v in column]
        for tag, column in zip(upload.schema.tags, upload.rows.x.T.tolist(), strict=True)
    }


def iso(times):
    return [
        (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(t))).isoformat()[:-6] for t in times
    ]


def labels(upload, target="y"):
    return [None if value != value else value for value in upload.results[target].values.tolist()]


def rejected(upload):
    return [rejection.row for rejection in upload.rejected]


def xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()
