"""A table as every form delivers it, and the state of one parsing of it."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

from adaptsense.domain.data import Ints
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions, ReadingSettings
from adaptsense.domain.upload import Rejected
from adaptsense.tables.ingest.earlier import Earlier, EarlierTables
from adaptsense.tables.ingest.limits import MAX_REJECTIONS

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Expect: TypeAlias = Literal["rows", "labels", "both", "corrections"]
"""Corrections are rows of which only the cells that hold something count."""
Row: TypeAlias = Sequence[Any]
Memory: TypeAlias = Callable[[str, object, Callable[[], Any]], Any]
"""Takes a topic, a key and some work. It may reuse the topic's last result, if that had the same key."""
NO_OPTIONS = FileOptions()
NO_EARLIER = EarlierTables(history=False)
_BAD_TEXTS_PER_COLUMN = 20


class Frame(NamedTuple):
    """A DataFrame in place of a file."""

    columns: "pd.DataFrame"
    index_name: str | None  # under which its index is the first column; None leaves the index out


@dataclass(frozen=True)
class Unusable:
    """Stands for a row that its form could not split into cells."""

    reason: str


@dataclass(frozen=True)
class RawTable:
    """Named columns of cells that nobody has interpreted yet."""

    form: str
    names: Sequence[str]
    rows: Callable[[], Iterable[Row | Unusable]]  # may be called again; a row has one cell per name
    units: Mapping[int, str] = field(default_factory=dict)  # by column
    nominal: frozenset[str] = frozenset()  # columns that the form itself declares categorical
    separator: str | None = None
    decimal: str | None = None  # where the form fixes it
    events: bool = False  # the columns are `EVENT_COLUMNS`
    polled: bool = False  # its source sends each tag at every poll, changed or not
    current: bool = False  # it has each tag's present value, with the time of its last change
    skipped: int = 0  # lines of title and header
    sheets: Sequence[str] = ()  # a workbook's, first the one that was read
    lines: Sequence[int] | None = None  # each row's number for the user, where that is not its position
    zone: str | None = None  # the name of its times' zone, where the form has one


EVENT_COLUMNS = ("time", "name", "value", "quality", "unit")


@dataclass(frozen=True)
class Clock:
    """Where the present lies, for the wall clock and for the sensor."""

    now: int
    newest: int | None = None  # the time of the sensor's newest row
    rows: int = 0  # how many it has had, which is the next row's time where rows have none


class Parsing:
    """One call's inputs, and what it has to report. The given schema is never changed."""

    def __init__(
        self,
        data: bytes | Frame,
        settings: ReadingSettings,
        schema: Schema,
        expect: Expect,
        clock: Clock | None = None,
        memory: Memory | None = None,
        options: FileOptions = NO_OPTIONS,
        earlier: Earlier = NO_EARLIER,
    ) -> None:
        self.clock = clock
        self._memory = memory
        self.data = data
        self.sensor_settings = settings
        self.earlier = earlier
        self.schema = schema
        self.expect: Expect = expect
        self.use(options)
        self.habits = schema.habits.copy()
        self.held = dict(schema.held)
        self.numeric = dict(schema.numeric)
        self.units = dict(schema.units)
        self.notes: list[str] = []
        self.bad_cells: dict[str, Counter[str]] = {}
        self.roles: dict[str, str] = {}  # of the columns that are neither tag nor target
        self.left_out: dict[str, str] = {}  # why, by column
        self._rejected: list[Rejected] = []
        self._unlisted = 0

    def use(self, options: FileOptions) -> None:
        if options.lab and self.expect in ("rows", "corrections"):
            raise BadInput("A table that is marked with `lab` makes no rows. Send it to …/labels.")
        self.options, self.expect = options, "labels" if options.lab else self.expect
        own = partial(options.over, self.sensor_settings)
        self.settings: ReadingSettings = self._memory("file options", options, own) if self._memory else own()

    def again(self, notes: Sequence[str], *, lab: bool) -> "Parsing":
        """A fresh one of the same table, with only these notes."""
        given = self.data, self.sensor_settings, self.schema, self.expect, self.clock, self._memory
        other = Parsing(*given, self.options.model_copy(update={"lab": lab}), self.earlier)
        other.notes += notes
        return other

    @property
    def zone_is_chosen(self) -> bool:
        is_new = not self.schema.targets and "zone" in self.sensor_settings.model_fields_set
        return is_new or self.habits.zone_is_chosen or self.options.zone is not None

    def by_header(self, topic: str, header: object, work: Callable[[], T]) -> T:
        """Work that rests on the settings, the schema and `header` alone. Its result must not be changed."""
        key = self.expect, self.settings.time, self.options.lab, self.earlier.history, header
        return work() if self._memory is None else self._memory(topic, key, work)

    @property
    def checksum(self) -> int:
        """By which a resend of the table is known."""
        data = self.data
        return zlib.crc32(
            data.columns.to_csv(index=data.index_name is not None).encode()
            if isinstance(data, Frame)
            else data
        )

    @contextmanager
    def quietly(self, quiet: bool = True) -> Iterator[None]:
        """Drops what is reported within. A column that is only kept for later is nobody's concern yet."""
        kept = self.notes, self.bad_cells, self._rejected, self._unlisted
        if quiet:
            self.notes, self.bad_cells, self._rejected = [], {}, []
        try:
            yield
        finally:
            if quiet:
                self.notes, self.bad_cells, self._rejected, self._unlisted = kept

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, column: str, why: str) -> None:
        self.left_out[column] = why
        self.notes.append(f"{column!r} is not used as a tag: {why}.")

    def count_bad(self, column: str, text: str, count: int) -> None:
        counts = self.bad_cells.setdefault(column, Counter())
        counts[text[:80] if text[:80] in counts or len(counts) < _BAD_TEXTS_PER_COLUMN else "other"] += count

    def reject(self, lines: Ints | Sequence[int] | Sequence[None], column: str | None, reason: str) -> None:
        listed = lines[: MAX_REJECTIONS - len(self._rejected)]
        self._rejected += [Rejected(None if line is None else int(line), column, reason) for line in listed]
        self._unlisted += len(lines) - len(listed)

    @property
    def has_rejections(self) -> bool:
        return bool(self._rejected)

    def rejections(self) -> tuple[Rejected, ...]:
        rest = [Rejected(None, None, f"{self._unlisted:,} more were rejected.")] if self._unlisted else []
        return (*sorted(self._rejected, key=lambda rejection: rejection.row or 0), *rest)
