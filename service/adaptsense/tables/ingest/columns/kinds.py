"""What a column's cells say: numbers, words, or no measurement at all."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.names import TIMES, bare, name_key, ranked, word_key
from adaptsense.domain.schema import StoredTag
from adaptsense.tables.ingest.limits import MAX_CATEGORIES, MAX_NAME_CHARACTERS
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.cells import Cell, Kind, text_of
from adaptsense.tables.ingest.values.dates import looks_like_date
from adaptsense.tables.ingest.values.scan import Column

_ID_NAME = re.compile(
    r"(?:.*[ .-])?(?:id|no\.?|nr\.?|number|ref|serial|#)|(?:sample|lab|lims|batch|lot) ?(?:id|no|name)?|"
    r"index|row|unnamed: \d+"
)
LOT_NAME = re.compile(
    r"(?:.*[ .-])?(?:lot|batch|run|charge|campaign|heat) ?(?:id|no\.?|nr\.?|number|name|#)?"
)
_REMARK_NAME = re.compile(r"(?:comment|remark|note|annotation)s?")
_NO_VALUE = (Kind.BLANK, Kind.FAULT, Kind.WITHDRAWN)
_SCALES = ranked("k, K, M, G, B, Mil, Bil, Tri, Quadr, Tsd, Tsd., Mio, Mio., Mrd, Mrd., mn, bn, million")
_SURE_ROWS = 10  # fewer rows than this settle nothing for good
LAB_RESULT = "it has values only where there are labels, so it is another lab result"


def same_unit(one: str, other: str) -> bool:
    return len({re.sub(r"[\s°.()\[\]-]|^deg", "", name_key(unit)) for unit in (one, other)}) == 1


def written_unit(column: Column) -> str | None:
    """The one that most of the column's numbers have beside them."""
    units: Counter[str] = Counter()
    for cell, count in zip(column.cells, column.counts(), strict=True):
        if cell.kind is Kind.MEASURE:
            units[cell.suffix] += count
    rest = units.total() + np.count_nonzero(~np.isnan(column.numbers)) if units else 0
    return next((name for name, count in units.items() if 2 * count > rest), None)


def unit_in_cells(parsing: Parsing, name: str, column: Column) -> str | None:
    """For a column whose unit nothing else gives. `1.20 K` may be 1,200, so such a suffix is no unit."""
    if scaled := [t for t, c in zip(column.texts, column.cells, strict=True) if c.suffix in _SCALES]:
        parsing.note(
            f"{name!r} has cells such as {scaled[0]!r}, which may be scaled, so they are not used. "
            "Export plain numbers or, if that is the unit, give it in `units`."
        )
    return None if (unit := written_unit(column)) in _SCALES else unit


def numbers_of(column: Column, unit: str | None) -> Floats:
    """The number that each of the column's texts stands for, or NaN, as for one in another unit."""

    def number(cell: Cell) -> float:
        return np.nan if cell.kind is Kind.MEASURE and not same_unit(cell.suffix, unit or "") else cell.number

    return np.array([number(cell) for cell in column.cells], np.float64)


def evidence(column: Column) -> tuple[Floats, int]:
    """The column's numbers, and how many of its cells are words. Faults speak for neither kind."""
    numbers = np.concatenate([column.numbers, numbers_of(column, written_unit(column))[column.codes]])
    words = sum(n for cell, n in zip(column.cells, column.counts(), strict=True) if cell.kind is Kind.WORD)
    return numbers[~np.isnan(numbers)], words


def mostly_numbers(numbers: Floats, words: int) -> bool:
    return len(numbers) >= words or bool((numbers % 1).any())


def encode_words(column: Column, known: list[str], times: Ints | None, most: int = MAX_CATEGORIES) -> Floats:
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
    places = {word_key(word): place for place, word in enumerate(known[-1:], len(known) - 1)}
    if any(word is not None and word_key(word) not in places for word in words):  # seldom, for a lot's name
        places = {word_key(word): place for place, word in enumerate(known)}
    meanings = np.full(len(words) + 1, np.nan)
    for code in used[np.argsort(firsts)].tolist():
        word = words[code] if code < len(words) else None
        if word is None or len(word) > MAX_NAME_CHARACTERS:
            continue
        if word_key(word) not in places and len(known) < most:
            places[word_key(word)] = len(known)
            known.append(word)
        meanings[code] = places.get(word_key(word), np.nan)
    return meanings[codes]


def with_grades(tag: StoredTag, numbers: Floats) -> StoredTag:
    """A column of numbers that names the grade, with the new ones among these on its list, in their order."""
    distinct, firsts = np.unique(numbers[~np.isnan(numbers)], return_index=True)
    met = map(text_of, distinct[firsts.argsort()][:MAX_CATEGORIES].tolist())
    return replace(tag, grades=tuple(dict.fromkeys((*tag.grades, *met)))[:MAX_CATEGORIES])


def why_no_reading(key: str, column: Column, numbers: Floats, words: int) -> tuple[str | None, bool]:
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
