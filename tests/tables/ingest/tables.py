"""Short ways to read a table and to look at the result."""

import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl

from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import Upload
from adaptsense.storage import codec
from adaptsense.tables.ingest import read
from adaptsense.tables.view.rows import View


def body(table):
    if isinstance(table, list | dict):
        table = json.dumps({"rows": table} if isinstance(table, list) else table)
    return table.encode() if isinstance(table, str) else table


@dataclass(frozen=True)
class Loaded(Upload):
    view: View = None

    @property
    def seen(self):
        return self.view.rows(self.rows.as_rows())


def load(table, after=None, expect="both", **settings):
    """`after` is the earlier upload, whose schema must survive JSON as it does in the service."""
    schema, settings = (
        Schema() if after is None else after.schema,
        SensorSettings(**{"targets": ["y"], **settings}),
    )
    assert codec.load(Schema, json.loads(json.dumps(codec.dump(schema), allow_nan=False))) == schema
    upload = read(body(table), settings, schema, expect=expect)
    return Loaded(**vars(upload), view=View(settings, upload.schema.columns))


def tags(upload):
    """Each tag's cells as models see them: numbers, categories or None."""
    return {
        tag.name: [None if np.isnan(v) else tag.categories[int(v)] if tag.categorical else v for v in column]
        for tag, column in zip(upload.view.tags, upload.seen.x.T.tolist(), strict=True)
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
