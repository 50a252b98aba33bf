"""Columns as tags: which ones are tags, of what kind, and the numbers that their cells stand for."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from adaptsense.core.data import Bools, Floats, Ints, Tag
from adaptsense.core.settings.reading import comparisons, name_key
from adaptsense.core.upload import NewRows
from adaptsense.ingest.columns.names import TIMES, bare
from adaptsense.ingest.limits import MAX_CATEGORIES, MAX_NAME_CHARACTERS, MAX_TAGS, enforce
from adaptsense.ingest.table import Parsing
from adaptsense.ingest.values.cells import Cell, Kind, parse, text_of, word_key
from adaptsense.ingest.values.dates import looks_like_date
from adaptsense.ingest.values.scan import Column

_ID_NAME = re.compile(
    r"(?:.*[ .-])?(?:id|no\.?|nr\.?|number|ref|serial|#)|(?:sample|lab|lims|batch|lot) ?(?:id|no|name)?|"
    r"index|row|unnamed: \d+"
)
_REMARK_NAME = re.compile(r"(?:comment|remark|note|annotation)s?")
_NO_VALUE = (Kind.BLANK, Kind.FAULT, Kind.WITHDRAWN)
_SURE_ROWS = 10  # fewer rows than this settle nothing for good
LAB_RESULT = "it has values only where there are labels, so it is another lab result"


def same_unit(one: str, other: str) -> bool:
    return len({re.sub(r"[\s°.()\[\]-]|^deg", "", name_key(unit)) for unit in (one, other)}) == 1


def numbers_of(column: Column, unit: str | None) -> Floats:
    """The number that each of the column's texts stands for, or NaN.

    A number with a unit beside it counts if that is the column's unit, or else the one most cells have.
    """
    if unit is None:
        units: Counter[str] = Counter()
        for cell, count in zip(column.cells, column.counts(), strict=True):
            if cell.kind is Kind.MEASURE:
                units[cell.suffix] += count
        rest = units.total() + np.count_nonzero(~np.isnan(column.numbers))
        unit = next((name for name, count in units.items() if 2 * count > rest), "")

    def number(cell: Cell) -> float:
        return np.nan if cell.kind is Kind.MEASURE and not same_unit(cell.suffix, unit) else cell.number

    return np.array([number(cell) for cell in column.cells], np.float64)


def evidence(column: Column) -> tuple[Floats, int]:
    """The column's numbers, and how many of its cells are words. Faults speak for neither kind."""
    numbers = np.concatenate([column.numbers, numbers_of(column, None)[column.codes]])
    words = sum(n for cell, n in zip(column.cells, column.counts(), strict=True) if cell.kind is Kind.WORD)
    return numbers[~np.isnan(numbers)], words


def mostly_numbers(numbers: Floats, words: int) -> bool:
    return len(numbers) >= words or bool((numbers % 1).any())


def encode_words(column: Column, known: list[str], times: Ints | None) -> Floats:
    """Each cell's index in `known`, or NaN. New words are appended to it in time order."""
    numbered = np.flatnonzero(~np.isnan(column.numbers))
    numbers, number_codes = np.unique(column.numbers[numbered], return_inverse=True)
    words = [
        None if cell.kind in _NO_VALUE else text.lower() if cell.kind is Kind.TRUTH else text
        for text, cell in zip(column.texts, column.cells, strict=True)
    ] + [text_of(number) for number in numbers.tolist()]
    codes = np.full(len(column.numbers), len(words))
    codes[column.at] = column.codes
    codes[numbered] = len(column.texts) + number_codes
    used, firsts = np.unique(
        codes if times is None else codes[np.argsort(times, kind="stable")], return_index=True
    )
    places = {word_key(word): place for place, word in enumerate(known)}
    meanings = np.full(len(words) + 1, np.nan)
    for code in used[np.argsort(firsts)].tolist():
        word = words[code] if code < len(words) else None
        if word is None or len(word) > MAX_NAME_CHARACTERS:
            continue
        if word_key(word) not in places and len(known) < MAX_CATEGORIES:
            places[word_key(word)] = len(known)
            known.append(word)
        meanings[code] = places.get(word_key(word), np.nan)
    return meanings[codes]


