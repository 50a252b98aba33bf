"""What a lab's table says beside each result: its status, and its sample's point, id and start."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.names import bare, listing, name_key, word_key
from adaptsense.domain.outputs import present
from adaptsense.domain.problems import BadInput
from adaptsense.domain.timing import RETIMED
from adaptsense.domain.upload import UNKNOWN_STATUS
from adaptsense.tables.ingest.columns.kinds import numbers_of, written_unit
from adaptsense.tables.ingest.columns.lab_results import Results
from adaptsense.tables.ingest.limits import MAX_NAME_CHARACTERS
from adaptsense.tables.ingest.table import Parsing, RawTable
from adaptsense.tables.ingest.values.cells import Cell, Kind
from adaptsense.tables.ingest.values.quality_codes import is_bad, is_good, without_bad
from adaptsense.tables.ingest.values.repeats import equal
from adaptsense.tables.ingest.values.scan import Column, Scan, Texts
from adaptsense.tables.ingest.values.times import NO_TIME, further_times

_RETRACTED = re.compile(
    r"\b(?:retract|reject|cancel|void|invalid|withdr|delet|revok|supersed|discard|annul|abort|remov|obsolet|"
    r"disapprov|storn|ungültig|verworfen|zurückgezogen|abgelehnt|gelöscht)|in[ -]error|not valid$|^x$"
)
_STANDS = re.compile(
    r"verif|valid|approv|authori|releas|final|complet|accept|report|enter|correct|amend|modif|review|prelim|"
    r"pend|pass|fail|spec|oos|done|freigegeben|^a$"
)
_NEGATED = re.compile(r"^(?:un|non|not|nicht|no\b)")
_YES, _NO = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_BLANK = Cell(Kind.BLANK)


class Samples:
    """`columns` are by role. Positions count the scan's rows."""

    def __init__(self, parsing: Parsing, table: RawTable, scan: Scan, columns: Mapping[str, int]) -> None:
        self._parsing, self._scan, self._columns, self._names = parsing, scan, columns, table.names
        self._table = table
        self._held: dict[str, dict[int, str]] = {}  # by target and position, an unknown status
        self._unread_starts: tuple[int, Bools] | None = None  # their column, and which rows have one

    def read_starts(self, column: int | None, series: Ints | None = None) -> Ints | None:
        """When each composite sample was begun. A cell without a digit, such as `n/a`, marks a spot sample.

        Any other that gives no time makes `sifted` reject its result, which must not pass for a spot sample.
        """
        if column is None:
            return None
        starts = further_times(self._parsing, self._table, self._scan, column, series)
        texts = self._scan.texts(column)
        given = np.array([any(map(str.isdigit, text)) for text in texts.distinct], bool)[texts.codes]
        self._unread_starts = column, given if starts is None else given & (starts == NO_TIME)
        return starts

    def sifted(
        self, target: str, values: Column, rows: Ints, times: Ints | None, status: int | None = None
    ) -> tuple[Column, dict[int, str]]:
        """The target's cells at these rows, with only the results that stand; and their samples' ids."""
        elsewhere = np.zeros(len(rows), bool)
        if "point" in self._columns:
            elsewhere = self._elsewhere(target, self._texts(self._columns["point"], rows), values.filled())
            values = values.overruled(elsewhere, "", _BLANK)
        numbers = values.numbers.copy()
        numbers[values.at] = numbers_of(values, written_unit(values))[values.codes]
        if (status := self._columns.get("status") if status is None else status) is not None:
            values = self._by_status(target, values, self._statuses(status, rows), numbers, times)
            values = values.overruled(elsewhere, "", _BLANK)
        values = self._without_unread_starts(target, values, rows)
        if "sample" not in self._columns or times is None:
            return values, {}
        ids, places = self._texts(self._columns["sample"], rows), defaultdict(list)
        for place in np.flatnonzero(values.filled()).tolist():
            places[ids.distinct[ids.codes[place]]].append(place)
        named, retimed = dict[int, str](), np.zeros(len(rows), bool)
        for name, own in places.items():
            first, last = own[0], own[-1]
            moments = len({int(times[place]) for place in own})
            if moments > 2 or len(name) > MAX_NAME_CHARACTERS or not any(map(str.isdigit, name)):
                continue
            if numbers[first] == numbers[last] or abs(times[first] - times[last]) < RETIMED:
                retimed[[place for place in own if times[place] != times[last]]] = True
                named |= dict.fromkeys(own, name)
        reason = "A later row gives another time for the same sample, and that one is used."
        self._parsing.reject(self._scan.lines[rows[retimed]], target, reason)
        return values.overruled(retimed, "", _BLANK), named

    def _without_unread_starts(self, target: str, values: Column, rows: Ints) -> Column:
        if self._unread_starts is None:
            return values
        column, unread = self._unread_starts
        texts, lost = self._scan.texts(column), unread[rows] & values.filled()
        for row in rows[lost].tolist():
            reason = (
                f"The sample's start {texts.distinct[texts.codes[row]][:80]!r} is no possible time, or can "
                "be read in two ways. Send it with its offset, as in 2026-10-25T02:30+01:00."
            )
            self._parsing.reject(self._scan.lines[row : row + 1], target, reason)
        return values.overruled(lost, "", _BLANK)

    def _texts(self, column: int, rows: Ints) -> Texts:
        texts = self._scan.texts(column)
        used, codes = np.unique(texts.codes[rows], return_inverse=True)
        return Texts(codes, [texts.distinct[code] for code in used.tolist()])

    def _statuses(self, column: int, rows: Ints) -> Texts:
        """A column such as `valid` or `deleted` says it by yes and no."""
        texts, header = self._texts(column, rows), bare(self._names[column]).removeprefix("is")
        if header != "valid" and not _RETRACTED.search(header):
            return texts
        words = ("retracted", "valid") if header == "valid" else ("valid", "retracted")
        answers = dict.fromkeys(_NO, words[0]) | dict.fromkeys(_YES, words[1])
        return Texts(texts.codes, [answers.get(word_key(text), text) for text in texts.distinct])

    def _elsewhere(self, target: str, points: Texts, filled: Bools) -> Bools:
        """Which results are of another sample point. Raises BadInput where nothing says which is meant."""
        parsing, column = self._parsing, self._names[self._columns["point"]]
        keys = [word_key(point) for point in points.distinct]
        found = {
            keys[code]: points.distinct[code]
            for code in np.unique(points.codes[filled]).tolist()
            if keys[code]
        }
        chosen = {name_key(name): point for name, point in parsing.settings.sample_points.items()}
        if (point := chosen.get(name_key(target))) is not None:
            if found and word_key(point) not in found:
                parsing.note(
                    f"{target!r} has no result from {point!r} here, only from {listing([*found.values()])}."
                )
            return np.array([key != word_key(point) for key in keys], bool)[points.codes]
        if earlier := parsing.habits.points.get(target):
            found[word_key(earlier)] = earlier
        if len(found) > 1 and target not in parsing.settings.targets:
            return filled  # another analyte's are not worth a refusal, and must not be mixed
        if len(found) > 1:
            raise BadInput(
                f"The results for {target!r} are from several sample points: {listing([*found.values()])}. "
                f"Choose one in the setting `sample_points`, or put {column!r} in `ignore` if they are one. "
                "If one is an analyser, send its values as a tag, and name that in `analysers`.",
                column=column,
            )
        if found:
            parsing.habits.points[target] = next(iter(found.values()))[:MAX_NAME_CHARACTERS]
        return np.zeros(len(filled), bool)

    def _hold_unknown(self, target: str, statuses: Texts, taken_back: list[bool], filled: Bools) -> None:
        """Where the lab has statuses that we know, any other one may mean that the result does not stand."""
        parsing, unknown = self._parsing, {}
        for code in np.unique(statuses.codes[filled]).tolist():
            key = word_key(statuses.distinct[code])
            if not key or taken_back[code] or is_bad(key):
                continue
            if (is_good(key) or _STANDS.search(key)) and not _NEGATED.search(key):
                parsing.habits.statuses[target] = True
            else:
                unknown[code] = statuses.distinct[code]
        if not unknown:
            return
        if held := target in parsing.habits.statuses:
            places = np.flatnonzero(filled & np.isin(statuses.codes, list(unknown))).tolist()
            self._held[target] = {at: UNKNOWN_STATUS + unknown[statuses.codes[at]][:80] for at in places}
        fate = "held until they are accepted, or come with a known one" if held else "used"
        parsing.note(
            f"Results with the unknown status {listing([*unknown.values()])} are {fate}. "
            "`retracted` lists statuses that withdraw a result."
        )

    def qualified(self, target: str, found: Results, rows: Ints, signs: int | None) -> Results:
        """Each qualifier then begins with an unknown status, and with a sign from its own column."""
        held, qualifiers = self._held.get(target, {}), dict(found.qualifiers)
        if signs is None and not held:
            return found
        texts = None if signs is None else self._scan.texts(signs)
        for at in found.at[present(found.values)].tolist():
            sign = texts.distinct[texts.codes[rows[at]]][:8] if texts else ""
            parts = dict.fromkeys((held.get(at), None if sign == "=" else sign, qualifiers.get(at)))
            if qualifier := " ".join(filter(None, parts)):
                qualifiers[at] = qualifier
        return replace(found, qualifiers=qualifiers)

    def _by_status(
        self, target: str, values: Column, statuses: Texts, numbers: Floats, times: Ints | None
    ) -> Column:
        parsing, keys = self._parsing, [word_key(text) for text in statuses.distinct]
        further = set(map(word_key, parsing.settings.retracted))
        taken_back = [key in further or bool(_RETRACTED.search(key)) for key in keys]
        self._hold_unknown(target, statuses, taken_back, values.filled())
        retracted = np.array(taken_back, bool)[statuses.codes]
        values = without_bad(
            values, np.array(list(map(is_bad, keys)), bool)[statuses.codes] & ~retracted & values.filled()
        )
        # A retest that stands is not taken back with the first test of its sample.
        retested = np.zeros(len(retracted), bool)
        standing = ~retracted & ~np.isnan(numbers)
        if times is not None and standing.any():
            latest = dict(zip(times[standing].tolist(), numbers[standing].tolist(), strict=True))
            other = np.array([latest.get(time, np.nan) for time in times.tolist()])
            retested = retracted & ~np.isnan(other) & ~np.isnan(numbers) & ~equal(other, numbers)
        values = values.overruled(retracted, "retracted", Cell(Kind.WITHDRAWN, suffix="retracted"))
        return values.overruled(retested, "", _BLANK)
