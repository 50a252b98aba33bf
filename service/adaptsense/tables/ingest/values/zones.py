"""Which zone a table's times are in, where they have no offset and the sensor was given no zone."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import RowsZone
from adaptsense.domain.settings.reading import zone_of
from adaptsense.tables.ingest.table import Parsing, RawTable

_CURE = "Set `zone` to that of the times without an offset, such as Europe/Berlin or Etc/UTC."


def zone_for(
    parsing: Parsing, table: RawTable, name: str, moments: Sequence[datetime | None], *, samples: bool
) -> tzinfo:
    """Keeps on record how the first rows told their zone, and checks later tables against that."""
    rows, zone = parsing.habits.zone, zone_of(parsing.settings.zone)
    if parsing.sensor_settings.zone != "UTC" or (rows and parsing.zone_is_chosen):
        return zone
    offsets = {moment.tzinfo for moment in moments if moment}
    offset = min((str(own) for own in offsets - {None, UTC}), default=None)
    if rows is None and not samples and offsets:
        if named := table.zone or parsing.options.zone:
            rows = RowsZone("name", named)
        else:
            rows = RowsZone("offset", offset) if offset else RowsZone("name" if UTC in offsets else "default")
        parsing.habits.zone = rows
    if rows is None or parsing.zone_is_chosen:
        return zone
    if None not in offsets:
        if rows.by == "default" and offset and (samples or parsing.earlier.history):
            problem = f"These times are in {offset}, but the rows' have no offset, and were read as UTC."
            if parsing.earlier.history:
                raise BadInput(f"{problem} {_CURE}", column=name)
            parsing.note(problem)
        return zone
    if rows.by == "default":
        return zone
    if not (samples or parsing.earlier.history):
        if rows.name != "UTC":
            parsing.note(f"Times without an offset were read as UTC, but earlier rows are in {rows.name}.")
        return zone
    if rows.by == "offset":  # which does not tell when summer time begins
        raise BadInput(f"These times have no offset, but the rows are in {rows.name}. {_CURE}", column=name)
    parsing.note(f"Times without an offset were read in the rows' zone, {rows.name}. `zone` sets another.")
    return zone_of(rows.name)
