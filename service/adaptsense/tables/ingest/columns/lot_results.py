"""Lab results that name their lot, and those that a table repeats on all of a lot's rows."""

from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.lots import sample_of
from adaptsense.domain.names import name_key
from adaptsense.tables.ingest.columns.lab_results import Results
from adaptsense.tables.ingest.columns.layout import Layout
from adaptsense.tables.ingest.limits import MAX_NAME_CHARACTERS
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.ids import tidy_id
from adaptsense.tables.ingest.values.repeats import equal
from adaptsense.tables.ingest.values.scan import Texts

_ONE_LOT_ROWS = 10  # of a sensor's first lot, that show its result to be repeated
_LONGEST_NAME = MAX_NAME_CHARACTERS - 30  # which leaves room for the rest of a sample's id


def lot_column(parsing: Parsing, layout: Layout) -> int | None:
    lot = parsing.settings.lot
    return layout.others.get(name_key(lot)) if lot else None


def lot_names(texts: Texts) -> list[str]:
    """By row; empty where it names no lot."""
    names = [tidy_id(text) if len(text) <= _LONGEST_NAME else "" for text in texts.distinct]
    return [names[code] for code in texts.codes.tolist()]


def as_ids(parsing: Parsing, names: list[str], lines: Ints) -> tuple[Ints, list[str]]:
    """As `read_ids`, for results that have nothing else to go by."""
    distinct, codes = np.unique(np.array(names, dtype=str), return_inverse=True)
    nameless = distinct[codes] == ""
    parsing.reject(lines[nameless], parsing.settings.lot, "The result names no lot, and has no time.")
    return np.where(nameless, -1, codes), list(map(sample_of, distinct.tolist()))


def timed_samples(names: list[str], times: Ints, at: Ints) -> dict[int, str]:
    """By position, the sample ids of results that have both a lot and a time."""
    return {row: sample_of(names[row], int(times[row])) for row in at.tolist() if names[row]}


class TableLots:
    """The lots of a table's rows."""

    def __init__(self, parsing: Parsing, names: list[str], times: Ints | None) -> None:
        self._parsing, self._names = parsing, names
        order = np.arange(len(names)) if times is None else np.argsort(times, kind="stable")
        ordered = np.array(names, dtype=str)[order]
        self._order, ordered = order[ordered != ""], ordered[ordered != ""]
        self._lots = np.cumsum(np.append(False, ordered[1:] != ordered[:-1]))[: len(ordered)]
        self.repeats = False  # whether a target is repeated

    def last_only(self, target: str, results: Results) -> tuple[Results, dict[int, str]] | None:
        """Each lot's result once, and its sample id by position; None unless the target is repeated."""
        parsing, places = self._parsing, np.full(len(self._names), -1)
        places[results.at] = np.arange(len(results.at))
        given = places[self._order] >= 0
        own, lots = places[self._order][given], self._lots[given]
        if parsing.settings.staircase is False or not len(own):
            return None
        values, is_last = results.values[own], np.append(lots[1:] != lots[:-1], True)
        if not (equal(values[1:], values[:-1]) | is_last[:-1]).all():
            parsing.habits.by_lot.pop(target, None)
            return None
        if target not in parsing.habits.by_lot:
            count, rows = int(is_last.sum()), int(np.isin(self._lots, lots).sum())
            several = len(own) >= 2 * count and not equal(values[1:], values[:-1]).all()
            first = len(own) >= _ONE_LOT_ROWS and target not in parsing.schema.numeric
            if len(own) < 0.8 * rows or not (several or first):
                return None
            parsing.habits.by_lot[target] = True
            parsing.note(
                f"{target!r} is the same on all rows of a lot, so it is one result, of the lot's last row. "
                "Set `staircase` to false if every row is a measurement."
            )
        self.repeats |= target in parsing.settings.targets
        kept = replace(results.only(np.sort(own[is_last])), sentinels={})
        return kept, {row: sample_of(self._names[row]) for row in kept.at.tolist()}

    def is_lab_result(self, numbers: Floats) -> bool:
        """Whether a column goes as a repeated target does. A recipe's setting has fewer values than that."""
        values = numbers[self._order]
        values, lots = values[~np.isnan(values)], self._lots[~np.isnan(values)]
        within: Bools = lots[1:] == lots[:-1]
        if not self.repeats or not within.any() or (values[1:] != values[:-1])[within].any():
            return False
        distinct = len(np.unique(values))
        return (2 * distinct > len(np.unique(lots)) > 1 and distinct > 1) or bool(
            distinct > 5 and (values % 1).any()
        )
