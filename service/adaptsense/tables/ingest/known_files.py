"""The options that a sensor's first files were read with hold for the plant's next such file."""

from dataclasses import replace
from typing import Any

from adaptsense.domain.names import name_key
from adaptsense.domain.schema import KnownFile, Schema
from adaptsense.tables.ingest.table import Parsing, RawTable

_NAMES = 30  # that are compared
_ALIKE = 0.6  # the share of two tables' names that both must have


def remembered(parsing: Parsing, table: RawTable, schema: Schema, *, has_rows: bool) -> Schema:
    options = parsing.options.model_dump(exclude_none=True)
    settings = {name: getattr(parsing.sensor_settings, name, None) for name in options}
    file = KnownFile(_form(table), _names(table), has_rows, options, settings)
    files = schema.habits.files
    return schema if file in files else replace(schema, habits=replace(schema.habits, files=(*files, file)))


def known_choices(parsing: Parsing, option: str) -> list[str]:
    """For what must be chosen before a table's columns are known."""
    return [value for file in parsing.habits.files if (value := _standing(parsing, file).get(option))]


def recalled(parsing: Parsing, table: RawTable) -> dict[str, Any]:
    """The options of the known file that is most like the table, but for those that it has itself."""
    if not any(file.options for file in parsing.habits.files):
        return {}
    names = set(_names(table))

    def likeness(file: KnownFile) -> tuple[float, bool]:
        shared = len(names & {*file.names}) / len(names | {*file.names})
        return shared * (file.form == _form(table)), file.has_rows == (parsing.expect != "labels")

    file = max(parsing.habits.files, key=likeness)
    if (shared := likeness(file)[0]) < _ALIKE:
        return {}
    options = _standing(parsing, file)
    if shared < 1 or parsing.expect != "both":
        options.pop("lab", None)
    settled = {"encoding", "sheet", *parsing.options.model_dump(exclude_none=True)}
    options = {name: value for name, value in options.items() if name not in settled}
    if told := [f"`{name}` {value}" for name, value in options.items() if value != file.settings[name]]:
        parsing.note(f"The table was read like the first file with such columns: {', '.join(told)}.")
    return options


def _standing(parsing: Parsing, file: KnownFile) -> dict[str, Any]:
    """An option lapses once the sensor's setting of that name is changed."""
    return {
        name: value
        for name, value in file.options.items()
        if getattr(parsing.sensor_settings, name, None) == file.settings[name]
    }


def _form(table: RawTable) -> str:
    return table.form + (table.separator or "")


def _names(table: RawTable) -> tuple[str, ...]:
    return tuple(sorted(map(name_key, table.names))[:_NAMES])
