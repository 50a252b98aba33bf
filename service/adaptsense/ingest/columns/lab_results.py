"""A target's cells as lab results."""

from dataclasses import dataclass

import numpy as np

from adaptsense.core.data import Bools, Floats, Ints, Values
from adaptsense.core.settings.reading import name_key
from adaptsense.ingest.columns.tags import encode_words, evidence, mostly_numbers, numbers_of, same_unit
from adaptsense.ingest.table import Parsing
from adaptsense.ingest.values.cells import Kind
from adaptsense.ingest.values.repeats import equal
from adaptsense.ingest.values.scan import Column

_STEP_ROWS = 5  # the least typical length of a step


@dataclass(frozen=True)
class Results:
    """One target's results, by ascending position in its column."""

    at: Ints
    values: Values
    qualifiers: dict[int, str]  # by position in the column

    def only(self, chosen: Bools | Ints) -> "Results":
        return Results(self.at[chosen], self.values[chosen], self.qualifiers)

    def numbered_qualifiers(self) -> dict[int, str]:
        """The qualifiers by position among the results."""
        rows = self.at.tolist() if self.qualifiers else []
        return {i: self.qualifiers[row] for i, row in enumerate(rows) if row in self.qualifiers}


def unit_fits(parsing: Parsing, target: str, unit: str) -> bool:
    """Whether results in this unit can be used. The first unit that a target comes in becomes its own."""
    declared = (value for name, value in parsing.settings.units.items() if name_key(name) == name_key(target))
    parsing.units[target] = next(declared, parsing.units.get(target, unit))
    return same_unit(unit, parsing.units[target])


def wrong_unit(parsing: Parsing, target: str, unit: str) -> str:
    return f"The unit is {unit[:40]!r}, but {target!r} is in {parsing.units[target]!r}. Convert the result."


def _is_numeric(parsing: Parsing, target: str, column: Column, nominal: bool) -> bool | None:
    settings = parsing.settings
    if target in settings.limits or settings.task == "regress":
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
    values: Values
    if numeric is False:
        states = list(parsing.recall("states", target) or ())
        codes = encode_words(column, states, times)
        parsing.remember("states", target, states or None)
        given = ~np.isnan(codes)
        values = np.array([*states, None], object)[np.where(given, codes, -1).astype(int)]
    else:
        values = column.numbers.copy()
        values[column.at] = numbers_of(column, parsing.units.get(target))[column.codes]
        given = ~np.isnan(values)
    if numeric is not None and given.any():
        parsing.numeric[target] = numeric
    for row, code in zip(column.at.tolist(), column.codes.tolist(), strict=True):
        cell, text = column.cells[code], column.texts[code]
        if cell.kind is Kind.WITHDRAWN:
            given[row] = True
        elif given[row]:
            if numeric and cell.kind is Kind.NUMBER and cell.suffix:
                qualifiers[row] = cell.suffix
        elif cell.kind is Kind.FAULT or (cell.kind is Kind.VAGUE and not any(map(str.isalpha, text))):
            parsing.count_bad(target, text, 1)
        elif cell.kind is not Kind.BLANK:
            reason = (
                "is too long, or one state too many"
                if numeric is False
                else ("is no number. If it stands for one, give that in the setting `declared`")
            )
            parsing.reject(lines[row : row + 1], target, f"{text[:80]!r} {reason}.")
    at = np.flatnonzero(given)
    return Results(at, values[at], qualifiers)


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


def _looks_like_stairs(values: Floats) -> bool:
    """Long runs of equal numbers that seldom come back, unlike the numbers of a few states."""
    starts = np.flatnonzero(values != np.append(np.nan, values[:-1]))
    levels = np.unique(values[starts])
    if len(levels) < 3 or np.median(np.diff(starts, append=len(values))) < _STEP_ROWS:
        return False
    return (
        len(levels) > 10 or bool((levels % 1).any()) or (levels.max() > 10 and 2 * len(levels) > len(starts))
    )


def _is_staircase(
    parsing: Parsing, target: str, values: Values, spacing: int | None, beside_tags: bool
) -> bool:
    settings, before = parsing.settings, parsing.recall("stairs", target)
    if settings.staircase is not None:
        return settings.staircase
    # Results that come without tags, and far apart, are the lab's own even if the historian's were stairs.
    if before and (beside_tags or (spacing is not None and spacing <= 2 * (before["spacing"] or 0))):
        return True
    states = values.dtype == object or (settings.task == "classify" and target not in settings.limits)
    if spacing is None or states or not _looks_like_stairs(values):
        return False
    parsing.note(
        f"{target!r} repeats each result until the next, so each step is one label. "
        "Set `staircase` to false if every row is a measurement."
    )
    return True


def steps_only(
    parsing: Parsing, target: str, results: Results, times: Ints | None, *, beside_tags: bool
) -> Results:
    """The first result of each step, if the target is a staircase. A step may go on from an earlier table."""
    order = np.arange(len(results.at)) if times is None else np.argsort(times[results.at], kind="stable")
    values, before = results.values[order], parsing.recall("stairs", target)
    times = None if times is None else times[results.at[order]]
    spacing = None if times is None or len(times) < 2 else int(np.median(np.diff(times)))
    if not len(values) or not _is_staircase(parsing, target, values, spacing, beside_tags):
        return results
    step = np.concatenate([[True], ~equal(values[1:], values[:-1])])
    first, last = (0, 0) if times is None else (int(times[0]), int(times[-1]))
    final = values[-1:].tolist()[0] if values[-1] == values[-1] else None
    if before:
        if times is None or first > before["last"]:
            step[0] = values[0] != before["value"]
        else:
            step[0] = first <= before["first"]  # otherwise this stretch has been read before
        if last < before["last"]:
            last, final = before["last"], before["value"]
        first, spacing = min(first, before["first"]), before["spacing"] or spacing
    parsing.remember("stairs", target, {"first": first, "last": last, "value": final, "spacing": spacing})
    return results.only(np.sort(order[step]))
