"""Finds the table in a sheet of cells: below titles, under up to three header rows, above totals."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.names import bare, name_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.names import SAMPLES, is_role, known_keys
from adaptsense.tables.ingest.limits import MAX_COLUMNS, MAX_NAME_CHARACTERS, enforce_name, enforce_shape
from adaptsense.tables.ingest.table import Parsing, RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import Kind, is_plain_number, parse, text_of
from adaptsense.tables.ingest.values.dates import looks_like_date

HEAD_ROWS = 60
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°].{0,4}|\w{1,5}/\w{1,4}|deg ?\w|[mk]?(?:bar|pa|psi)[ ag()]{0,4}|[kcm]?[mgwvalt][23]?|"
    r"pp[mb][vw]?|rpm|hz|ph|cp|cst|gpm|[kcfsh1-]|min|units?",
    re.IGNORECASE,
)
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "average", "mean"})
_FOOT_ROWS = 3
_LONG_AXIS = 10  # so many numbers are not in order by chance


def is_value(text: str) -> bool:
    """Whether a cell is something that no header would hold."""
    kinds = Kind.NUMBER, Kind.MEASURE, Kind.FAULT, Kind.TRUTH
    return is_plain_number(text) or looks_like_date(text) or parse(text).kind in kinds


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Without empty rows and comment lines."""
    for row in rows:
        first = row[0] if row else ""
        if (
            type(first) is not str
            or (first.strip() and not first.startswith("# "))
            or (row.count("") < len(row) and any(map(text_of, row[1:])))
        ):
            yield row


@dataclass(frozen=True)
class _Line:
    texts: list[str]
    filled: int
    values: frozenset[int]  # the columns that hold values
    known: int
    roles: int

    @classmethod
    def of(cls, row: Row, known: set[str]) -> "_Line":
        enforce_shape(1, len(row) if any(row[MAX_COLUMNS:]) else 0)
        texts = [text_of(cell)[: MAX_NAME_CHARACTERS + 1] for cell in row[:MAX_COLUMNS]]
        values = frozenset(i for i, text in enumerate(texts) if text and is_value(text))
        filled = len(texts) - texts.count("")
        names = set(texts) - {""}
        return cls(texts, filled, values, sum(name_key(n) in known for n in names), sum(map(is_role, names)))

    @property
    def units(self) -> bool:
        return not self.known and 2 * sum(bool(_UNIT.fullmatch(text)) for text in self.texts) >= self.filled

    def is_data(self, below: list["_Line"]) -> bool:
        """Whether the best candidate for the header is a row like those below it."""
        if self._is_axis(below):
            return False
        if len(self.values) == self.filled and not self.known:
            return True
        dates = [i for i in self.values if looks_like_date(self.texts[i])]
        if dates and below and all(looks_like_date("".join(below[0].texts[i : i + 1])) for i in dates):
            return True
        measured = any(not self.texts[i].isdigit() for i in self.values)  # wavelengths may name columns
        if not measured or self.known or self.roles:
            return False
        numeric = frozenset().union(*(line.values for line in below))
        return not any(
            parse(self.texts[i]).kind is Kind.WORD for i in numeric - self.values if i < len(self.texts)
        )

    @property
    def _numbers(self) -> Floats:
        return np.array([parse(self.texts[i]).number for i in sorted(self.values)])

    def _is_axis(self, below: list["_Line"]) -> bool:
        """Whether its numbers are a spectrum's wavelengths: in order, and unlike the rows below."""
        if len(self.values) < 2 or not below or not _is_ordered(self._numbers):
            return False
        if any(bare(text) in SAMPLES["sample"] for text in self.texts):
            return True
        under = below[0]._numbers
        if len(self.values) >= _LONG_AXIS:
            return not _is_ordered(under)
        return len(under) > 0 and bool(self._numbers.min() > 100 * np.nan_to_num(np.abs(under)).max())

    def heads(self, below: list["_Line"]) -> bool:
        """Whether this is a further header row: it has only text, mostly above numbers."""
        if self.values:
            return False
        numeric = frozenset().union(*(line.values for line in below))
        above = [text for i, text in enumerate(self.texts) if text and i in numeric]
        words = self.units or all(parse(text).kind is Kind.WORD or text == "-" for text in above)
        return words and 2 * len(above) > self.filled - self.units


