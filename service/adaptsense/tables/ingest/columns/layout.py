"""Which columns of a table hold its times and ids, and whether it is wide or long."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import NamedTuple

from adaptsense.domain.names import TIMES, bare, listing, name_key, split_unit
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.names import (
    ANALYTES,
    ENDS,
    LONG,
    REPORTED,
    SAMPLES,
    STARTS,
    is_role,
    is_unit,
    known_keys,
)
from adaptsense.tables.ingest.columns.qualities import quality_columns
from adaptsense.tables.ingest.columns.signs import sign_columns
from adaptsense.tables.ingest.columns.time_columns import time_columns
from adaptsense.tables.ingest.formats.grid import is_value
from adaptsense.tables.ingest.table import Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import is_plain_number, text_of
from adaptsense.tables.ingest.values.dates import looks_like_date

_HEAD_ROWS = 30
_TAG_NAMES = {"tagname", "tag", "tagpath", "field", *ANALYTES}  # which no wide table has
_BESIDE_VALUES = re.compile(
    r"quality|status|^table$|^(?:sample|lab|lims|row|tag)?(?:id|no|nr|number|key|index)$"
)


@dataclass(frozen=True)
class Layout:
    time: dict[str, int]  # by part: none, just `date`, or several as `time_parts` joins them
    id: int | None
    long: dict[str, int]  # the columns of long data, by role; empty for a wide table
    others: dict[str, int]  # the remaining named columns, by the key of their name
    units: dict[int, str]
    reported: int | None = None  # the column that says when the lab reported a result
    samples: dict[str, int] = field(default_factory=dict)  # what a lab says about each result, by role
    qualities: dict[int, int] = field(default_factory=dict)  # by a wide table's column, that of its quality
    began: int | None = None  # the column that says when a composite sample was begun
    signs: dict[int, int] = field(default_factory=dict)  # by column of results, that of their < and >


class _Header(NamedTuple):
    """What the names alone say about the columns."""

    columns: dict[str, int]  # by key, all but the id
    free: dict[str, int]  # those of them that the sensor does not know
    id: int | None
    unnamed: list[int]
    repeated: dict[int, int]  # to the first column of that name
    units: dict[int, str]


def _header(parsing: Parsing, table: RawTable) -> _Header:
    settings, known, units = parsing.settings, known_keys(parsing), dict(table.units)
    columns: dict[str, int] = {}
    unnamed, repeated = [], {}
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
            repeated[column] = columns[key]
    identity = columns.pop(name_key(settings.id), None)
    free = {key: column for key, column in columns.items() if key not in known}
    return _Header(columns, free, identity, unnamed, repeated, units)


def find_layout(parsing: Parsing, table: RawTable) -> Layout:
    if table.events:
        return Layout({"date": 0}, None, {"name": 1, "value": 2, "quality": 3, "unit": 4}, {}, {})
    settings, known = parsing.settings, known_keys(parsing)
    head = cache(lambda: [row for row in islice(table.rows(), _HEAD_ROWS) if not isinstance(row, Unusable)])
    columns, free, identity, unnamed, repeated, units = parsing.by_header(
        "header", (table.names, table.units), lambda: _header(parsing, table)
    )
    named_time = columns.get(name_key(settings.time)) if settings.time else None
    began, named_time = _composite(parsing, free, head, named_time)
    free = {key: column for key, column in free.items() if column not in (began, named_time)}
    time = time_columns(parsing, table.names, head, named_time, [*free.values(), *unnamed])
    long = _long_columns(parsing, table, columns, free) if settings.long.name or len(free) > 1 else {}
    if (
        not time
        and identity is None
        and not settings.long.name
        and columns.keys() - free.keys() - {name_key(settings.lot or "")}
    ):
        long = {}
    if long and not settings.long.name and not _is_long(parsing, table, columns, long, time, head()):
        long = {}
    roles = dict.fromkeys(time.values(), "time") | {column: role for role, column in long.items()}
    roles |= {column: role for column, role in ((identity, "id"), (began, "start")) if column is not None}
    others = {key: column for key, column in columns.items() if column not in roles}
    signs = _sign_columns(parsing, table, long, others, [*free.values(), *unnamed, *repeated], roles, head)
    roles |= dict.fromkeys(signs.values(), "qualifier")
    qualities = {} if long else quality_columns(parsing, table.names, others, head)
    for column, first in repeated.items():
        if column not in (*qualities.values(), *signs.values()):
            raise BadInput(
                f"Columns {first + 1} and {column + 1} are both named {table.names[column]!r}, apart from "
                "letter case and spaces. Rename or remove one.",
                column=table.names[column],
            )
    # One that is stored as a tag stays one too, since models read it.
    roles |= {c: "quality" for c in qualities.values() if name_key(table.names[c]) not in known}
    parsing.roles |= {table.names[column] or f"column {column + 1}": role for column, role in roles.items()}
    for column in unnamed:
        if column not in roles and any(text_of(row[column]) for row in head()):
            parsing.leave_out(f"column {column + 1}", "it has no name")
    others = {key: column for key, column in others.items() if column not in roles}
    reported = [(REPORTED[bare(key)], column) for key, column in others.items() if bare(key) in REPORTED]
    return Layout(
        time,
        identity,
        long,
        others,
        units,
        min(reported)[1] if reported else None,
        _sample_columns(parsing, others, identity if long and time else None),
        qualities,
        began,
        signs,
    )


def _sign_columns(
    parsing: Parsing,
    table: RawTable,
    long: dict[str, int],
    others: dict[str, int],
    free: list[int],
    roles: dict[int, str],
    head: Callable[[], Sequence[Row]],
) -> dict[int, int]:
    targets = [others[key] for key in map(name_key, parsing.settings.targets) if key in others]
    results = [long["value"]] if long else targets
    return sign_columns(table, results, [c for c in free if c not in roles], head) if results else {}


def _is_long(
    parsing: Parsing,
    table: RawTable,
    columns: dict[str, int],
    long: dict[str, int],
    time: dict[str, int],
    head: Sequence[Row],
) -> bool:
    """A wide table may have columns `name` and `value` too. Says which was taken, if that loses readings."""
    known, names = known_keys(parsing), [text_of(row[long["name"]]) for row in head]
    if not head or not known.isdisjoint(map(name_key, names)):
        return True
    own = {*long.values(), *time.values(), columns.get(name_key(parsing.settings.id))}
    skipped = set(map(name_key, (*parsing.settings.ignore, parsing.settings.lot or "")))

    def is_measured(key: str, column: int) -> bool:
        cells = [text_of(row[column]) for row in head]
        numbers = [cell for cell in cells if is_plain_number(cell)]
        if not numbers or is_role(key) or _BESIDE_VALUES.search(bare(key)):
            return False
        # A limit or an index is the same for each name, unless no name comes twice.
        varies = len(set(zip(names, cells, strict=True))) > len(set(names)) or len(set(names)) == len(names)
        return key in known or varies

    measured = {k: c for k, c in columns.items() if c not in own and k not in skipped and is_measured(k, c)}
    if not measured:
        return True
    name, value = (table.names[long[role]] for role in ("name", "value"))
    moments = {tuple(text_of(row[column]) for column in time.values()) for row in head}
    has_values = any(is_value(text_of(row[long["value"]])) for row in head)
    looks_long = (bool(time) and len(moments) < len(head) and len(set(names)) > 1) or bare(name) in _TAG_NAMES
    if has_values and looks_long and known.isdisjoint(measured):
        parsing.note(
            f"The table was read as long, by {name!r} and {value!r}, so "
            f"{listing([table.names[c] for c in measured.values()])} is no tag. If it is, name it in `tags`."
        )
        return True
    if has_values and known.isdisjoint(measured):
        parsing.note(f"The table was read as wide. If {name!r} names the tag of each line, set `long.name`.")
    return False


def _composite(
    parsing: Parsing, free: dict[str, int], head: Callable[[], Sequence[Row]], named: int | None
) -> tuple[int | None, int | None]:
    """The column of composite samples' starts, and the time column, which is then that of their ends."""
    if parsing.expect not in ("labels", "both"):
        return None, named

    def named_like(pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
        return {column: match for key, column in free.items() if (match := pattern.fullmatch(bare(key)))}

    def dated(pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
        found = named_like(pattern)
        return {
            c: match for c, match in found.items() if any(looks_like_date(text_of(row[c])) for row in head())
        }

    def blank(pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
        """The first composite may come after more spot samples than the head holds."""
        return {
            column: match
            for column, match in named_like(pattern).items()
            if len(head()) == _HEAD_ROWS and not any(text_of(row[column]) for row in head())
        }

    if not (starts := dated(STARTS) or blank(STARTS)):
        return None, named
    (start, match), end = next(iter(starts.items())), next(iter(dated(ENDS)), None)
    timed = named is not None or any(bare(key) in TIMES for key in free)
    if end is not None and (
        not timed or (parsing.expect == "labels" and all(text_of(row[end]) for row in head()))
    ):
        return start, end
    return (start if timed and match[1] else None), named


def _sample_columns(parsing: Parsing, others: dict[str, int], identity: int | None) -> dict[str, int]:
    """Where long data has times, its `id` can only be the sample's."""
    settings, found = parsing.settings, {} if identity is None else {"sample": identity}
    taken = set(map(name_key, (*settings.targets, *settings.ignore)))
    free = {bare(key): column for key, column in others.items() if key not in taken}
    for role, usual in SAMPLES.items():
        given = name_key(getattr(settings.long, role) or "")
        matches = [(usual[key], free[key]) for key in usual.keys() & free.keys()]
        if given in others or matches:
            found[role] = others[given] if given in others else min(matches)[1]
    return found


def _in_other_unit(parsing: Parsing, table: RawTable, stem: str) -> str | None:
    """The key of the stored column `P (barg)`, for a table that has `P (bara)` in its place."""
    keys = (name_key(column.name) for column in parsing.schema.columns)
    stored = [key for key in keys if split_unit(key)[0] == stem and is_unit(split_unit(key)[1])]
    alike = [name for name in table.names if split_unit(name_key(name))[0] == stem]
    return stored[0] if len(stored) == len(alike) == 1 else None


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