class Tags:
    """The sensor's tags as one table extends them.

    A column that `running` needs but that is no tag is read like one, and kept in `aside`.
    """

    def __init__(self, parsing: Parsing, nominal: frozenset[str]) -> None:
        settings = parsing.settings
        self._parsing = parsing
        self.all = list(parsing.schema.tags)
        self.places = {name_key(tag.name): place for place, tag in enumerate(self.all)}
        self.aside = {
            key: Tag(name, None if words is None else tuple(words))
            for key, (name, words) in parsing.memory.get("aside", {}).items()
        }
        self.plausible = {name_key(name): bounds for name, bounds in settings.plausible.items()}
        self._named = None if settings.tags is None else {name_key(name): name for name in settings.tags}
        self._ignored = set(map(name_key, settings.ignore))
        self._needed = (
            {name_key(part.column) for part in comparisons(settings.running)} if settings.running else set()
        )
        self._nominal = set(map(name_key, (*settings.categorical, *nominal)))
        self._units = {name_key(name): unit for name, unit in settings.units.items()}

    def _allowed(self, key: str) -> bool:
        if self._named is not None:
            return key in self._named
        return key not in self._ignored and (key in self.places or not self._parsing.recall("left_out", key))

    def wanted(self, key: str, name: str) -> bool:
        """Whether a column is worth reading. Records why not."""
        if self._allowed(key) or key in self._needed:
            return True
        why = self._parsing.recall("left_out", key) if self._named is None else "it is not among `tags`"
        self._parsing.left_out[name] = "it is among `ignore`" if key in self._ignored else why
        return False

    def no_rows(self) -> NewRows:
        return NewRows(np.empty((0, len(self.all))), np.empty(0, bool), None, None, np.empty(0, np.int64))

    def get(self, key: str) -> Tag | None:
        return self.all[self.places[key]] if key in self.places else self.aside.get(key)

    def read(
        self, key: str, name: str, unit: str | None, column: Column, times: Ints | None, lab: bool | None
    ) -> Floats | None:
        """The column's values, or None if it is no tag, or not yet. Adds or extends its tag.

        `lab` says that it looks like a lab result: True if surely, False if on few labels, None if not.
        """
        tag = self.get(key)
        if tag is None or (tag.categories and self._was_fault(key, tag, column)):
            tag = self._new(key, name, column, lab)
        if tag is None:
            if name not in self._parsing.left_out:
                self._count_bad(name, column, np.full(len(column.numbers), np.nan))
                self._parsing.leave_out(name, "it has no readings yet")
            return None
        unit = self._units.get(key) if unit is None else unit
        if tag.unit is None and unit:
            tag = replace(tag, unit=self._units.get(key, unit))
        if tag.unit and unit and not same_unit(tag.unit, unit):
            self._parsing.note(f"{tag.name!r} comes in {unit!r} here, but its unit is {tag.unit!r}.")
        if tag.categories is None:
            values = column.numbers.copy()
            if column.texts:
                values[column.at] = numbers_of(column, tag.unit)[column.codes]
        else:
            categories = list(tag.categories)
            values = encode_words(column, categories, times)
            if len(categories) > len(tag.categories):
                tag = replace(tag, categories=tuple(categories))
        self._count_bad(tag.name, column, values)
        if key in self.plausible and not tag.categorical:
            low, high = self.plausible[key]
            implausible = (values < low) | (values > high)
            if implausible.any():
                self._parsing.count_bad(tag.name, "outside the plausible range", int(implausible.sum()))
                values[implausible] = np.nan
        self._keep(key, tag)
        return values

    def _keep(self, key: str, tag: Tag) -> None:
        if key not in self.places and not self._allowed(key):
            self.aside[key] = tag
            self._parsing.remember(
                "aside", key, [tag.name, None if tag.categories is None else list(tag.categories)]
            )
            self._parsing.left_out[tag.name] = "only `running` uses it"
        elif key in self.places:
            self.all[self.places[key]] = tag
        else:
            enforce(len(self.all) + 1, MAX_TAGS, "tags", "Name the ones that matter in the setting `tags`.")
            self.places[key] = len(self.all)
            self.all.append(tag)
            if self._parsing.schema.tags:
                self._parsing.note(f"{tag.name!r} is a new tag.")

    def _count_bad(self, name: str, column: Column, values: Floats) -> None:
        if column.texts:
            counts = np.bincount(column.codes[np.isnan(values[column.at])], minlength=len(column.texts))
            for code in np.flatnonzero(counts).tolist():
                if column.cells[code].kind is not Kind.BLANK:
                    self._parsing.count_bad(name, column.texts[code], int(counts[code]))

    def _was_fault(self, key: str, tag: Tag, column: Column) -> bool:
        """Whether a tag's few words so far were an instrument's faults, as its first numbers now show.

        Stored rows hold their codes, so that tag stays under another name, and a numeric one takes over.
        """
        words = tag.categories or ()
        if key in self._nominal or key not in self.places or len(words) > 3:
            return False
        if any(parse(word).kind is Kind.NUMBER for word in words):
            return False
        numbers, count = evidence(column)
        if not ((numbers % 1).any() or (len(words) == 1 and len(numbers) > count)):
            return False
        retired = replace(tag, name=f"{tag.name} (as text)")
        if name_key(retired.name) in self.places:
            return False
        self.all[self.places[key]] = retired
        self.places = {name_key(tag.name): place for place, tag in enumerate(self.all)}
        self._parsing.remember("held", key, None)
        return True

    def _new(self, key: str, name: str, column: Column, lab: bool | None) -> Tag | None:
        numbers, words = evidence(column)
        name = (self._named or {}).get(key, name)
        if key in self._nominal:
            return Tag(name, ())
        if not len(numbers) and not words:
            return None
        numeric = mostly_numbers(numbers, words)
        if self._named is None and key not in self._needed:
            why, sure = (LAB_RESULT, lab) if lab is not None else _no_reading(key, column, numbers, words)
            if why:
                self._parsing.leave_out(name, f"{why}. Name it in `tags` to use it")
                if sure:
                    self._parsing.remember("left_out", key, why)
                return None
        return Tag(name, None if numeric else ())


