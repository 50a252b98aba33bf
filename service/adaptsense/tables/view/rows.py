"""Stored rows to the rows that models see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Rows, Tag, Values, rows_at_once
from adaptsense.domain.expressions import parse_condition, parse_formula
from adaptsense.domain.grades import grade_names
from adaptsense.domain.lots import AGE, LotTag, total_name
from adaptsense.domain.names import name_key, word_key
from adaptsense.domain.schema import StoredTag
from adaptsense.domain.settings.periods import Period
from adaptsense.domain.settings.reading import ReadingSettings
from adaptsense.tables.view.formulas import Formula
from adaptsense.tables.view.memory import Memory
from adaptsense.tables.view.roles import Roles

Before = Callable[[int, int, int], Rows]
"""Takes a time, a key and a count, and gives so many stored rows from just before that place."""
_FIRST_READ = 256  # rows


class View:
    """One revision's way to see a sensor's columns.

    In order: `missing`, `rescale`, `plausible`, `exclude`, `aliases`, `formulas`, `running`.
    Calculated tags come first in `tags`, so that a tag keeps its place when the sensor gains columns.
    With `lot`, the lot's age comes before all, and each tag of numbers is followed by its total.
    """

    def __init__(self, settings: ReadingSettings, columns: Sequence[StoredTag]) -> None:
        self.settings, self.columns, self.roles = settings, columns, Roles(settings)
        self._keys = [name_key(column.name) for column in columns]
        calculated = {name_key(name): Tag(name) for name in sorted(settings.formulas)}
        hidden = {*map(name_key, settings.targets), *calculated}
        self.sources: dict[str, list[int]] = {}  # by tag, its columns, the oldest first
        for place, key in enumerate(self._keys):
            if key not in hidden:
                self.sources.setdefault(self.roles.tag_of(key), []).append(place)
        self.known = {key: self._tag(key, columns[places[0]]) for key, places in self.sources.items()}
        self.known |= calculated
        self.known |= {
            key: self.known[tag]
            for key in map(name_key, settings.aliases)
            if (tag := self.roles.tag_of(key)) in self.known
        }
        self._shown = [key for key in calculated if key not in map(name_key, settings.ignore)] + [
            key
            for key, (first, *_) in self.sources.items()
            if self.roles.why_no_tag(self._keys[first], columns[first].left_out) is None
        ]
        self.lot = self.roles.lot if self.roles.lot in self.sources else None
        """The key of the column that names the lot, once the sensor has it."""
        self.tags = tuple(self.known[key] for key in self._shown)
        if settings.lot:
            self.tags = (LotTag(AGE), *(each for tag in self.tags for each in _with_total(tag)))

        self.formulas = {
            name_key(name): Formula(parse_formula(text), self.known)
            for name, text in settings.formulas.items()
        }
        self.condition = self._condition(settings.running) if settings.running else None
        self._order = [
            key
            for key in TopologicalSorter({key: f.inputs for key, f in self.formulas.items()}).static_order()
            if key in self.formulas
        ]
        formulas = filter(None, (*self.formulas.values(), self.condition))
        needed = {*self._shown, *(key for formula in formulas for key in formula.inputs), self.lot or ""}
        self._reach = sum(formula.reach for formula in self.formulas.values())
        self.looks_back = bool(settings.lot or self._reach)
        """Whether a row's tags rest on earlier rows. Whether it is running never does."""
        self.used = sorted(place for key in needed for place in self.sources.get(key, ()))
        """The columns that anything in this view rests on."""
        self._slots = {place: slot for slot, place in enumerate(self.used)}
        self._plausible = {self.roles.tag_of(name_key(name)): v for name, v in settings.plausible.items()}
        self._rescalings = _Periods(settings.rescale)
        self._exclusions = _Periods(settings.exclude)

    def rows(self, stored: Rows, before: Before | None = None) -> Rows:
        """Without `before`, the rows are taken to be all that the sensor has."""
        if not (before and self.looks_back and len(stored)):
            return self._consecutive(stored)[0]
        parts, count = list[Rows](), _FIRST_READ
        while len(stored):  # from the newest back, one stretch at a time
            count = max(count, min(len(stored), rows_at_once(stored.x.shape[1])))
            earlier = before(int(stored.times[-1]), int(stored.keys[-1]), count)
            is_all = len(earlier) < count
            among = stored[0 if is_all else stored.times.searchsorted(earlier.times[0]) :]
            seen, whole = self._consecutive(Rows.merged([earlier[~np.isin(earlier.keys, among.keys)], among]))
            seen = seen[0 if is_all else whole :]
            if len(found := seen[np.isin(seen.keys, stored.keys)]):
                parts.append(found)
                stored = stored[: -len(found)]
            else:
                count *= 4
        return Rows.joined(parts[::-1])

    def lot_names(self, stored: Rows) -> Floats:
        """The lot's column, which holds numbers or the codes of categories."""
        return self._merged(self.lot, self._judged(stored)) if self.lot else np.full(len(stored), np.nan)

    def grades(self, stored: Rows) -> Values | None:
        """By row, the name of its grade; None for a sensor without grades."""
        if (key := self.roles.grade) not in self.sources:
            return None
        return grade_names(self.known[key], self._merged(key, self._judged(stored)))

    def _judged(self, stored: Rows) -> Floats:
        x = self._readings(stored)
        for index, within in self._exclusions.among(stored.times):
            x[np.ix_(within, self._excluded_slots(index))] = np.nan
        return x

    def _consecutive(self, stored: Rows) -> tuple[Rows, int]:
        """The rows as seen, and the first of them that earlier rows would not change.

        Where `running` cannot be told from the readings, the stored rows' own flag stands.
        """
        x = self._judged(stored)
        running = np.ones(len(stored), dtype=bool)
        if self._is_plain:
            return replace(stored, x=x, running=running), 0
        values = {
            key: self._merged(key, x) for key, places in self.sources.items() if places[0] in self._slots
        }
        names = values.get(self.lot or "", np.full(len(stored), np.nan)) if self.settings.lot else None
        memory = Memory(stored, names) if self.looks_back else None
        for key in self._order:
            result = values[key] = self.formulas[key](values, len(stored), memory)
            low, high = self._plausible.get(key, (-np.inf, np.inf))
            result[(result < low) | (result > high) | self.excluded(stored.times, key)] = np.nan
        if self.condition:
            truth = self.condition(values, len(stored))
            running = np.where(np.isnan(truth), stored.running, truth != 0)
        columns, starts = [values[key] for key in self._shown], None
        if memory and names is not None:
            columns, starts, running = [memory.ages], memory.starts, running & ~np.isnan(names)
            with np.errstate(over="ignore", invalid="ignore"):
                for key in self._shown:
                    columns += [
                        values[key],
                        *([] if self.known[key].categorical else [memory.total(values[key])]),
                    ]
        shown = np.empty((len(stored), len(columns)))
        for column, own in enumerate(columns):
            shown[:, column] = own
        seen = Rows(stored.keys, stored.times, shown, running, starts)
        return seen, memory.whole_from(self._reach) if memory else 0

    def believed(self, stored: Rows) -> Bools:
        """By stored cell: whether it is used, and is neither missing nor a sentinel nor implausible."""
        believed = np.zeros(stored.x.shape, dtype=bool)
        believed[:, self.used] = ~np.isnan(self._readings(stored))
        return believed

    def excluded(self, times: Ints, name: str | None = None) -> Bools:
        """Which of these times are excluded for everything or, with a name, for that tag or target."""
        result = np.zeros(len(times), dtype=bool)
        for index, within in self._exclusions.among(times):
            tags = self.settings.exclude[index].tags
            if tags is None or (name is not None and name_key(name) in map(name_key, tags)):
                result |= within
        return result

    def _tag(self, key: str, column: StoredTag) -> Tag:
        names = (name for name in self.settings.aliases.values() if name_key(name) == key)
        # A change of unit is nothing to doubt once `rescale` has dealt with it.
        rescaled = [r.bounds for r in self.settings.rescale if self.roles.tag_of(name_key(r.tag)) == key]
        changes = [
            change for change in column.unit_changes if not any(a <= change[0] <= b for a, b in rescaled)
        ]
        name = column.name if name_key(column.name) == key else next(names)
        numbered = key == self.roles.grade and not column.categorical
        return Tag(name, column.grades if numbered else column.categories, column.unit, tuple(changes))

    def _condition(self, text: str) -> Formula:
        """A condition that cannot be read is unknown in every row, and says why in its `problems`."""
        names = {name_key(alias): alias for alias in self.settings.aliases}
        tags = [replace(tag, name=names.get(key, tag.name)) for key, tag in self.known.items()]
        try:
            return Formula(parse_condition(text, tags), self.known)
        except ValueError as error:
            unknown = Formula(parse_formula("0 / 0"), {})
            unknown.problems.append(str(error))
            return unknown

    @cached_property
    def _is_plain(self) -> bool:
        return not (
            self.formulas
            or self.condition
            or self.settings.aliases
            or self.settings.lot
            or self._has_numbered_grades
        )

    @cached_property
    def _has_numbered_grades(self) -> bool:
        places = self.sources.get(self.roles.grade or "")
        return bool(places and not self.columns[places[0]].categorical)

    def _readings(self, stored: Rows) -> Floats:
        """The used columns after `missing`, `rescale` and `plausible`. The stored array is never changed."""
        settings = self.settings
        untouched = not (settings.missing or settings.rescale or settings.plausible or settings.exclude)
        if untouched and len(self.used) == stored.x.shape[1]:
            return stored.x
        x = stored.x.take(self.used, axis=1)
        for slots, sentinel in self._sentinels:
            x[(x == sentinel) & slots] = np.nan
        for index, within in self._rescalings.among(stored.times):
            rescaling = settings.rescale[index]
            cells = np.ix_(np.flatnonzero(within), self._slots_of(rescaling.tag, numeric=True))
            with np.errstate(over="ignore"):
                rescaled = rescaling.gain * x[cells] + rescaling.offset
            x[cells] = np.where(np.isinf(rescaled), np.nan, rescaled)
        if settings.plausible:
            x[(x < self._bounds[0]) | (x > self._bounds[1])] = np.nan
        return x

    @cached_property
    def _sentinels(self) -> list[tuple[Bools, float]]:
        """Each value that means no reading, with the used columns in which it does."""
        columns = [self.columns[place] for place in self.used]
        numbers = self.settings.sentinels
        found = [
            (
                np.array([not (c.categorical or (c.truths and number in (0, 1))) for c in columns], bool),
                number,
            )
            for number in numbers
        ]
        words = self.settings.sentinel_words
        for slot, column in enumerate(columns):
            codes = [code for code, word in enumerate(column.categories or ()) if word_key(word) in words]
            found += [(np.arange(len(columns)) == slot, code) for code in codes]
        return found

    @cached_property
    def _bounds(self) -> Floats:
        anything = (-np.inf, np.inf)
        bounds = [
            anything
            if self.columns[place].categorical
            else self._plausible.get(self.roles.tag_of(self._keys[place]), anything)
            for place in self.used
        ]
        return np.array(bounds).reshape(-1, 2).T

    def _slots_of(self, name: str, *, numeric: bool = False) -> Ints:
        """A tag's name means all its columns, and an alias only its own."""
        key = name_key(name)
        places = [
            self._slots[place]
            for place in self.sources.get(self.roles.tag_of(key), ())
            if place in self._slots
            and key in (self._keys[place], self.roles.tag_of(self._keys[place]))
            and not (numeric and self.columns[place].categorical)
        ]
        return np.array(places, dtype=np.int64)

    def _excluded_slots(self, index: int) -> Ints:
        tags = self.settings.exclude[index].tags
        return np.arange(len(self.used)) if tags is None else np.concatenate(list(map(self._slots_of, tags)))

    def _merged(self, key: str, x: Floats) -> Floats:
        """Where several of a tag's columns have a reading, the newest column's counts."""
        first, *others = self.sources[key]
        values = x[:, self._slots[first]]
        for place in others:
            if self.columns[place].categorical == self.columns[first].categorical:
                newer = _recoded(x[:, self._slots[place]], self.columns[place], self.columns[first])
                values = np.where(np.isnan(newer), values, newer)
        if key == self.roles.grade and self._has_numbered_grades:
            codes = {float(grade): code for code, grade in enumerate(self.columns[first].grades)}
            return np.array([codes.get(number, np.nan) for number in values.tolist()], dtype=float)
        return values


