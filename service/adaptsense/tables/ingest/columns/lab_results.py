"""A target's cells as lab results."""

from dataclasses import dataclass, field, replace

import numpy as np

from adaptsense.domain.data import Bools, Ints, Values
from adaptsense.domain.names import name_key
from adaptsense.tables.ingest.columns.kinds import (
    encode_words,
    evidence,
    mostly_numbers,
    numbers_of,
    same_unit,
    unit_in_cells,
    why_no_reading,
)
from adaptsense.tables.ingest.limits import MAX_ANALYTES
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.cells import Kind
from adaptsense.tables.ingest.values.repeats import equal
from adaptsense.tables.ingest.values.scan import Column

_FEW_ROWS = 100


@dataclass(frozen=True)
class Results:
    """One target's results, by ascending position in its column."""

    at: Ints
    values: Values
    qualifiers: dict[int, str]  # by position in the column
    sentinels: dict[int, float | str] = field(default_factory=dict)  # the same; they are not among `at`

    def only(self, chosen: Bools | Ints) -> "Results":
        return replace(self, at=self.at[chosen], values=self.values[chosen])

    def with_sentinels(self, keys: Ints | None) -> "Results":
        """Sentinels are stored too, since `missing` may change, but never in place of a real result."""
        if not self.sentinels:
            return self
        at = np.array(list(self.sentinels))
        if keys is not None:
            at = at[np.unique(keys[at], return_index=True)[1]]
            at = at[~np.isin(keys[at], keys[self.at])]
        values = np.array([self.sentinels[row] for row in at.tolist()], self.values.dtype)
        both = Results(np.append(self.at, at), np.append(self.values, values), self.qualifiers)
        return both.only(np.argsort(both.at))

    def numbered(self, notes: dict[int, str]) -> dict[int, str]:
        """From positions in the column to positions among the results."""
        rows = self.at.tolist() if notes else []
        return {i: notes[row] for i, row in enumerate(rows) if row in notes}


def _declared_unit(parsing: Parsing, target: str) -> str | None:
    units = parsing.settings.units
    return next((unit for name, unit in units.items() if name_key(name) == name_key(target)), None)


def unit_fits(parsing: Parsing, target: str, unit: str) -> bool:
    """Whether results in this unit can be used. The first unit that a target comes in becomes its own."""
    parsing.units[target] = _declared_unit(parsing, target) or parsing.units.get(target, unit)
    return same_unit(unit, parsing.units[target])


def wrong_unit(parsing: Parsing, target: str, unit: str) -> str:
    return f"The unit is {unit[:40]!r}, but {target!r} is in {parsing.units[target]!r}. Convert the result."


def _is_numeric(parsing: Parsing, target: str, column: Column, nominal: bool) -> bool | None:
    settings = parsing.settings
    if settings.limits_of(target) or settings.task == "regress":
        return True
    if target in parsing.numeric:
        return parsing.numeric[target]
    numbers, words = evidence(column)
    kinds = {cell.kind for cell in column.cells}
    if nominal or Kind.TRUTH in kinds:
        return False
    if settings.task == "classify" and (words or (Kind.VAGUE in kinds and not len(numbers))):
        return False
    return mostly_numbers(numbers, words) if len(numbers) or words else None


def read_results(
    parsing: Parsing, target: str, column: Column, lines: Ints, times: Ints | None, *, nominal: bool = False
) -> Results:
    """The results and withdrawals in a column. Rejects what is neither, nor empty, nor a fault."""
    numeric = _is_numeric(parsing, target, column, nominal)
    qualifiers: dict[int, str] = {}
    sentinels: dict[int, float | str] = {}
    values: Values
    if numeric is False:
        states = list(parsing.habits.states.get(target, ()))
        codes = encode_words(column, states, times)
        if states:
            parsing.habits.states[target] = states
        given = ~np.isnan(codes)
        values = np.array([*states, None], object)[np.where(given, codes, -1).astype(int)]
    else:
        values = column.numbers.copy()
        unit = _declared_unit(parsing, target) or parsing.units.get(target)
        if not unit and (unit := unit_in_cells(parsing, target, column)) and target not in parsing.numeric:
            parsing.units[target] = unit
        values[column.at] = numbers_of(column, unit)[column.codes]
        given = ~np.isnan(values)
    if numeric is not None and given.any():
        parsing.numeric[target] = numeric
    for row, code in zip(column.at.tolist(), column.codes.tolist(), strict=True):
        cell, text = column.cells[code], column.texts[code]
        if cell.kind is Kind.WITHDRAWN:
            given[row] = True
            if cell.suffix:
                qualifiers[row] = cell.suffix
        elif given[row]:
            if numeric and cell.kind is Kind.NUMBER and cell.suffix:
                qualifiers[row] = cell.suffix
        elif cell.kind is Kind.FAULT or (cell.kind is Kind.VAGUE and not any(map(str.isalpha, text))):
            parsing.count_bad(target, text, 1)
            if (
                cell.sentinel
                and target in parsing.numeric
                and not (numeric and np.isnan(cell.sentinel.number))
            ):
                sentinels[row] = cell.sentinel.number if numeric else text
        elif cell.kind is not Kind.BLANK:
            reason = (
                "is too long, or one state too many"
                if numeric is False
                else ("is no number. If it stands for one, give that in the setting `declared`")
            )
            parsing.reject(lines[row : row + 1], target, f"{text[:80]!r} {reason}.")
    at = np.flatnonzero(given)
    if len(sentinels) > max(_FEW_ROWS, len(at)):  # then they are how this file writes an empty cell
        sentinels = {}
    return Results(at, values[at], qualifiers, sentinels)


def without_repeats(parsing: Parsing, target: str, results: Results, keys: Ints, lines: Ints) -> Results:
    """One result for each key of the column: the last, as if they had come one after another."""
    order = np.argsort(keys[results.at], kind="stable")
    ordered = keys[results.at][order]
    last = order[np.searchsorted(ordered, ordered, side="right") - 1]
    if (last == order).all():
        return results
    overruled = order[~equal(results.values[order], results.values[last])]
    reason = "A later row gives another result for the same sample, and that one is used."
    parsing.reject(lines[results.at[overruled]], target, reason)
    return results.only(np.unique(last))


def other_analyte(parsing: Parsing, name: str, column: Column) -> str | None:
    """The name under which a lab's column that is no target is stored; None if it holds no results."""
    key = name_key(name)
    if known := next((other for other in parsing.numeric if name_key(other) == key), None):
        return known
    full = len(parsing.numeric) >= MAX_ANALYTES
    return None if full or why_no_reading(key, column, *evidence(column))[0] else name
