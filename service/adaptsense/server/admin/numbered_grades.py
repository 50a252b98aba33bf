"""Make the grade of a column that was stored as numbers. Its readings stay, and its values get a list."""

from dataclasses import replace

from sqlalchemy import Connection

from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.storage import rows
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.ingest.columns.kinds import with_grades
from adaptsense.tables.ingest.limits import MAX_CATEGORIES
from adaptsense.tables.view.roles import Roles

_FEW = 50  # values, which may be grades however few the rows


def with_stored_grades(connection: Connection, sensor: Sensor, settings: SensorSettings) -> Schema:
    """The sensor's schema, with the values that its rows have in the column of these settings' grade."""
    roles, columns = Roles(settings), list(sensor.schema.columns)
    places = [
        place
        for place, column in enumerate(columns)
        if roles.tag_of(name_key(column.name)) == roles.grade and not column.categorical
    ]
    too_many = min(max(sensor.rows // 2, _FEW), MAX_CATEGORIES)
    for records in rows.every(connection, sensor.id) if places else ():
        stored = rows.as_rows(records, sensor.width)
        for place in places:
            columns[place] = with_grades(columns[place], stored.x[:, place])
            if len(columns[place].grades) >= too_many and settings.grade != sensor.settings.grade:
                raise BadInput(
                    f"`grade` cannot be used: {settings.grade!r} has {too_many:,} values or more, "
                    "so it is a measurement"
                )
    return replace(sensor.schema, columns=tuple(columns))
