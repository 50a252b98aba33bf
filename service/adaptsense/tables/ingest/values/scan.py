"""One pass over a table's rows, into arrays. Memory stays near eight bytes a cell."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from operator import itemgetter
from typing import Any

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.limits import MAX_TEXTS, enforce, enforce_shape
from adaptsense.tables.ingest.table import Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import (
    Cell,
    Kind,
    Rules,
    digits_of,
    is_grouped,
    is_marker,
    mark_shown,
    text_of,
)
from adaptsense.tables.ingest.values.decimals import decimal_mark

_CHUNK_CELLS = 20_000
_DWARFS = 300
_NUMBER_TYPES = frozenset({float, int})
_NOWHERE: Ints = np.empty(0, np.int64)


@dataclass(frozen=True)
class Texts:
    """A column that is kept as text: each row's index into the distinct texts."""

    codes: Ints
    distinct: Sequence[str]


@dataclass(frozen=True)
class Column:
    """A column of values: its plain numbers, and its other cells by position."""

    numbers: Floats
    at: Ints
    codes: Ints  # for each of `at`, an index into `texts` and `cells`
    texts: Sequence[str]
    cells: Sequence[Cell]

    def take(self, rows: Ints) -> "Column":
        """The column of these rows, which must be ascending."""
        if not len(self.at):
            return Column(self.numbers[rows], _NOWHERE, _NOWHERE, (), ())
        nearest = np.minimum(np.searchsorted(self.at, rows), len(self.at) - 1)
        at = np.flatnonzero(self.at[nearest] == rows)
        used, codes = np.unique(self.codes[nearest[at]], return_inverse=True)
        return Column(
            self.numbers[rows], at, codes, [self.texts[i] for i in used], [self.cells[i] for i in used]
        )

    def overruled(self, where: Bools, text: str, cell: Cell) -> "Column":
        """With this in place of those cells. One that names its own fault keeps that name, as a fault."""
        if not where.any():
            return self
        codes, count = np.full(len(where), -1), len(self.texts)
        codes[self.at] = self.codes
        named = [
            cell.kind is Kind.FAULT and np.isnan(c.number) and c.kind is not Kind.BLANK for c in self.cells
        ]
        codes[where] = count + np.where(np.array([*named, False])[codes[where]], codes[where], count)
        at = np.flatnonzero(codes >= 0)
        texts, cells = [*self.texts, *self.texts, text], [*self.cells, *[cell] * (count + 1)]
        whole = Column(np.where(where, np.nan, self.numbers), at, codes[at], texts, cells)
        return whole.take(np.arange(len(where)))

    def as_sent(self) -> "Column":
        """With sentinels as the numbers or words that they are."""
        return replace(self, cells=[cell.sentinel or cell for cell in self.cells])

    def counts(self) -> list[int]:
        """How often each text occurs."""
        return np.bincount(self.codes, minlength=len(self.texts)).tolist()

    def filled(self) -> Bools:
        """Where a cell says anything, a fault included."""
        filled = ~np.isnan(self.numbers)
        filled[self.at] = np.array([cell.kind is not Kind.BLANK for cell in self.cells], bool)[self.codes]
        return filled


def _without_mangled(numbers: Floats, texts: list[str], cells: list[Cell]) -> list[Cell]:
    """A spreadsheet that took a decimal mark for a thousands mark has made 97.333 into 97.333.000 or 97333.

    So a grouped number is none if it dwarfs a column of numbers with decimals.
    """
    grouped = [
        cell.kind is Kind.NUMBER and abs(cell.number) >= 1000 and is_grouped(text)
        for text, cell in zip(texts, cells, strict=True)
    ]
    if not any(grouped):
        return cells
    others = np.abs(np.append(numbers, [c.number for c, own in zip(cells, grouped, strict=True) if not own]))
    others = others[~np.isnan(others)]
    if not (others % 1).any():
        return cells
    limit = _DWARFS * max(others.max(), 1)
    return [
        Cell(Kind.WORD) if own and abs(c.number) > limit else c for c, own in zip(cells, grouped, strict=True)
    ]