def _with_total(tag: Tag) -> tuple[Tag, ...]:
    return (tag,) if tag.categorical else (tag, LotTag(total_name(tag.name), of=tag.name))


def differing(one: Rows, other: Rows) -> Bools:
    """Which rows differ between two views of them that have the same tags."""
    cells = (one.x != other.x) & ~(np.isnan(one.x) & np.isnan(other.x))
    return cells.any(axis=1) | (one.running != other.running)


def _recoded(values: Floats, column: StoredTag, into: StoredTag) -> Floats:
    """From one column's codes to another's. Numbers stay as they are."""
    if column.categories is None:
        return values
    codes = {word_key(word): code for code, word in enumerate(into.categories or ())}
    table = np.array([*(codes.get(word_key(word), np.nan) for word in column.categories), np.nan])
    return table[np.nan_to_num(values, nan=-1).astype(int)]


class _Periods:
    def __init__(self, periods: Sequence[Period]) -> None:
        self._starts, self._ends = np.array([period.bounds for period in periods], np.int64).reshape(-1, 2).T

    def among(self, times: Ints) -> Iterator[tuple[int, Bools]]:
        """The index of each period that may hold some of these times, and which it holds."""
        if len(times) and len(self._starts):
            for index in np.flatnonzero((self._starts <= times.max()) & (self._ends > times.min())).tolist():
                yield index, (self._starts[index] <= times) & (times < self._ends[index])
