"""What a sensor's tables have settled so far. Reading a table takes one of these and gives the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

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
    paths: dict[str, str] = field(default_factory=dict)  # by tag: the path of the series that has its name
    autumn: RepeatedHour | None = None

    def copy(self) -> "Habits":
        parts = {name: dict(part) for name, part in vars(self).items() if isinstance(part, dict)}
        return Habits(**parts, autumn=self.autumn)


@dataclass(frozen=True)
class Schema:
    columns: tuple[StoredTag, ...] = ()  # only ever appended, like each one's categories
    timed: bool | None = None  # whether rows have times; None before the first row
    targets: tuple[str, ...] = ()  # all that the sensor has ever had, in the order in which they came
    numeric: Mapping[str, bool] = field(default_factory=dict)  # by target or other analyte that has a result
    units: Mapping[str, str] = field(default_factory=dict)  # the same
    habits: Habits = field(default_factory=Habits)
    held: Mapping[str, LastReading] = field(default_factory=dict)  # by column
