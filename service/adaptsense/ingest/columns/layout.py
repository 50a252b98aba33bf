"""Which columns of a table hold its times and ids, and whether it is wide or long."""

import re
from dataclasses import dataclass
from itertools import islice

from adaptsense.core.names import listing, name_key, split_unit
from adaptsense.core.problems import BadInput
from adaptsense.ingest.columns.names import LONG, REPORTED, TIMES, bare, is_unit, known_keys
from adaptsense.ingest.table import Parsing, RawTable, Row, Unusable
from adaptsense.ingest.values.cells import text_of
from adaptsense.ingest.values.dates import CLOCK, looks_like_date
from adaptsense.ingest.values.times import is_date_number

_HEAD_ROWS = 30
_WHOLE_DAY = re.compile(r"[^:]*(?:[T ]00?:00(?::00)?)?")


@dataclass(frozen=True)
class Layout:
    time: tuple[int, ...]  # none, one column, or a date and a clock column
    id: int | None
    long: dict[str, int]  # the columns of long data, by role; empty for a wide table
    others: dict[str, int]  # the remaining named columns, by the key of their name
    units: dict[int, str]
    reported: int | None = None  # the column that says when the lab reported a result


def find_layout(parsing: Parsing, table: RawTable) -> Layout:
    if table.events:
        return Layout((0,), None, {"name": 1, "value": 2, "quality": 3, "unit": 4}, {}, {})
    settings, known, units = parsing.settings, known_keys(parsing), dict(table.units)
    columns: dict[str, int] = {}
    unnamed = []
    for column, name in enumerate(table.names):
        key = name_key(name)
        if key not in known:
            stem, unit = split_unit(key)
            if unit and stem in known and all(name_key(other) != stem for other in table.names):
                key, units[column] = stem, split_unit(name)[1] or unit
            elif is_unit(unit) and (renamed := _in_other_unit(parsing, table, stem)):
                key, units[column] = renamed, split_unit(name)[1] or ""
        if not key:
            unnamed.append(column)
        elif columns.setdefault(key, column) != column and key not in map(name_key, settings.ignore):
            raise BadInput(
                f"Columns {columns[key] + 1} and {column + 1} are both named {name!r}, apart from letter "
                "case and spaces. Rename or remove one.",
                column=name,
            )
    identity = columns.pop(name_key(settings.id), None)
    free = {key: column for key, column in columns.items() if key not in known}
    named_time = columns.get(name_key(settings.time)) if settings.time else None
    time = _time_columns(parsing, table, named_time, [*free.values(), *unnamed])
    long = _long_columns(parsing, table, columns, free) if settings.long.name or len(free) > 1 else {}
    if not time and identity is None and not settings.long.name and columns.keys() - free.keys():
        long = {}
    roles = dict.fromkeys(time, "time") | {column: role for role, column in long.items()}
    roles |= {} if identity is None else {identity: "id"}
    parsing.roles |= {table.names[column] or f"column {column + 1}": role for column, role in roles.items()}
    for column in unnamed:
        if column not in roles and any(text_of(row[column]) for row in _head(table)):
            parsing.leave_out(f"column {column + 1}", "it has no name")
    others = {key: column for key, column in columns.items() if column not in roles}
    reported = [(REPORTED[bare(key)], column) for key, column in others.items() if bare(key) in REPORTED]
    return Layout(time, identity, long, others, units, min(reported)[1] if reported else None)


def _in_other_unit(parsing: Parsing, table: RawTable, stem: str) -> str | None:
    """The key of the stored column `P (barg)`, for a table that has `P (bara)` in its place."""
    keys = (name_key(column.name) for column in parsing.schema.columns)
    stored = [key for key in keys if split_unit(key)[0] == stem and is_unit(split_unit(key)[1])]
    alike = [name for name in table.names if split_unit(name_key(name))[0] == stem]
    return stored[0] if len(stored) == len(alike) == 1 else None


def _head(table: RawTable) -> list[Row]:
    return [row for row in islice(table.rows(), _HEAD_ROWS) if not isinstance(row, Unusable)]


def _long_columns(
    parsing: Parsing, table: RawTable, columns: dict[str, int], free: dict[str, int]
) -> dict[str, int]:
    settings, found = parsing.settings, {}
    if any(name_key(target) in columns for target in settings.targets):
        return {}
    for role, usual in LONG.items():
        given = getattr(settings.long, role)
        matches = [(usual[bare(key)], column) for key, column in free.items() if bare(key) in usual]
        if given and name_key(given) in columns:
            found[role] = columns[name_key(given)]
        elif matches:
            found[role] = min(matches)[1]
    return found if "name" in found and "value" in found else {}


def _is_meant_as_time(parsing: Parsing, name: str, texts: list[str]) -> bool:
    """For a column named like a time, but with no readable one. TS may be total solids."""
    misspelt = any(re.search(r"\d:\d\d", text) for text in texts)
    return misspelt or (bare(name) != "ts" and bool(parsing.schema.timed))


def _time_columns(parsing: Parsing, table: RawTable, named: int | None, free: list[int]) -> tuple[int, ...]:
    """The named column, or else the obvious one; with its other half, where date and clock are apart."""
    if not free:
        return () if named is None else (named,)
    head = _head(table)
    dates, clocks, ranks = [], [], {}
    for column in free if named is None else [named, *free]:
        rank = TIMES.get(bare(split_unit(table.names[column])[0]))
        cells = [row[column] for row in head]
        if rank is None and column != named and all(type(cell) is float for cell in cells):
            continue
        texts = [text for text in map(text_of, cells) if text]
        gappy = 2 * len(texts) <= len(head)  # such as the sample times beside a sparse label
        ranks[column] = (column != named, gappy, len(TIMES) if rank is None else rank)
        if texts and 2 * sum(":" in text and bool(CLOCK.fullmatch(text)) for text in texts) > len(texts):
            clocks.append(column)
        elif (
            column == named
            or 2 * sum(map(looks_like_date, texts)) > len(texts)
            or (rank is not None and any(looks_like_date(text) or is_date_number(text) for text in texts))
        ):
            dates.append(column)
        elif rank is not None and (not head or _is_meant_as_time(parsing, table.names[column], texts)):
            ranks[column] = (True, True, len(TIMES) + 1 + rank)  # no times in sight, but surely no tag either
            dates.append(column)
    if not dates:
        return () if named is None else (named,)
    dates.sort(key=ranks.__getitem__)
    if len(dates) > 1 and ranks[dates[0]] == ranks[dates[1]]:
        names = listing([table.names[column] for column in dates])
        raise BadInput(f"Several columns hold times: {names}. Set `time` to the one of the rows or samples.")
    date = dates[0]
    if parsing.settings.time and named is None and parsing.expect == "both":
        parsing.note(
            f"No column is named {parsing.settings.time!r}, so times are from {table.names[date]!r}."
        )
    if clocks and all(_WHOLE_DAY.fullmatch(text_of(row[date])) for row in head):
        return date, min(clocks, key=lambda column: (column != named, abs(column - date), column < date))
    return (date,)
