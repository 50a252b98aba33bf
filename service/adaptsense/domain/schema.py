"""What a sensor's tables have settled so far. Reading a table takes one of these and gives the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from adaptsense.domain.data import Tag


@dataclass(frozen=True)
class StoredTag(Tag):
    """A column whose readings are stored, whether or not the settings let models see it."""

    left_out: str | None = None  # why it is no tag unless `tags` names it
    truths: bool = False  # it came as true and false, so its 0 and 1 are no sentinels
    grades: tuple[
        str, ...
    ] = ()  # of a column of numbers that has become the grade: its values, as categories


@dataclass(frozen=True)
class Staircase:
    """The stretch of time over which a target was seen to repeat each result until the next."""

    first: int
    last: int
    value: float | str | None  # at `last`
    spacing: int | None


@dataclass(frozen=True)
class RepeatedHour:
    """How far the rows have come through the hour that the clocks repeat in autumn."""

    latest: int
    firsts: tuple[int, ...]  # checksums of the tables that belong to its first pass


@dataclass(frozen=True)
class RowsZone:
    """How the first rows told their zone."""

    by: Literal["name", "offset", "default"]
    name: str = "UTC"


@dataclass(frozen=True)
class KnownFile:
    """A file that the sensor was made from."""

    form: str
    names: tuple[str, ...]  # the keys of some of its columns
    has_rows: bool
    options: dict[str, Any]  # those that it was read with
    settings: dict[str, Any]  # the sensor's of the same names, at that time


class LastReading(NamedTuple):
    """A column's newest reading in long data."""

    time: int
    value: float | None  # None if it was bad
    pace: int = 0  # the time since the reading before it, if the tag came with each of the latest polls
    polls: int = 0  # how many those were, up to the number that proves it


@dataclass
class Habits:
    """How the sensor's sources write their tables. Only `Parsing` changes one, and only its own copy."""

    unreadable: dict[str, str] = field(default_factory=dict)  # by column: why it holds no readings
    decimal: dict[str, str] = field(default_factory=dict)  # by form and separator
    day_order: dict[str, str] = field(default_factory=dict)  # by column and the mark in its dates
    elapsed: dict[str, bool] = field(default_factory=dict)  # by time column: it counts seconds from 0
    states: dict[str, list[str]] = field(default_factory=dict)  # by target
    stairs: dict[str, Staircase] = field(default_factory=dict)  # by target
    by_lot: dict[str, bool] = field(default_factory=dict)  # the targets that repeat a result over its lot
    points: dict[str, str] = field(default_factory=dict)  # by analyte: the sample point of its results
    statuses: dict[str, bool] = field(default_factory=dict)  # the analytes whose results have had known ones
    paths: dict[str, str] = field(default_factory=dict)  # by tag: the path of the series that has its name
    autumn: RepeatedHour | None = None
    zone: RowsZone | None = None
    zone_is_chosen: bool = False  # the sensor was created with `zone`, so that UTC is not just the default
    files: tuple[KnownFile, ...] = ()

    def copy(self) -> "Habits":
        parts: dict[str, Any] = {
            k: dict(part) if type(part) is dict else part for k, part in vars(self).items()
        }
        return Habits(**parts)


@dataclass(frozen=True)
class Schema:
    columns: tuple[StoredTag, ...] = ()  # only ever appended, like each one's categories
    timed: bool | None = None  # whether rows have times; None before the first row
    targets: tuple[str, ...] = ()  # all that the sensor has ever had, in the order in which they came
    numeric: Mapping[str, bool] = field(default_factory=dict)  # by target or other analyte that has a result
    units: Mapping[str, str] = field(default_factory=dict)  # the same
    habits: Habits = field(default_factory=Habits)
    held: Mapping[str, LastReading] = field(default_factory=dict)  # by column