def _coder() -> "defaultdict[str, int]":
    return defaultdict(count().__next__)


def _plain(cells: Sequence[Any], decimal: str) -> Floats | None:
    """The cells as numbers if every one is a plain number, which is the common case and needs no rules."""
    try:
        if type(cells[0]) is str:
            joined = "\0".join(cells)
            if "_" in joined or (decimal == "," and "." in joined):
                return None
            if decimal == ",":
                cells, size = joined.replace(",", ".").split("\0"), len(cells)
                if len(cells) != size:
                    return None
        elif not _NUMBER_TYPES.issuperset(map(type, cells)):
            return None
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except (TypeError, ValueError, OverflowError):
        return None


class Scan:
    """A table's `values` columns as a matrix, in that order, and its `texts` columns as text.

    A value column given as None is not in the table, and stays empty. Unusable rows are rejected here.
    Columns in `spare` are only kept for later, so nothing in them can get the table refused.
    """

    def __init__(
        self,
        parsing: Parsing,
        table: RawTable,
        values: Sequence[int | None],
        texts: Sequence[int],
        spare: Collection[int] = (),
    ) -> None:
        mark = decimal_mark(parsing, table, [c for c in values if c is not None and c not in spare])
        if mark is None and spare:
            try:
                mark = decimal_mark(parsing, table, list(spare))
            except BadInput:
                values = [None if column in spare else column for column in values]
        self._spare = {slot for slot, column in enumerate(values) if column in spare}
        self._slots = [slot for slot, column in enumerate(values) if column is not None]
        self._sources = [column for column in values if column is not None]
        self.rules = Rules(parsing.settings, mark or ".")
        self._points_only = table.decimal == "." == mark
        self._declared_mark = parsing.settings.decimal is not None
        self._odd: dict[int, tuple[array[int], array[int], defaultdict[str, int]]] = {}
        self._texts = {column: (array("q"), _coder()) for column in texts}
        self.matrix: Floats = np.empty((0, len(values)))
        dropped: list[int] = []
        rows, seen = iter(table.rows()), 0
        while chunk := list(islice(rows, 1 + _CHUNK_CELLS // max(1, len(table.names)))):
            enforce_shape(seen + len(chunk), max(len(table.names), len(values)))
            usable = [row for row in chunk if not isinstance(row, Unusable)]
            for position, row in enumerate(chunk, seen) if len(usable) < len(chunk) else ():
                if isinstance(row, Unusable):
                    dropped.append(position)
                    parsing.reject([table.lines[position] if table.lines else position + 1], None, row.reason)
            seen += len(chunk)
            if usable:
                self._add(usable)
            if self._distinct_texts() > MAX_TEXTS:
                self._odd = {slot: odd for slot, odd in self._odd.items() if slot not in self._spare}
                cure = "Add columns of free text to `ignore`."
                enforce(self._distinct_texts(), MAX_TEXTS, "different texts", cure)
        self.rows = seen  # the rejected ones included
        lines = np.array(table.lines, np.int64) if table.lines else np.arange(1, seen + 1)
        self.lines: Ints = np.delete(lines, dropped) if dropped else lines

    def _distinct_texts(self) -> int:
        return sum(len(coder) for _, _, coder in self._odd.values())

    def has_texts(self, slot: int) -> bool:
        return slot in self._odd

    def column(self, slot: int) -> Column:
        numbers = self.matrix[:, slot].copy()  # contiguous, since it is passed over many times
        if slot not in self._odd:
            return Column(numbers, _NOWHERE, _NOWHERE, (), ())
        at, codes, coder = self._odd[slot]
        texts, mark = list(coder), self.rules.decimal
        # A column that proves the other mark is read by it, whatever the rest of the table does.
        other = "," if mark == "." else "."
        if not self._declared_mark and any(other in t and mark_shown(digits_of(t)) == other for t in texts):
            cells = [self.rules(text, other if other in text else mark) for text in texts]
        else:
            cells = [self.rules(text) for text in texts]
        cells = _without_mangled(numbers, texts, cells)
        if self._points_only:
            cells = [
                Cell(Kind.WORD) if is_grouped(t) and t.count(".") > 1 else c
                for t, c in zip(texts, cells, strict=True)
            ]
        order = np.argsort(at, kind="stable")
        return Column(
            numbers,
            np.array(at, np.int64)[order],
            np.array(codes, np.int64)[order],
            texts,
            cells,
        )

    def texts(self, column: int) -> Texts:
        codes, coder = self._texts[column]
        return Texts(np.frombuffer(codes, np.int64), list(coder))

    def _add(self, rows: list[Row]) -> None:
        start, width = self.matrix.shape
        self.matrix.resize((start + len(rows), width), refcheck=False)  # in place: no second copy
        for column, (codes, coder) in self._texts.items():
            codes.extend([coder[text_of(row[column])] for row in rows])
        block, stride = self.matrix[start:], len(self._sources)
        if stride < width:
            block.fill(np.nan)
        if not stride:
            return
        picked = map(itemgetter(*self._sources), rows)
        cells = list(chain.from_iterable(picked) if stride > 1 else picked)
        numbers = _plain(cells, self.rules.decimal)
        if numbers is None:
            numbers = np.empty(len(cells))
            for i, slot in enumerate(self._slots):
                part = cells[i::stride]
                plain = _plain(part, self.rules.decimal) if len(part) > 1 else None
                numbers[i::stride] = self._one_by_one(part, slot, start) if plain is None else plain
        bad = np.zeros(len(numbers), bool)
        if (large := np.abs(numbers) > 2e9).any():
            bad[large] = is_marker(np.abs(numbers[large]))
        for sentinel in self.rules.sentinels:
            bad |= numbers == sentinel
        for position in bad.nonzero()[0].tolist():
            row, i = divmod(position, stride)
            self._keep(self._slots[i], start + row, text_of(float(numbers[position])))
            numbers[position] = np.nan
        block[:, self._slots if stride < width else slice(None)] = numbers.reshape(-1, stride)

    def _one_by_one(self, cells: Sequence[Any], slot: int, start: int) -> list[float]:
        numbers, comma = [math.nan] * len(cells), self.rules.decimal == ","
        for i, cell in enumerate(cells):
            try:
                if type(cell) is str:
                    if not cell:
                        continue
                    if "_" not in cell and not (comma and "." in cell):
                        numbers[i] = float(cell.replace(",", ".") if comma else cell)
                        continue
                elif type(cell) in _NUMBER_TYPES:
                    numbers[i] = float(cell)
                    continue
            except (ValueError, OverflowError):
                pass
            text = text_of(cell)
            if "." in text and "," in text:
                grouped = self.rules(text)  # as many as there are rows, so not worth keeping as text
                if grouped.kind is Kind.NUMBER and not grouped.suffix:
                    numbers[i] = grouped.number
                    continue
            if text:
                self._keep(slot, start + i, text)
        return numbers

    def _keep(self, slot: int, row: int, text: str) -> None:
        if slot not in self._odd:
            self._odd[slot] = array("i"), array("i"), _coder()
        at, codes, coder = self._odd[slot]
        at.append(row)
        codes.append(coder[text])


def compact(matrix: Floats, rows: Ints | None, columns: Sequence[int]) -> Floats:
    """These ascending rows (None for all) and these columns, written over the matrix's own memory."""
    if rows is None and list(columns) == list(range(matrix.shape[1])):
        return matrix
    rows = np.arange(len(matrix)) if rows is None else rows
    kept = matrix.reshape(-1)[: len(rows) * len(columns)].reshape(len(rows), len(columns))
    for start in range(0, len(rows), 4096):
        kept[start : start + 4096] = matrix[rows[start : start + 4096]][:, list(columns)]
    return kept