def _no_reading(key: str, column: Column, numbers: Floats, words: int) -> tuple[str | None, bool]:
    """Why a column holds no measurement, if so, and whether enough rows show it."""
    sure = len(numbers) + words >= _SURE_ROWS
    if mostly_numbers(numbers, words):
        if bare(key) in TIMES and len(numbers) > 2 and (numbers[1:] > numbers[:-1]).all():
            return "it counts time", sure
        serial = sure and numbers.min() >= 1000 and np.ptp(numbers / 2) == (len(numbers) - 1) / 2
        whole = (serial or _ID_NAME.fullmatch(key)) and not (numbers % 1).any()
        return ("it numbers the rows" if whole and len(np.unique(numbers)) == len(numbers) else None), sure
    distinct = [text for text, cell in zip(column.texts, column.cells, strict=True) if cell.kind is Kind.WORD]
    if _REMARK_NAME.fullmatch(key):
        return "it holds remarks", True
    if all(map(looks_like_date, distinct[:20])):
        return "it holds dates", sure
    if (
        len(distinct) > (0.9 * words if sure or _ID_NAME.fullmatch(key) else words)
        or len(distinct) > MAX_CATEGORIES
    ):
        return "nearly every row has a text of its own, as with sample ids", sure
    return None, sure


def lab_result(values: Floats, filled: Bools, labelled: Bools, rows: int | None = None) -> bool | None:
    """Whether a column is filled, or steps, only where sparse labels are: the `lab` of `Tags.read`.

    The arrays are in time order, and `rows` counts the table's rows where they are more than that.
    """
    labels, rows = np.count_nonzero(labelled), rows or len(labelled)
    if not labels or 2 * labels > rows + 1 or labels == rows:
        return None
    if not (filled & ~labelled).any():
        return bool(np.count_nonzero(filled) >= 3 and 2 * labels <= rows)
    known = np.flatnonzero(~np.isnan(values))
    steps = known[1:][values[known[1:]] != values[known[:-1]]]
    return True if len(steps) >= 5 and 5 * labels <= rows and labelled[steps].all() else None