def _is_ordered(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def _header_rows(head: list[_Line]) -> range:
    width = max(line.filled for line in head)

    def promise(i: int) -> tuple[int, bool, bool, int, int]:
        line = head[i]
        wide = 2 * line.filled > width
        names = line.known + line.roles if wide or not line.values else 0
        return names, wide, not line.values, line.filled if names else 0, -i

    # Rows after the first one of data cannot be the header, whatever words they hold.
    data = next(
        (
            i
            for i in range(1, len(head))
            if head[i].values and head[i - 1].filled == width and not head[i - 1].values
        ),
        len(head),
    )
    first = last = max(range(data), key=promise)
    if head[first].is_data(head[first + 1 :]):
        cure = "Its first row must name the columns."
        if width == 2 and head[0].filled == 1:
            cure += " If it is one column with decimal commas, put the line sep=; above it."
        raise BadInput(f"The table has no header. {cure}", row=1)
    while last - first < 2 and last + 1 < len(head) and head[last + 1].heads(head[last + 2 :]):
        last += 1
    while last - first < 2 and first and not head[first - 1].values and 2 * head[first - 1].filled > width:
        first -= 1
    return range(first, last + 1)


def _names_and_units(header: list[_Line]) -> tuple[list[str], dict[int, str]]:
    def fitness(line: _Line) -> tuple[int, bool, bool, int, int]:
        distinct = len(set(line.texts[1:]) - {""})
        return line.known, line.roles > 2, not line.units, distinct, -sum(" " in t for t in line.texts[1:])

    *others, best = sorted(header, key=fitness)  # of equals, the one next to the data
    units = next((line.texts for line in others if line.units), [])
    names = best.texts + [""] * (max(len(line.texts) for line in header) - len(best.texts))
    for line in others:
        for i, text in enumerate(line.texts):
            if is_role(text) and (
                not names[i] or (i == 0 and names[i].lower() in ("tag", "tag name", "name"))
            ):
                names[i] = text
    stripped = {i: text.strip("[]") if text[:1] != "(" else text.strip("()") for i, text in enumerate(units)}
    return list(map(enforce_name, names)), {
        i: unit for i, unit in stripped.items() if unit not in ("", "-") and len(unit) <= 40
    }


def open_grid(
    parsing: Parsing, form: str, grid: Callable[[], Iterable[Row]], separator: str | None = None
) -> RawTable:
    known = known_keys(parsing)
    top = list(islice(filled_rows(grid()), HEAD_ROWS))
    if not top:
        raise BadInput("The table is empty. It needs a row of column names, and rows of data below it.")
    first = parsing.by_header("first line", [*map(text_of, top[0])], lambda: _Line.of(top[0], known))
    head = [first, *(_Line.of(row, known) for row in top[1:])]
    header = _header_rows(head)
    names, units = _names_and_units(head[header.start : header.stop])
    if names[0].startswith(('{"', '[{"')):
        raise BadInput("This looks like JSON with other text before it. Send the JSON alone.")
    if header.stop > 1:
        parsing.note(f"The first {header.stop} rows that are not empty were read as title and header.")
    width, body = len(names), top[header.stop :]
    named = max((i + 1 for i, name in enumerate(names) if name), default=0)
    # Some programs leave out a row's last cells if they are empty. Otherwise a short row has lost a cell.
    shortest = 0 if 4 * sum(len(row) < named for row in body) > len(body) + 1 else named
    titles = top[header.start : header.stop]
    if not body and parsing.expect in ("rows", "corrections") and width > 1:
        # A lone row of empty cells asks for a prediction all the same.
        blank = [row for row in grid() if len(row) == width and not any(map(text_of, row))]
        return RawTable(form, names, lambda: blank[:1], units, separator=separator)
    if not body:
        parsing.note("The table has a header, but no rows of data.")

    def rows() -> Iterator[Row | Unusable]:
        for row in _without_totals(islice(filled_rows(grid()), header.stop, None)):
            if isinstance(row, Unusable):
                yield row
            elif row in titles:  # exports that were joined
                continue
            elif len(row) == width:
                yield row
            elif len(row) < shortest or any(map(text_of, row[width:])):
                yield Unusable(f"The row has {len(row)} cells, but the header has {named}.")
            else:
                yield [*row[:width], *[""] * (width - len(row))]

    return RawTable(form, names, rows, units, separator=separator, skipped=header.stop)


def _without_totals(rows: Iterator[Row]) -> Iterator[Row | Unusable]:
    """Marks last rows that say Total or the like where the row before them has a number or a date."""
    foot = deque(islice(rows, _FOOT_ROWS + 1))
    for row in rows:
        yield foot.popleft()
        foot.append(row)
    above: Row = ()
    for row in foot:
        column, text = next(((i, text) for i, text in enumerate(map(text_of, row)) if text), (0, ""))
        word = text.lower().rstrip(":")
        if word in _TOTALS and column < len(above) and ("total" in word or is_value(text_of(above[column]))):
            yield Unusable(f"{text!r} marks a row of totals, which is no data.")
        else:
            above = row
            yield row
